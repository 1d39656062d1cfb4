package store

import (
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// damageBlock overwrites the block that has the event.
func (f *pairFixture) damageBlock(eventID string) {
	f.executeSQL("UPDATE blocks SET records = 'damaged' WHERE id IN (SELECT block_id FROM events WHERE id = $1)", eventID)
}

func TestACorruptBlockStopsNeitherExpiryNorDeletion(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	for _, tenant := range []string{"corrupt", "intact"} {
		f.subscribe(tenant, "a")
		f.publish(tenant, newEvent(tenant+"-dead"))
		f.drain(Exhausted)
		f.publishMany(tenant, 2)
		f.drain(Delivered)
	}
	f.publish("deleted", newEvent("deleted"))
	f.evictAll()
	f.damageBlock("corrupt-dead")
	f.damageBlock("deleted")
	f.expectNoError(f.DeleteTenant(ctx, "deleted"))
	f.expectDeletedTenantGone()

	f.waitForNextMillisecond()
	f.waitForNextMillisecond()
	f.sweep(Retention{Events: zeroRetention.Events, DeadLetters: time.Millisecond})
	expectEqualLists(t, "events", f.listEventIDs("intact", webhook.EventFilter{}), nil)
	expectEqual(t, "dead letters, of which the corrupt one stays", must(f.GetOverview(ctx)).Dead, 1)
	f.expectFaults(must(f.Check(ctx, CheckOptions{})), "corrupt_block")
}

func TestAnExportWithoutHistoryReadsNoFinishedEvent(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.subscribe("acme", "a")
	f.publishIDs("finished")
	f.drainWithArchive(Delivered)
	f.publishIDs("dead")
	f.drainWithArchive(Exhausted)
	f.publishIDs("resident")
	f.damageBlock("finished") // reading it would fail

	var export strings.Builder
	counts := must(f.Export(t.Context(), &export, ExportOptions{}))
	expectEqual(t, "events", counts.Events, 2)
	restored := newFixture(t)
	must(restored.Import(t.Context(), strings.NewReader(export.String()), ImportOptions{}))
	expectEqualLists(t, "imported events", restored.listEventIDs("acme", webhook.EventFilter{}), []string{"dead", "resident"})
	expectEqual(t, "a repeated id", restored.publish("acme", newEvent("finished"))[0].Duplicate, true)
}

func TestRepairRebuildsTheSearchIndexes(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e", func(e *webhook.Publication) { e.Tags = []string{"tag"} }))
	f.drainWithArchive(Delivered)
	f.expectNoFaults()
	for _, damage := range []string{"DELETE FROM postings", "DELETE FROM event_tags", "UPDATE event_tags SET tag = 'other'"} {
		f.executeSQL(damage)
		f.expectFaults(must(f.Check(t.Context(), CheckOptions{})), "archive_index")
		f.expectFaults(must(f.Check(t.Context(), repairOptions)), "archive_index")
		for _, filter := range []webhook.EventFilter{{Tag: "tag"}, {Type: "order.paid"}} {
			expectEqualLists(t, "after "+damage, f.listEventIDs("acme", filter), []string{"e"})
		}
	}
}
