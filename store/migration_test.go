package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// withSampleKey selects the encryption key and the partition count of the samples in testdata.
func withSampleKey(c *Config) {
	c.Keyring, c.Partitions = must(keyring.Parse("c2FtcGxlcyBhcmUgc2VhbGVkIHdpdGggdGhpcyBrZXk=")), 0
}

func restoreSample(t *testing.T, client redis.Cmdable, version int) {
	t.Helper()
	for dump := record.Decoder(must(os.ReadFile(fmt.Sprintf("testdata/format%d.dump", version)))); dump.More(); {
		must(client.Restore(t.Context(), dump.VarText(), 0, dump.VarText()).Result())
	}
}

// copySampleTenant adds tenant records, so that the migration takes several steps.
func copySampleTenant(t *testing.T, client redis.Cmdable, count int) (tenantsKey string) {
	t.Helper()
	tenantsKey = newPartitions("recapito", 1)[0].prefix + "tenants"
	packed, copies := must(client.HVals(t.Context(), tenantsKey).Result())[0], map[string]any{}
	for i := range count {
		copies[fmt.Sprintf("%08d", i)] = packed
	}
	must(client.HSet(t.Context(), tenantsKey, copies).Result())
	return tenantsKey
}

func TestMigrationResumesAfterEveryStep(t *testing.T) {
	t.Parallel()
	interrupted := newFixture(t, withSampleKey)
	for stepCount := range 5 {
		must(interrupted.redis.FlushAll(t.Context()).Result())
		restoreSample(t, interrupted.redis, 1)
		tenantsKey := copySampleTenant(t, interrupted.redis, 500)
		must(interrupted.run(t.Context(), interrupted.registry, script.MigrateFormat1, "registry"))
		for range stepCount {
			must(interrupted.run(t.Context(), interrupted.partitions[0], script.MigrateFormat1, "partition"))
		}
		if err := interrupted.RecordFormat(t.Context()); err == nil || !strings.Contains(err.Error(), "Restart this node") {
			t.Fatalf("RecordFormat during a migration returned %v; expected an error that asks for a restart", err)
		}

		f := openFixture(t, interrupted.server, withSampleKey)
		f.expectNoError(f.RecordFormat(t.Context()))
		expectEqual(t, "tenant records", f.redis.HLen(t.Context(), tenantsKey).Val(), 501)
		expectEqualLists(t, "work keys", f.redis.Keys(t.Context(), "*:migration:*").Val(), nil)
		// A slow node can run a step after another has finished the migration.
		f.expectNoError(interrupted.migrateFormat(t.Context()))
		verifyExportData(f)
	}
}

func TestMigrationLeavesOnlyFences(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	restoreSample(t, server.Client(), 1)
	f := openFixture(t, server, withSampleKey)
	f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
	f.sweep(zeroRetention)
	for _, key := range f.listPersistentKeys() {
		isFence := f.redis.Type(t.Context(), key).Val() == "string" && strings.Contains(f.redis.Get(t.Context(), key).Val(), "upgrade") ||
			f.redis.HExists(t.Context(), key, "fence").Val()
		_, name, _ := strings.Cut(key, "}:")
		if !isFence && !slices.Contains([]string{"collection-versions", "document-serial", "revoked-documents"}, name) {
			t.Errorf("the key %s remains after the deletion of the only tenant", key)
		}
	}
}

func TestNodesMigrateAClusterConcurrently(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Servers[0].Addr}})
	defer client.Close()
	restoreSample(t, client, 1)
	tenantsKey := copySampleTenant(t, client, 3000)

	stores := make([]*Store, 4)
	var nodes sync.WaitGroup
	for i := range stores {
		nodes.Go(func() {
			stores[i] = must(Open(t.Context(), testConfig(cluster.URL, withSampleKey, func(c *Config) { c.Mode = cluster.Mode })))
			t.Cleanup(func() { stores[i].Close() })
			if count := client.HLen(t.Context(), tenantsKey).Val(); count != 3001 {
				t.Errorf("Open returned with %d tenant records migrated; expected 3001", count)
			}
		})
	}
	nodes.Wait()
	s := stores[0]
	verifyExportData(&fixture{Store: s, t: t, workers: []*partitionWorker{{store: s, partition: s.partitions[0]}}})
}
