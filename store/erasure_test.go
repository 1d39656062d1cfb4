package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func (f *fixture) isOnDisk(text string) bool {
	return slices.ContainsFunc(must(filepath.Glob(filepath.Join(f.server.Dir, "appendonlydir", "*"))), func(path string) bool {
		return bytes.Contains(must(os.ReadFile(path)), []byte(text))
	})
}

func TestAOFRewriteRemovesErasedData(t *testing.T) {
	t.Parallel()
	ctx, first := t.Context(), openFixture(t, redistest.Start(t, "--rdbcompression", "no"))
	rewrites := func() string { return first.readInfoField("persistence", "aof_rewrites") }
	for _, tenant := range []string{"acme", "gone"} {
		first.publish(tenant, newEvent("e", func(e *webhook.Publication) { e.Data = []byte(`"secret of ` + tenant + `"`) }))
	}
	first.expectNoError(first.EraseEvent(ctx, "acme", "e"))
	first.expectNoError(first.DeleteTenant(ctx, "gone"))
	first.expectNoError(first.redis.Do(ctx, "ACL", "SETUSER", "default", "-bgrewriteaof").Err())
	first.expectNoError(first.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "rewrites without permission", rewrites(), "0")
	expectEqual(t, "the erased event is on disk", first.isOnDisk("secret of acme"), true)

	first.server.Restart() // resets the ACL
	f := openFixture(t, first.server)
	f.expectNoError(f.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "the erased event is on disk", f.isOnDisk("secret of acme"), false)
	expectEqual(t, "the unswept tenant is on disk", f.isOnDisk("secret of gone"), true)

	f.sweep(longRetention)
	f.expectNoError(f.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "the swept tenant is on disk", f.isOnDisk("secret of gone"), false)
	f.expectNoError(f.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "rewrites", rewrites(), "2")
}
