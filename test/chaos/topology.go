package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// lossyTopology is the control topology: a standalone server that persists only one initial snapshot.
const lossyTopology = "durability off"

// topology is the Redis deployment of a run.
type topology struct {
	testbed.Redis
	t        testbed.T
	shards   []shard
	sentinel *redistest.Sentinel
	flags    []string // serve flags that this topology requires
	faults   []fault  // faults that apply to this topology
}

// shard is a primary and its replica, if any. A failover swaps their roles.
type shard []*redistest.Server

func startTopology(t testbed.T, name string) *topology {
	topo := &topology{t: t, flags: []string{"--wait-replicas", "1"}}
	switch name {
	case "standalone":
		topo.startStandalone(nil, slices.Concat(commonFaults, []fault{restartRedis}))
	case lossyTopology:
		topo.startStandalone([]string{"--allow-lossy-redis"}, []fault{restartRedis}, "--appendonly", "no")
	case "sentinel":
		topo.sentinel = redistest.StartSentinel(t, 1)
		topo.Redis = testbed.Redis{URL: topo.sentinel.URL, Mode: name, Servers: topo.sentinel.Servers}
		topo.shards, topo.faults = []shard{topo.Servers}, slices.Concat(commonFaults, replicationFaults)
		// With the default INFO period, Sentinel takes 10 s to detect a restarted replica.
		topo.mustDo(topo.sentinel.Sentinels[0], "SENTINEL", "DEBUG", "INFO-PERIOD", 1000)
	case "cluster":
		const primaries = 3
		cluster := redistest.StartCluster(t, primaries, 1)
		topo.Redis = testbed.Redis{URL: cluster.URL, Mode: name, Servers: cluster.Servers}
		topo.faults = slices.Concat(commonFaults, replicationFaults, []fault{migrateSlot})
		for i := range primaries {
			topo.shards = append(topo.shards, shard{cluster.Servers[i], cluster.Servers[primaries+i]})
		}
	default:
		t.Fatalf("unknown topology %q; expected standalone, sentinel or cluster", name)
	}
	return topo
}

func (topo *topology) startStandalone(flags []string, faults []fault, serverArgs ...string) {
	server := redistest.Start(topo.t, serverArgs...)
	topo.Redis = testbed.Redis{URL: server.URL, Mode: server.Mode, Servers: []*redistest.Server{server}}
	topo.shards, topo.flags, topo.faults = []shard{topo.Servers}, flags, faults
}

// mustDo runs a command, and fails the run on an error.
func (topo *topology) mustDo(server *redistest.Server, args ...any) *redis.Cmd {
	cmd := server.Client().Do(context.Background(), args...)
	if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
		topo.t.Fatalf("%s on %s: %v", cmd.FullName(), server.Addr, err)
	}
	return cmd
}

func (topo *topology) checkWritable(server *redistest.Server) error {
	if !server.IsPrimary() {
		return fmt.Errorf("%s is not a primary", server.Addr)
	}
	if topo.Mode == "cluster" && !strings.Contains(server.Client().ClusterInfo(context.Background()).Val(), "cluster_state:ok") {
		return fmt.Errorf("%s does not report cluster_state:ok", server.Addr)
	}
	return nil
}

// waitForWritable waits until each shard has a writable primary other than excluded.
func (topo *topology) waitForWritable(excluded *redistest.Server) {
	testbed.WaitUntil(topo.t, func() error {
		for _, s := range topo.shards {
			if !slices.ContainsFunc(s, func(server *redistest.Server) bool { return server != excluded && topo.checkWritable(server) == nil }) {
				return fmt.Errorf("the shard of %s has no writable primary", s[0].Addr)
			}
		}
		return nil
	})
}

// waitForHealthy waits until each shard has a writable primary and a synced replica, and moves its primary to index 0.
func (topo *topology) waitForHealthy() {
	for _, s := range topo.shards {
		testbed.WaitUntil(topo.t, func() error {
			if !s[0].IsPrimary() {
				slices.Reverse(s)
			}
			if err := topo.checkWritable(s[0]); err != nil || len(s) == 1 {
				return err
			}
			return topo.checkReplication(s[1], s[0])
		})
		if len(s) > 1 {
			s[1].WaitForSync()
		}
	}
	if topo.sentinel != nil {
		topo.sentinel.WaitForReplicas()
	}
}

// checkReplication returns nil if replica has reached the primary's current replication offset.
func (topo *topology) checkReplication(replica, primary *redistest.Server) error {
	ctx := context.Background()
	readField := func(server *redistest.Server, name string) string {
		return server.Client().InfoMap(ctx, "replication").Item("Replication", name)
	}
	primaryOffset, _ := strconv.Atoi(readField(primary, "master_repl_offset"))
	if readField(replica, "master_link_status") != "up" {
		return fmt.Errorf("%s has no replication link to %s", replica.Addr, primary.Addr)
	}
	if replicaOffset, _ := strconv.Atoi(readField(replica, "master_repl_offset")); replicaOffset < primaryOffset {
		return fmt.Errorf("%s is %d bytes behind", replica.Addr, primaryOffset-replicaOffset)
	}
	if topo.Mode != "cluster" {
		return nil
	}
	for _, server := range topo.Servers { // members do not vote for a replica until they know its role
		members := server.Client().ClusterNodes(ctx).Val()
		if strings.Contains(members, "fail") || strings.Count(members, "slave") != len(topo.shards) {
			return fmt.Errorf("%s reports these cluster nodes:\n%s", server.Addr, members)
		}
	}
	return nil
}
