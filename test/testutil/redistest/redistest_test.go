package redistest_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestRestartKeepsDataAndRestartEmptyDeletesIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	if err := server.Client().Set(t.Context(), "key", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	server.Restart()
	if got, err := server.Client().Get(t.Context(), "key").Result(); got != "kept" {
		t.Fatalf("after a restart: %q, %v", got, err)
	}
	server.RestartEmpty()
	if err := server.Client().Get(t.Context(), "key").Err(); !errors.Is(err, redis.Nil) {
		t.Fatalf("after an empty restart: %v", err)
	}
}

func TestClusterShardsAndReplicates(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 1)
	for i := range 30 {
		if err := cluster.Client().Set(t.Context(), strconv.Itoa(i), i, 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
	for _, server := range cluster.Servers {
		redistest.WaitUntil(t, func() error { return server.Client().RandomKey(t.Context()).Err() })
	}
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	group := redistest.StartSentinel(t, 1)
	group.Primary().Kill()
	redistest.WaitUntil(t, func() error {
		if group.Primary() != group.Servers[1] {
			return errors.New("the replica is not the primary")
		}
		return nil
	})
}
