package store

import (
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func withTags(tags ...string) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.Tags = tags }
}

func withExpensiveFilter(sub *webhook.Subscription) {
	sub.Filter = `data.items.all(a, data.items.all(b, a == b)) && data.consent == true`
}

func withLargeList(e *webhook.Publication) {
	e.Data = []byte(`{"consent":false,"items":[` + strings.Repeat("1,", 49) + `1]}`)
}

func (f *fixture) redriveAll(filter webhook.DeadLetterFilter) int {
	return must(f.RedriveDeadLetters(f.t.Context(), filter, "", false)).Count
}

func TestFilterOverBudgetMakesADeadLetter(t *testing.T) {
	t.Parallel()
	f, overBudget := newFixture(t), webhook.DeadLetterFilter{Reason: "filter_cost_exceeded"}
	f.subscribe("acme", "filtered", withExpensiveFilter)
	f.subscribe("acme", "unfiltered")
	f.publish("acme", newEvent("large", withLargeList), newEvent("small"))
	expectEqualLists(t, "delivered to the unfiltered subscription", f.drain(Delivered), []string{"large", "small"})
	expectEqual(t, "dead letters", f.getState("acme", "filtered").Health.Dead, 1)
	expectEqual(t, "redriven", f.redriveAll(overBudget), 1)
	expectEqualLists(t, "delivered after the redrive", f.drain(Delivered), []string{"large"})

	f.subscribe("acme", "later", withExpensiveFilter)
	for _, step := range []struct {
		subscriptionID   string
		request          webhook.ReplayRequest
		count, deadCount int
	}{
		{"later", webhook.ReplayRequest{DryRun: true}, 1, 0},
		{"later", webhook.ReplayRequest{}, 1, 1},
		{"later", webhook.ReplayRequest{OnlyMissing: true}, 1, 1},
		{"filtered", webhook.ReplayRequest{OnlyMissing: true}, 0, 1},
		{"filtered", webhook.ReplayRequest{}, 1, 2},
	} {
		expectEqual(t, "replay", must(f.ReplayEvents(t.Context(), "acme", step.subscriptionID, step.request)), webhook.Progress{Count: step.count})
		expectEqual(t, "dead letters", len(f.listDeadLetters(overBudget)), step.deadCount)
		expectEqualLists(t, "delivered by the replay", f.drain(Delivered), nil)
	}
}

func TestBulkRedriveAfterDisablingKeepsKeyOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withOrdering)
	expected := f.publishMany("acme", 3, withOrderingKey("k"))
	f.recordResults(RetryDecision{Outcome: Retry, FailureKind: Gone}, f.claim(defaultClaimOptions)...)
	expected = append(expected, f.publishMany("acme", 1, withOrderingKey("k"))...) // before the sweep drains the key
	f.waitForNextMillisecond()
	f.sweep(longRetention)
	expected = append(expected, f.publishMany("acme", 1, withOrderingKey("k"))...)

	must(f.ResumeSubscription(t.Context(), "acme", "a"))
	expectEqual(t, "redriven", f.redriveAll(webhook.DeadLetterFilter{}), len(expected))
	expectEqualLists(t, "order", f.drain(Delivered), expected)
}

func TestResendOfAQueuedDeliveryAddsNoDuplicate(t *testing.T) {
	t.Parallel()
	f, key := newFixture(t), withOrderingKey("k")
	f.subscribe("acme", "a", withOrdering)
	scheduled := func(e *webhook.Publication) { e.DeliverAt = time.Now().Add(time.Hour) }
	f.publish("acme", newEvent("head", key), newEvent("blocked", key), newEvent("scheduled", key, scheduled), newEvent("last", key))
	for _, d := range f.listDeliveries("acme", webhook.DeliveryFilter{}) {
		f.expectNoError(f.ResendDelivery(t.Context(), "acme", d.ID))
	}
	expectEqualLists(t, "delivered", f.drain(Delivered), []string{"head", "blocked", "scheduled", "last"})

	f.publish("acme", newEvent("in-flight", key))
	claims := f.claim(defaultClaimOptions)
	f.expectNoError(f.ResendDelivery(t.Context(), "acme", claims[0].DeliveryID()))
	f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
	expectEqualLists(t, "resent after its attempt", f.drain(Delivered), []string{"in-flight"})
}

