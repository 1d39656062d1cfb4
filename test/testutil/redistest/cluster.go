package redistest

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const clusterSlots = 16384

// Cluster is a Redis Cluster with its slots distributed evenly.
type Cluster struct {
	URL  string
	Mode string // "cluster"
	// Servers lists the initial primaries, then their replicas: server i initially replicates server i % primaries.
	Servers []*Server

	client *redis.ClusterClient
}

// StartCluster starts a cluster and waits until every member is ready. extraArgs are passed to each server.
func StartCluster(t T, primaries, replicasEach int, extraArgs ...string) *Cluster {
	t.Helper()
	c := &Cluster{Mode: "cluster"}
	for i := range primaries * (1 + replicasEach) {
		busPort := ReservePort(t)
		s := Start(t, slices.Concat([]string{
			"--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(busPort), "--cluster-node-timeout", "3000",
			"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no", "--busy-reply-threshold", "0",
		}, extraArgs)...)
		s.mustDo("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < primaries {
			s.mustDo("CLUSTER", "ADDSLOTSRANGE", i*clusterSlots/primaries, (i+1)*clusterSlots/primaries-1)
		}
		for _, earlier := range c.Servers {
			earlier.mustDo("CLUSTER", "MEET", "127.0.0.1", s.Port, busPort)
		}
		c.Servers = append(c.Servers, s)
	}
	ctx := context.Background()
	for i, replica := range c.Servers[primaries:] {
		primaryID := c.Servers[i%primaries].client.Do(ctx, "CLUSTER", "MYID").Val()
		WaitUntil(t, func() error { return replica.client.Do(ctx, "CLUSTER", "REPLICATE", primaryID).Err() })
	}
	for _, replica := range c.Servers[primaries:] {
		replica.WaitForSync()
	}
	for _, s := range c.Servers {
		s.waitForReply("cluster_state:ok", "CLUSTER", "INFO")
		s.waitForReply(fmt.Sprintf("cluster_known_nodes:%d\r", len(c.Servers)), "CLUSTER", "INFO")
	}
	c.URL = formatSeedURL(c.Servers)
	options, err := redis.ParseClusterURL(c.URL)
	if err != nil {
		t.Fatalf("parse the cluster's URL: %v", err)
	}
	c.client = redis.NewClusterClient(options)
	t.Cleanup(func() { _ = c.client.Close() })
	return c
}

// Client returns a client of the whole cluster. It is closed at cleanup.
func (c *Cluster) Client() *redis.ClusterClient { return c.client }
