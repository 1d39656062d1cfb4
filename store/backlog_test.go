package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

func TestABlockedKeyDoesNotDelayOtherKeys(t *testing.T) {
	t.Parallel()
	const blockedLimit = 10 * record.LowBacklogThreshold
	f, ctx := newArchiveFixture(t, withPartitions(1), func(c *Config) { c.MemoryBudget = 1 << 20 }), t.Context()
	f.subscribe("acme", "a", withOrdering, func(s *webhook.Subscription) { s.MaxInFlight = 4 })
	f.partitions[0].memoryPermille.Store(900) // a low threshold keeps the test small
	f.evictAll()
	blocked := f.publishMany("acme", 1, withOrderingKey("blocked"))
	head := f.claim(defaultClaimOptions) // stays in flight
	var busy, others []string
	for range 2 {
		blocked = append(blocked, f.publishMany("acme", blockedLimit*3/4, withOrderingKey("blocked"))...)
		f.evictAll()
	}
	for range 2 { // more than one key may have in the queue, so that it is skipped and catches up
		busy = append(busy, f.publishMany("acme", record.LowBacklogThreshold-5, withOrderingKey("busy"))...)
		blocked = append(blocked, f.publishMany("acme", 10, withOrderingKey("blocked"))...)
		others = append(others, f.publishMany("acme", 1, withOrderingKey("other"))...)
		others = append(others, f.publishMany("acme", 1)...)
	}

	delivered := f.drainWithArchive(Delivered)
	expectEqual(t, "deliveries of the other keys", len(delivered), len(busy)+len(others))
	expectEqualLists(t, "order of the busy key", slices.DeleteFunc(delivered, func(id string) bool { return slices.Contains(others, id) }), busy)
	if count := f.countResidentEvents(); count > blockedLimit+3*record.LowBacklogThreshold {
		t.Fatalf("%d events are in Redis; expected the rest of the blocked key's %d in the archive", count, len(blocked))
	}
	f.expectNoFaults()

	f.expectNoError(f.EraseEvent(ctx, "acme", blocked[len(blocked)-1]))
	for _, packed := range f.redis.HVals(ctx, f.partitions[0].prefix+"subscriptions").Val() {
		expectEqual(t, "the subscription stores the erased key", strings.Contains(packed, "blocked"), false)
	}
	f.recordResults(RetryDecision{Outcome: Delivered}, head...)
	expectEqualLists(t, "order of the blocked key", f.drainWithArchive(Delivered), blocked[1:len(blocked)-1])
	f.expectNoFaults()
}

func TestLargeEventsMoveToTheBacklogByTheirSize(t *testing.T) {
	t.Parallel()
	const eventBytes, eventCount, maxResidentCount = 512 << 10, 80, 3*(8<<20)/(512<<10) + 10
	f := newArchiveFixture(t, withPartitions(1))
	f.subscribe("acme", "a", func(s *webhook.Subscription) { s.MaxInFlight = 4 })
	published := f.publishMany("acme", eventCount, withData(`"`+strings.Repeat("x", eventBytes)+`"`))
	f.evictAll()
	if count := f.countResidentEvents(); count > maxResidentCount {
		t.Fatalf("%d events are in Redis; expected at most %d", count, maxResidentCount)
	}
	expectEqualLists(t, "delivered", f.drainWithArchive(Delivered), published)
}
