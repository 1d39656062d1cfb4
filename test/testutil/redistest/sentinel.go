package redistest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// PrimaryName is the master name in the Sentinel configuration.
const PrimaryName = "recapito"

// Sentinel is a primary and its replicas, monitored by sentinels.
type Sentinel struct {
	URL  string
	Mode string // "sentinel"
	// Servers lists the initial primary, then its replicas.
	Servers []*Server
	// Sentinels has a single member: with no votes to split, a failover takes a predictable time.
	Sentinels []*Server

	t      T
	client *redis.SentinelClient
}

// StartSentinel starts the group and waits until it is ready for failover. extraArgs are passed to each data server.
func StartSentinel(t T, replicas int, extraArgs ...string) *Sentinel {
	t.Helper()
	primary := Start(t, extraArgs...)
	g := &Sentinel{Mode: "sentinel", Servers: []*Server{primary}, t: t}
	for range replicas {
		replica := Start(t, slices.Concat(extraArgs, []string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.Port)})...)
		replica.WaitForSync()
		g.Servers = append(g.Servers, replica)
	}

	sentinel := newServer(t)
	config := filepath.Join(sentinel.Dir, "sentinel.conf")
	err := os.WriteFile(config, fmt.Appendf(nil,
		"sentinel monitor %[1]s 127.0.0.1 %[2]d 1\nsentinel down-after-milliseconds %[1]s 2000\nsentinel failover-timeout %[1]s 5000\n",
		PrimaryName, primary.Port), 0o600)
	if err != nil {
		t.Fatalf("configure the sentinel: %v", err)
	}
	sentinel.args = append([]string{config, "--sentinel"}, sentinel.buildBaseArgs()...)
	sentinel.launch()
	g.Sentinels = []*Server{sentinel}
	g.URL = formatSeedURL(g.Sentinels, "master_name="+PrimaryName)
	g.client = redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr})
	t.Cleanup(func() { _ = g.client.Close() })
	g.WaitForReplicas()
	return g
}

// WaitForReplicas waits until the sentinel reports every server except the primary as a connected replica.
func (g *Sentinel) WaitForReplicas() {
	g.t.Helper()
	WaitUntil(g.t, func() error {
		replicas, err := g.client.Replicas(context.Background(), PrimaryName).Result()
		replicas = slices.DeleteFunc(replicas, func(replica map[string]string) bool {
			return replica["flags"] != "slave" || replica["master-link-status"] != "ok"
		})
		if err == nil && len(replicas) < len(g.Servers)-1 {
			return fmt.Errorf("the sentinel reports %d of %d replicas", len(replicas), len(g.Servers)-1)
		}
		return err
	})
}

// Primary returns the server that the sentinel currently reports as the primary.
func (g *Sentinel) Primary() *Server {
	g.t.Helper()
	address, err := g.client.GetMasterAddrByName(context.Background(), PrimaryName).Result()
	i := slices.IndexFunc(g.Servers, func(s *Server) bool { return s.Addr == strings.Join(address, ":") })
	if i < 0 {
		g.t.Fatalf("the sentinel reports %v as the primary: %v", address, err)
	}
	return g.Servers[i]
}
