package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

// runBroadcasts runs a new Broadcaster, as after a restart, until it has no step to run.
func (f *fixture) runBroadcasts() {
	for broadcaster := f.NewBroadcaster(nil); must(broadcaster.Advance(f.t.Context())); {
		continue
	}
}

func (f *fixture) expectBroadcast(id, expected string) {
	f.t.Helper()
	b := must(f.GetBroadcast(f.t.Context(), id))
	expectEqual(f.t, "broadcast", fmt.Sprintf("%s: scanned %d of %d, published %d, conflicts %d, deliveries %d, retrying %v",
		b.Status, b.ScannedTenants, b.TotalTenants, b.PublishedTenants, b.ConflictingTenants, b.Deliveries, b.RetryingTenants), expected)
}

func (f *fixture) expectEventIDs(expected string, tenants ...string) {
	f.t.Helper()
	for _, tenant := range tenants {
		expectEqual(f.t, "events of "+tenant, strings.Join(f.listEventIDs(tenant, webhook.EventFilter{}), " "), expected)
	}
}

func TestBroadcastReachesOnlyMatchingTenants(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, withPartitions(4)), t.Context()
	f.publish("late", newEvent("earlier")) // caches a routing table that has no subscription
	for _, tenant := range []string{"a", "late", "conflict", webhook.SystemTenant} {
		f.subscribe(tenant, "all")
	}
	f.subscribe("a", "filtered", func(sub *webhook.Subscription) { sub.Filter = "data.n == 1" })
	f.subscribe("unmatched", "filtered", func(sub *webhook.Subscription) { sub.Filter = "data.n == 2" })
	f.publish("conflict", newEvent("notice", func(e *webhook.Publication) { e.Type = "other" }))

	event := newEvent("notice").Event
	expectEqual(t, "duplicate", must(f.CreateBroadcast(ctx, event)).Duplicate, false)
	f.expectBroadcast("notice", "running: scanned 0 of 4, published 0, conflicts 0, deliveries 0, retrying []")
	f.runBroadcasts()
	f.expectBroadcast("notice", "completed: scanned 4 of 4, published 2, conflicts 1, deliveries 3, retrying []")
	f.expectEventIDs("notice", "a")
	f.expectEventIDs("", "unmatched", webhook.SystemTenant)
	expectEqual(t, "jobs", len(must(f.listBroadcastJobs(ctx))), 0)

	expectEqual(t, "duplicate", must(f.CreateBroadcast(ctx, event)).Duplicate, true)
	event.Data = []byte("2")
	_, err := f.CreateBroadcast(ctx, event)
	f.expectErrorCode(err, "idempotency_conflict")
}

func TestBroadcastSurvivesCrashesAndConcurrentNodes(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	tenants := []string{"a", "b", "c"}
	for _, tenant := range tenants {
		f.subscribe(tenant, "all")
	}
	// The creating node crashes before it writes the record, and another one before it records its step.
	job := &broadcastJob{ID: "job", Event: newEvent("notice").Event, Data: "1"}
	f.expectNoError(f.putBroadcastJob(ctx, job))
	stale, stalled := must(f.openBroadcast(ctx, job)), f.NewBroadcaster(nil)
	f.expectNoError(f.DeleteDocument(ctx, broadcastCollection, "notice"))
	stalled.publish(ctx, job, tenants[:2], &stale.BroadcastProgress)

	f.runBroadcasts()
	expectEqual(t, "a stale step is recorded", must(stalled.recordStep(ctx, stale)), false)
	f.expectBroadcast("notice", "completed: scanned 3 of 3, published 3, conflicts 0, deliveries 3, retrying []")
	f.expectEventIDs("notice", tenants...)
}

func TestBroadcastRetriesRejectedTenants(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, withPartitions(1)), t.Context()
	f.subscribe("a", "all")
	f.subscribe("deleted", "all")
	f.partitions[0].throttle.Store(&throttle{MemoryLimits: MemoryLimits{Backlog: NoLimit}})
	must(f.CreateBroadcast(ctx, newEvent("notice").Event))
	f.runBroadcasts()
	expectEqual(t, "retrying tenants", len(must(f.GetBroadcast(ctx, "notice")).RetryingTenants), 2)

	f.partitions[0].throttle.Store(noThrottle)
	f.expectNoError(f.DeleteTenant(ctx, "deleted"))
	f.runBroadcasts()
	f.expectBroadcast("notice", "completed: scanned 2 of 2, published 1, conflicts 0, deliveries 1, retrying []")
	_, err := f.GetTenant(ctx, "deleted")
	f.expectErrorCode(err, "tenant_not_found")
}

func TestBroadcastRestartsAfterImportUnlessCancelled(t *testing.T) {
	t.Parallel()
	from, ctx := newFixture(t), t.Context()
	tenants := []string{"a", "b", "c"}
	for _, tenant := range tenants {
		from.subscribe(tenant, "all")
	}
	must(from.CreateBroadcast(ctx, newEvent("notice").Event))
	broadcaster := from.NewBroadcaster(nil)
	broadcaster.maxStepTenants = 2
	must(broadcaster.Advance(ctx))
	from.expectBroadcast("notice", "running: scanned 2 of 3, published 2, conflicts 0, deliveries 2, retrying []")

	to := newFixture(t)
	must(to.Import(ctx, strings.NewReader(from.export(ExportOptions{})), ImportOptions{}))
	to.runBroadcasts()
	to.expectBroadcast("notice", "completed: scanned 3 of 3, published 3, conflicts 0, deliveries 3, retrying []")
	to.expectEventIDs("notice", tenants...)

	must(from.CancelBroadcast(ctx, "notice"))
	from.runBroadcasts()
	from.expectBroadcast("notice", "cancelled: scanned 2 of 3, published 2, conflicts 0, deliveries 2, retrying []")
	expectEqual(t, "jobs", len(must(from.listBroadcastJobs(ctx))), 0)
}
