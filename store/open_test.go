package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func expectOpenError(t *testing.T, config Config, substrings ...string) {
	t.Helper()
	s, err := Open(t.Context(), config)
	if err == nil {
		s.Close()
		t.Fatalf("it opened; expected an error about %q", substrings)
	}
	for _, expected := range substrings {
		if !strings.Contains(err.Error(), expected) {
			t.Fatalf("the error %q does not mention %q", err, expected)
		}
	}
}

func TestOpenRejectsALossyRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendfsync", "everysec", "--maxmemory-policy", "allkeys-lru")
	allowLossy, assumeDurable := func(c *Config) { c.AllowLossy = true }, func(c *Config) { c.AssumeDurable = true }
	expectOpenError(t, testConfig(server.URL), "appendfsync always", "maxmemory-policy noeviction")
	expectOpenError(t, testConfig(server.URL, allowLossy, assumeDurable), "maxmemory-policy noeviction", "no option waives it")

	must(server.Client().ConfigSet(t.Context(), "maxmemory-policy", "noeviction").Result())
	expectOpenError(t, testConfig(server.URL, assumeDurable), "appendfsync always", "Config.AllowLossy")
	f := openFixture(t, server, allowLossy)
	expectEqual(t, "durability", must(f.GetOverview(t.Context())).Durability, Durability{Mode: "standalone", Fsync: "everysec", Eviction: "noeviction"})

	f.expectNoError(f.redis.Do(t.Context(), "ACL", "SETUSER", "default", "-config").Err())
	expectOpenError(t, testConfig(server.URL), "+config|get", "Config.AssumeDurable", "Config.AllowLossy")
	expectEqual(t, "fsync", openFixture(t, server, allowLossy).Durability().Fsync, "unchecked")
	expectEqual(t, "fsync", openFixture(t, server, assumeDurable).Durability().Fsync, "assumed")
}

func TestOpenRejectsAClusterThatMayInterruptAScript(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	config := testConfig(cluster.URL, func(c *Config) { c.Mode = cluster.Mode })
	expectEqual(t, "closing a valid one", must(Open(t.Context(), config)).Close(), nil)

	must(cluster.Servers[1].Client().ConfigSet(t.Context(), "busy-reply-threshold", "5000").Result()) // Redis' default
	expectOpenError(t, config, "busy-reply-threshold 0", "Config.AllowLossy")
}

func TestOpenRejectsAnIncompatibleStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	expectOpenError(t, testConfig(f.server.URL, withKeys(keyring.Generate())), "another key")
	expectOpenError(t, testConfig(f.server.URL, withPartitions(16)), "4 partitions, not 16")
	f.redis.HSet(t.Context(), "recapito:{registry}:format", "version", FormatVersion+1)
	expectOpenError(t, testConfig(f.server.URL), "newer Recapito")
}

func TestReencryptFreesTheOldKey(t *testing.T) {
	t.Parallel()
	old, newKey := newFixture(t), keyring.Generate()
	for i := range 5 {
		old.subscribe(fmt.Sprint("t", i), "a")
	}
	expected := must(old.GetSubscription(t.Context(), "t3", "a"))
	both := openFixture(t, old.server, withKeys(newKey, testKey))
	expectOpenError(t, testConfig(old.server.URL, withKeys(newKey)), "recapito reencrypt")
	expectOpenError(t, testConfig(old.server.URL), "another key")

	expectEqual(t, "re-encrypted", must(both.Reencrypt(t.Context(), nil)), 5)
	got := must(openFixture(t, old.server, withKeys(newKey)).GetSubscription(t.Context(), "t3", "a"))
	expectEqual(t, "secret", got.Secrets.Current.Text, expected.Secrets.Current.Text)
	expectEqual(t, "updated at", got.UpdatedAt, expected.UpdatedAt)
}

func TestPartitionsSpreadOverSlots(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 16, maxPartitions} {
		for i, p := range newPartitions("p", count) {
			expectEqual(t, "share of slots", redisconn.HashSlot(strings.Trim(p.prefix, "p:{}"))*count/redisconn.SlotCount, i)
		}
	}
}
