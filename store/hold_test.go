package store

import (
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

var throttled = RetryDecision{Outcome: Retry, Hold: time.Hour}

func (f *fixture) editSubscription(tenant, id string, edit func(*webhook.Subscription)) {
	must(f.UpdateSubscription(f.t.Context(), tenant, id, func(sub *webhook.Subscription) error {
		edit(sub)
		return nil
	}))
}

func changeURL(sub *webhook.Subscription) { sub.URL += "/v2" }

func TestNewURLResumeAndResendEndHold(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for tenant, endHold := range map[string]func(tenant, deliveryID string){
		"url":    func(tenant, _ string) { f.editSubscription(tenant, "a", changeURL) },
		"resume": func(tenant, _ string) { must(f.ResumeSubscription(t.Context(), tenant, "a")) },
		"resend": func(tenant, id string) { f.expectNoError(f.ResendDelivery(t.Context(), tenant, id)) },
	} {
		f.subscribe(tenant, "a")
		f.publishMany(tenant, 1)
		f.recordResults(throttled, f.claim(defaultClaimOptions)...)
		f.publishMany(tenant, 1)
		f.editSubscription(tenant, "a", func(sub *webhook.Subscription) { sub.Description = "an unrelated edit" })
		expectEqual(t, tenant+": claims during the hold", len(f.claim(defaultClaimOptions)), 0)
		heldUntil, deliveries := f.getState(tenant, "a").Health.HeldUntil, f.listDeliveries(tenant, webhook.DeliveryFilter{})
		expectEqual(t, tenant+": held_until", time.Until(heldUntil).Round(time.Hour), time.Hour)
		for _, delivery := range deliveries {
			expectEqual(t, tenant+": next_attempt_at", delivery.NextAttemptAt, heldUntil)
		}

		endHold(tenant, deliveries[0].ID)
		expectEqual(t, tenant+": held_until afterwards", f.getState(tenant, "a").Health.HeldUntil, time.Time{})
		expectEqual(t, tenant+": both are sent", len(f.drain(Delivered)) >= 2, true)
	}
}

func TestResponseFromReplacedURLStartsNoHold(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	ids := f.publishMany("acme", 1)
	claims := f.claim(defaultClaimOptions)
	f.editSubscription("acme", "a", changeURL)
	f.recordResults(throttled, claims...)
	expectEqualLists(t, "sent to the new URL", f.drain(Delivered), ids)
}

func TestUnprovenEndpointGetsFractionOfShare(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", 10)
	smallNode := defaultClaimOptions
	smallNode.Share = 96
	claims := f.claim(smallNode)
	expectEqual(t, "before any response", len(claims), 1)
	f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
	expectEqual(t, "after a response", len(f.claim(smallNode)), 5)
}
