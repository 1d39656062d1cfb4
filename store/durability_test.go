package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestMemoryBudgetIsCappedByMaxMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "64mb")
	for configured, expected := range map[int64]int64{0: 48 << 20, 1 << 30: 48 << 20, 16 << 20: 16 << 20} {
		f := openFixture(t, server, func(c *Config) { c.MemoryBudget = configured })
		expectEqual(t, "budget", must(f.GetOverview(t.Context())).Memory[0].Budget, expected)
	}
}

func TestAOFRewriteCoversEveryClusterPrimary(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 2, 0, "--rdbcompression", "no")
	s := must(Open(t.Context(), testConfig(cluster.URL, func(c *Config) { c.Mode = cluster.Mode })))
	defer s.Close()
	countFilesWithSecret := func() int {
		return len(slices.DeleteFunc(slices.Clone(cluster.Servers), func(server *redistest.Server) bool { return !strings.Contains(server.ReadAOF(), "secret") }))
	}
	for tenant := range strings.SplitSeq("abcdefgh", "") {
		must(s.Publish(t.Context(), tenant, []*webhook.Publication{newEvent("e", func(e *webhook.Publication) { e.Data = []byte(`"secret"`) })}))
		expectEqual(t, "erasure", s.EraseEvent(t.Context(), tenant, "e"), nil)
	}
	expectEqual(t, "files before the rewrite", countFilesWithSecret(), 2)
	expectEqual(t, "rewrite", s.RewriteAOFAfterErasure(t.Context()), nil)
	expectEqual(t, "files after the rewrite", countFilesWithSecret(), 0)
}
