package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

func TestAFinishedEventThatChangesAfterItsCopyKeepsTheChange(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.subscribe("acme", "a")
	f.evictAll()
	changeDuringCopy := func(id string, change func()) {
		f.publish("acme", newEvent(id), newEvent(""))
		f.drain(Delivered)
		work := must(f.archivers[0].readWork(ctx))
		change()
		must(f.archivers[0].evictEvents(ctx, work))
		expectEqual(t, id+": events in Redis", f.countResidentEvents(), 1)
	}

	changeDuringCopy("resent", func() {
		f.expectNoError(f.ResendDelivery(ctx, "acme", f.listDeliveries("acme", webhook.DeliveryFilter{EventID: "resent"})[0].ID))
	})
	expectEqualLists(t, "delivered again", f.drainWithArchive(Delivered), []string{"resent"})

	changeDuringCopy("erased", func() { f.expectNoError(f.EraseEvent(ctx, "acme", "erased")) })
	f.evictAll()
	event, _, err := f.GetEvent(ctx, "acme", "erased")
	f.expectNoError(err)
	expectEqual(t, "erased", event.Erased, true)
	expectEqual(t, "bytes in Redis, which are two idempotency records", must(f.GetTenant(ctx, "acme")).Bytes, 80)
}

func TestEvictionLeavesNoRecordOfAFinishedEvent(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	for i := range 40 { // more targets than fit in the event's record
		f.subscribe("acme", fmt.Sprint("s", i))
	}
	for range 30 {
		f.publish("acme", newEvent("", func(e *webhook.Publication) { e.Tags = []string{"first", "second"} }))
	}
	f.drain(Delivered)
	f.evictAll()
	for _, pattern := range []string{"events", "event-ids", "overflow-targets", "deliveries", "payloads:*", "tags:*", "*pinned:*", "archive-copy", "unconfirmed-save"} {
		expectEqualLists(t, "keys", f.redis.Keys(ctx, f.partitions[0].prefix+pattern).Val(), nil)
	}
	expectEqual(t, "bytes in Redis", must(f.GetTenant(ctx, "acme")).Bytes, 0)
	expectEqual(t, "deliveries", len(f.listDeliveries("acme", webhook.DeliveryFilter{Tag: "second"})), 40*30)
}

func TestARedrivenEventIsSavedOnceItIsDelivered(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e"))
	f.drainWithArchive(Exhausted)
	a := f.archivers[0]
	countCandidates := func(now time.Time) int {
		a.defersWork = false
		tenants := must(a.readWork(ctx)).evictable
		a.defersWork = true
		a.deferSmallWork(tenants, now)
		return len(tenants[0].candidates)
	}
	redrivenAt := time.Now()
	f.expectNoError(f.RedriveDeadLetter(ctx, "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID))
	expectEqual(t, "candidates while it is pending", countCandidates(redrivenAt.Add(time.Second)), 0)
	expectEqual(t, "candidates if it stays pending", countCandidates(time.Now().Add(restartGracePeriod+time.Second)), 1)
	f.drain(Delivered)
	expectEqual(t, "candidates once it is delivered", countCandidates(redrivenAt), 1)
}
