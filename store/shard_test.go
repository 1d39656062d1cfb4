package store

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestReplicationBuffersDoNotCountTowardTheBudget(t *testing.T) {
	t.Parallel()
	f := openFixture(t, redistest.Start(t, "--repl-backlog-size", "1mb"))
	replica := redistest.Start(t, "--replicaof", "127.0.0.1", strconv.Itoa(f.server.Port))
	replica.WaitForSync()
	replica.Suspend()
	for range 40 {
		f.expectNoError(f.redis.Set(t.Context(), "rewritten", strings.Repeat("x", 1<<20), 0).Err())
	}
	if used := must(f.GetOverview(t.Context())).Memory[0].Used; used < 1<<20 || used > 16<<20 {
		t.Errorf("%d bytes count as used, for 1 MiB of data", used)
	}
}

// The janitor enforces the memory budget only on the shards that ListShards returns.
func TestAFailedPrimaryHidesNoOtherShard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, "--cluster-require-full-coverage", "no")
	s := must(Open(t.Context(), testConfig(cluster.URL, withPartitions(6), func(c *Config) { c.Mode = cluster.Mode })))
	defer s.Close()
	failed := cluster.Servers[0]
	failed.Kill()
	var shards []*Shard
	redistest.WaitUntil(t, func() (err error) {
		if shards, err = s.ListShards(t.Context()); err == nil {
			return errors.New("the cluster has not marked it as failed")
		}
		return nil
	})
	expectEqual(t, "shards left", len(shards), 2)

	missing := must(s.GetPartialOverview(t.Context())).Missing
	expectEqual(t, "shards missing", len(missing), 1)
	expectEqual(t, "its address", missing[0].Address, failed.Addr)
}
