package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// newIdleFixture has the subscription "a" of tenant "acme", whose first delivery has succeeded.
func newIdleFixture(t *testing.T, changes ...func(*webhook.Subscription)) *fixture {
	t.Helper()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a", changes...)
	f.publishMany("acme", 1)
	f.drain(Delivered)
	return f
}

// claimNewEvents publishes count events in one call of the worker, and returns that call's claims.
func (f *fixture) claimNewEvents(options ClaimOptions, count int, changes ...func(*webhook.Publication)) []*Claim {
	f.t.Helper()
	events := make([]*webhook.Publication, count)
	for i := range events {
		events[i] = newEvent("", changes...)
	}
	select {
	case <-f.partitions[0].wakeups: // it would cause a call before the publish
	default:
	}
	_, claims, err := f.publishViaWorker(options, "acme", events...)
	f.expectNoError(err)
	return claims
}

func TestImmediateClaimsKeepEveryLimit(t *testing.T) {
	t.Parallel()
	const window = 5 // the initial one, plus one success
	type settings struct {
		*ClaimOptions
		*webhook.Subscription
	}
	for name, c := range map[string]struct {
		change        func(settings)
		limits        webhook.TenantLimits
		expectedCount int
	}{
		"window":        {change: func(settings) {}, expectedCount: window},
		"max_in_flight": {change: func(s settings) { s.MaxInFlight = 2 }, expectedCount: 2},
		"node share":    {change: func(s settings) { s.Share = 3 }, expectedCount: 3},
		"node slots":    {change: func(s settings) { s.Slots = 2 }, expectedCount: 2},
		"node bytes":    {change: func(s settings) { s.Bytes = 0 }, expectedCount: 1},
		"ordering key":  {change: func(s settings) { s.Ordered = true }, expectedCount: 1},
		"rate limit":    {change: func(s settings) { s.RateLimit = newRate(1, time.Hour) }, expectedCount: 0},
		"tenant's rate": {change: func(settings) {}, limits: webhook.TenantLimits{DeliveryRate: newRate(1, time.Hour)}, expectedCount: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := defaultClaimOptions
			f := newIdleFixture(t, func(sub *webhook.Subscription) { c.change(settings{&options, sub}) })
			f.setLimits("acme", c.limits)
			expectEqual(t, "claims", len(f.claimNewEvents(options, 10, withOrderingKey("k"))), c.expectedCount)
			expectEqual(t, "pending deliveries", must(f.GetTenant(t.Context(), "acme")).Pending, 10)
			f.expectNoFaults()
		})
	}
}

func TestHeldSubscriptionGetsNoImmediateClaim(t *testing.T) {
	t.Parallel()
	f := newIdleFixture(t)
	f.recordResults(RetryDecision{Outcome: Interrupted, Hold: time.Hour}, f.claimNewEvents(defaultClaimOptions, 1)...)
	expectEqual(t, "claims", len(f.claimNewEvents(defaultClaimOptions, 1)), 0)
}

func TestImmediateClaimDoesNotOvertakeAWaitingSubscription(t *testing.T) {
	t.Parallel()
	f := newIdleFixture(t)
	f.subscribe("other", "b")
	f.publishMany("other", 1)
	oneSlot := defaultClaimOptions
	oneSlot.Slots = 1
	var claimedIDs []string
	for range 2 { // their virtual times are equal, so either may be first
		claimedIDs = append(claimedIDs, f.claimNewEvents(oneSlot, 1)[0].Subscription.ID)
	}
	expectEqualLists(t, "claimed subscriptions", slices.Sorted(slices.Values(claimedIDs)), []string{"a", "b"})
}

func TestLeaseOfImmediateClaimExpires(t *testing.T) {
	t.Parallel()
	f := newIdleFixture(t)
	shortLease := defaultClaimOptions
	shortLease.Timeout = time.Millisecond
	first := f.claimNewEvents(shortLease, 1)[0]
	var again []*Claim
	redistest.WaitUntil(t, func() error {
		if again = f.claim(defaultClaimOptions); len(again) == 0 {
			return errors.New("the delivery was not claimed again")
		}
		return nil
	})
	expectEqual(t, "event id", again[0].Event.ID, first.Event.ID)
}
