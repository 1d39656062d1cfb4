package store

import (
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

func (f *fixture) expectRejection(tenant string, event *webhook.Publication, code string, substrings ...string) {
	f.t.Helper()
	_, err := f.Publish(f.t.Context(), tenant, []*webhook.Publication{event})
	f.expectErrorCode(err, code)
	for _, expected := range substrings {
		if !strings.Contains(err.Error(), expected) {
			f.t.Fatalf("the error %q does not mention %q", err, expected)
		}
	}
}

// trimAndThrottle trims all history, and applies a backlog limit of 1 byte.
func (f *fixture) trimAndThrottle() *Shard {
	shard := must(f.ListShards(f.t.Context()))[0]
	for must(shard.TrimHistory(f.t.Context(), 0, longRetention)) {
		continue
	}
	shard.Throttle(MemoryLimits{TenantSize: NoLimit, Backlog: 1}, "")
	return shard
}

func withEventType(eventType string) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.Type = eventType }
}

func TestBacklogLimitRejectsOnlyEventsForABacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "broken", func(s *webhook.Subscription) { s.EventTypes = []string{"order.paid"} })
	f.subscribe("acme", "healthy", func(s *webhook.Subscription) { s.EventTypes = []string{"user.created"} })
	f.publishMany("acme", 100)
	f.drain(Exhausted)
	f.trimAndThrottle()

	f.expectRejection("acme", newEvent(""), "memory_pressure", "subscription broken", "its dead letters")
	f.expectErrorCode(f.ResendDelivery(t.Context(), "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID), "memory_pressure")
	f.expectRejection("acme", newEvent("", withEventType("user.created"), func(e *webhook.Publication) { e.DeliverAt = time.Now().Add(time.Hour) }), "memory_pressure")
	expected := f.publishMany("acme", 3, withEventType("user.created"))
	expectEqualLists(t, "delivered", f.drain(Delivered), expected)
	expectEqual(t, "early trim, with only dead letters checked", must(f.GetOverview(t.Context())).EarlyTrim, EarlyTrim{})
}

func TestBacklogLimitSparesATenantWithHistoryUnlessStrict(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publishMany("acme", 100)
	f.subscribe("acme", "a")
	must(f.PauseSubscription(t.Context(), "acme", "a"))
	shard := must(f.ListShards(t.Context()))[0]
	shard.Throttle(MemoryLimits{TenantSize: NoLimit, Backlog: 1}, "")
	f.publish("acme", newEvent(""))
	shard.Throttle(MemoryLimits{TenantSize: NoLimit, Backlog: 1, IsStrict: true}, "")
	f.expectRejection("acme", newEvent(""), "memory_pressure", "its finished events")
}

func TestThrottledBacklogStoresOnlyFirstFailures(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e"))
	f.trimAndThrottle()
	for _, outcome := range []Outcome{Retry, Retry, Retry, Delivered} {
		f.recordResults(RetryDecision{Outcome: outcome}, f.claim(defaultClaimOptions)...)
	}
	delivery := must(f.GetDelivery(t.Context(), "acme", f.listDeliveries("acme", webhook.DeliveryFilter{})[0].ID))
	expectEqual(t, "attempt count", delivery.AttemptCount, 4)
	expectEqual(t, "stored attempts", len(delivery.Attempts), 2)
	expectEqual(t, "the first response", delivery.Attempts[0].Response, "")
	expectEqual(t, "the last attempt's number", delivery.Attempts[1].Number, 4)
}

func TestRejectionNamesOtherData(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.publishMany("acme", 10)
	f.expectNoError(f.redis.Set(t.Context(), "another application", strings.Repeat("x", 4<<20), 0).Err())
	shard := must(f.ListShards(t.Context()))[0]
	consumer := must(shard.FindLargestConsumer(t.Context(), must(shard.GetMemory(t.Context())).Used))
	expectEqual(t, "the largest consumer", consumer, record.OtherData)
	shard.Throttle(MemoryLimits{TenantSize: 1, Backlog: 1}, consumer)
	f.expectRejection("acme", newEvent(""), "memory_pressure", "other applications' data")
}