func TestDeliveryListAppliesTagAndEventID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e1", withTags("red", "blue")), newEvent("e2", withTags("green")))
	for tag, expectedCount := range map[string]int{"": 1, "blue": 1, "green": 0, "re": 0} {
		expectEqual(t, "deliveries with tag "+tag, len(f.listDeliveries("acme", webhook.DeliveryFilter{EventID: "e1", Tag: tag})), expectedCount)
	}
}

func TestErasureRemovesTagsAndOrderingKey(t *testing.T) {
	t.Parallel()
	f, ctx := openFixture(t, redistest.Start(t, "--rdbcompression", "no")), t.Context()
	f.subscribe("acme", "a", withOrdering)
	ids := []string{"in-flight", "blocked"}
	for _, id := range ids {
		f.publish("acme", newEvent(id, withTags("private-tag", "shared"), withOrderingKey("private-key"),
			func(e *webhook.Publication) { e.IdempotencyKey = "key-" + id }))
	}
	claims := f.claim(defaultClaimOptions)
	f.publish("acme", newEvent("kept", withTags("shared")))
	for _, id := range ids {
		before, _, err := f.GetEvent(ctx, "acme", id)
		f.expectNoError(err)
		f.expectNoError(f.EraseEvent(ctx, "acme", id))
		after, _, err := f.GetEvent(ctx, "acme", id)
		f.expectNoError(err)
		before.Data, before.Tags, before.OrderingKey, before.Erased = nil, nil, "", true
		expectEqualLists(t, "the erased event", formatAll([]webhook.Event{*after}), formatAll([]webhook.Event{*before}))
	}
	expectEqualLists(t, "events with the shared tag", f.listEventIDs("acme", webhook.EventFilter{Tag: "shared"}), []string{"kept"})
	f.expectNoError(f.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "the tag is on disk", f.isOnDisk("private-tag"), false)

	f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
	f.expectNoError(f.RewriteAOFAfterErasure(ctx))
	expectEqual(t, "the ordering key is on disk", f.isOnDisk("private-key"), false)
	f.drain(Delivered)
	f.sweep(zeroRetention)
	expectEqual(t, "bytes after trimming", must(f.GetTenant(ctx, "acme")).Bytes, 0)
}

func TestExpiredLeasesOfUnrecordedResultsAreNotRevoked(t *testing.T) {
	t.Parallel()
	const subscriptionCount, eventCount = resultsPerCall / 2, 4 // the results need at least two calls
	f := newFixture(t, withPartitions(1))
	for range subscriptionCount {
		f.subscribe("acme", webhook.NewID())
	}
	f.publishMany("acme", eventCount)
	var claims []*Claim
	for len(claims) < subscriptionCount*eventCount {
		claims = append(claims, f.claim(defaultClaimOptions)...)
	}

	// As after an outage, every lease has expired since the worker's last call, and the partition's timer is due.
	expiredAt := f.waitForNextMillisecond().UnixMilli()
	for _, c := range claims {
		f.expectNoError(f.redis.Do(t.Context(), "ZADD", f.partitions[0].prefix+"leases", "XX", expiredAt, c.lease).Err())
	}
	dueAt := time.Now().Add(50 * time.Millisecond)
	f.subscribe("other", "a")
	f.publish("other", newEvent("", func(e *webhook.Publication) { e.DeliverAt = dueAt }))
	for !f.waitForNextMillisecond().After(dueAt) {
		continue
	}
	f.publish("other", newEvent("")) // a publisher's own call must not revoke them either

	f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
	expectEqual(t, "pending deliveries", must(f.GetTenant(t.Context(), "acme")).Pending, 0)
}
