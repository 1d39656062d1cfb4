package store

import (
	"math"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
)

func TestAnEventThatChangesAfterItsCopyLeavesNoStaleRow(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.subscribe("acme", "a")
	f.evictAll()
	f.publish("acme", newEvent("e"))
	f.drain(Exhausted)
	work := must(f.archivers[0].readWork(ctx))
	f.expectNoError(f.RedriveDeadLetter(ctx, "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID))
	must(f.archivers[0].evictEvents(ctx, work))
	f.evictAll()
	query := archive.DeadLetterQuery{High: archive.DeliveryKey{SortKey: math.MaxInt64}, Limit: 10}
	expectEqual(t, "rows of dead letters", len(must(f.config.Archive.FindDeadLetters(ctx, query))), 0)

	f.drainWithArchive(Delivered)
	expectEqual(t, "a repeated id", f.publish("acme", newEvent("e"))[0].Duplicate, true)
	f.expectNoFaults()
}

func TestAStaleRowOfADeletedTenantIsNotRestored(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	dueAt := time.Now().Add(time.Hour)
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e", func(e *webhook.Publication) { e.DeliverAt = dueAt }))
	f.evictAll()
	f.expectNoError(f.DeleteTenant(ctx, "acme"))
	a := f.archivers[0]
	restoreDue := func() {
		a.nextDueCheckAt, a.dueCursor = time.Time{}, archive.DeliveryKey{}
		_, err := a.restoreDue(ctx, &archiveWork{now: dueAt, generation: 1})
		f.expectNoError(err)
	}
	for range 6 { // the sweep takes several steps to remove the tenant
		must(f.Sweep(ctx, longRetention))
		restoreDue()
	}
	expectEqual(t, "events in Redis", f.countResidentEvents(), 0)
	f.evictAll()
	f.expectNoFaults()
}
