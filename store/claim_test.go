package store

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func TestWindowGrowsOnSuccessAndShrinksOnTimeouts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", func(s *webhook.Subscription) { s.MaxInFlight = 20 })
	f.publishMany("acme", 200)
	var sizes []int
	for _, decision := range []RetryDecision{{}, {}, {}, {Outcome: Retry, FailureKind: Timeout}, {}, {}} {
		claims := f.claim(defaultClaimOptions)
		expectEqual(t, "claims beyond the window", len(f.claim(defaultClaimOptions)), 0)
		sizes = append(sizes, len(claims))
		f.recordResults(decision, claims...)
	}
	expectEqualLists(t, "windows", sizes, []int{4, 8, 16, 20, 2, 4})
}

func TestClaimsAreFairBetweenTenants(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	for i := range 200 {
		f.subscribe("big", fmt.Sprint(i))
	}
	f.subscribe("small", "a")
	f.publishMany("big", 3)
	f.publishMany("small", 1)
	two := defaultClaimOptions
	two.Slots = 2
	if !slices.ContainsFunc(f.claim(two), func(c *Claim) bool { return c.Subscription.Tenant == "small" }) {
		t.Fatal("the small tenant waits behind the big one's 200 subscriptions")
	}
}

func TestLowCapacityServesOnlyResponsiveEndpoints(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for id, decision := range map[string]RetryDecision{"hanging": {Outcome: Exhausted, FailureKind: Timeout}, "prompt": {}} {
		f.subscribe(id, id)
		f.publishMany(id, 1)
		f.recordResults(decision, f.claim(defaultClaimOptions)...)
	}
	f.publishMany("hanging", 1)
	expected := f.publishMany("prompt", 1)
	lowCapacity := defaultClaimOptions
	lowCapacity.PercentFree = 2
	f.subscribe("new", "a")
	f.publishMany("new", 1)
	expectEqualLists(t, "claimed at 2% free", extractEventIDs(f.claim(lowCapacity)), expected)

	lowCapacity.PercentFree = 20
	f.publishMany("new", 5)
	claims := f.claim(lowCapacity)
	expectEqual(t, "claims at 20% free", len(claims), 1)
	expectEqual(t, "their tenant", claims[0].Subscription.Tenant, "new")

	redistest.WaitUntil(t, func() error {
		if !slices.ContainsFunc(f.claim(defaultClaimOptions), func(c *Claim) bool { return c.Subscription.ID == "hanging" }) {
			return fmt.Errorf("the hanging endpoint is not served with free capacity")
		}
		return nil
	})
}

func TestClaimRespectsTheByteLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	f.publishMany("acme", 4, func(e *webhook.Publication) { e.Data = []byte(strings.Repeat("1", 1000)) })
	smallByteLimit := defaultClaimOptions
	smallByteLimit.Bytes = 2500
	first := f.claim(smallByteLimit)
	expectEqual(t, "claims", len(first), 3)
	if second := f.claim(smallByteLimit); second[0].Subscription == first[0].Subscription {
		t.Fatal("the subscription that got nothing lost its turn")
	}
	expectEqual(t, "the rest", len(f.claim(defaultClaimOptions)), 2)
}

func TestRetriedClaimRevokesItsLostLeases(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	expected := f.publishMany("acme", 3)
	f.claim(defaultClaimOptions) // and its reply is lost
	f.workers[0].lastCallFailed, f.workers[0].nextCallAt = true, time.Time{}
	expectEqualLists(t, "claimed again", extractEventIDs(f.claim(defaultClaimOptions)), expected)
	expectEqual(t, "in flight", must(f.GetOverview(t.Context())).InFlight, 3)
}

func TestRateLimitSpacesClaims(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", func(s *webhook.Subscription) {
		s.RateLimit = &webhook.RateLimit{Count: 2, Per: webhook.Duration(time.Hour)}
	})
	f.publishMany("acme", 3)
	expectEqual(t, "under the limit", len(f.drain(Delivered)), 1)
	must(f.UpdateSubscription(t.Context(), "acme", "a", func(s *webhook.Subscription) error {
		s.RateLimit = nil
		return nil
	}))
	expectEqual(t, "once it is lifted", len(f.drain(Delivered)), 2)
}

func TestCircuitOpensOnlyForSeveralDeliveries(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	noCircuitDelay, outage := defaultClaimOptions, RetryDecision{Outcome: Retry, FailureKind: Outage, RetryBase: time.Hour}
	noCircuitDelay.CircuitAfter = 0
	f.publishMany("acme", 2)
	for range 10 {
		f.recordResultsWith(noCircuitDelay, outage, f.claim(defaultClaimOptions)...)
	}
	expectEqual(t, "with two bad events", f.getState("acme", "a").Health.State, webhook.Failing)

	f.publishMany("acme", 20)
	f.recordResultsWith(noCircuitDelay, outage, f.claim(defaultClaimOptions)...)
	expectEqual(t, "with more", f.getState("acme", "a").Health.State, webhook.Down)
	expectEqual(t, "claims before the probe is due", len(f.claim(defaultClaimOptions)), 0)

	must(f.ResumeSubscription(t.Context(), "acme", "a")) // brings the probe forward
	probes := f.claim(defaultClaimOptions)
	expectEqual(t, "probes", len(probes), 1)
	f.recordResults(RetryDecision{}, probes...)
	expectEqual(t, "after a success", f.getState("acme", "a").Health.State, webhook.Healthy)
	expectEqual(t, "first claims of the backlog", len(f.claim(defaultClaimOptions)), 2)

	f.sweep(longRetention)
	var notices []string
	for _, e := range must(f.ReadFeed(t.Context(), webhook.SystemTenant, "", 10, 0)).Items {
		notices = append(notices, e.Type)
	}
	expectEqualLists(t, "notices", notices, []string{"subscription.down", "subscription.recovered"})
}

func TestHistoryKeepsTheFirstAndLatestAttempts(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", 1)
	var id string
	for range record.MaxAttemptsKept + 5 {
		claim := f.claim(defaultClaimOptions)[0]
		id = claim.DeliveryID()
		f.recordResults(RetryDecision{Outcome: Retry}, claim)
	}
	d := must(f.GetDelivery(t.Context(), "acme", id))
	var withResponse []int
	for _, a := range d.Attempts {
		if a.Response != "" {
			withResponse = append(withResponse, a.Number)
		}
	}
	expectEqual(t, "attempts kept", len(d.Attempts), record.MaxAttemptsKept)
	expectEqualLists(t, "responses kept", withResponse, []int{1, 103, 104, 105})

	f.expectNoError(f.EraseEvent(t.Context(), "acme", d.EventID))
	d = must(f.GetDelivery(t.Context(), "acme", id))
	if d.Event.Data != nil || d.Status != webhook.Cancelled || d.Attempts[0].Response != "" || d.Attempts[0].StatusCode != http.StatusInternalServerError {
		t.Fatalf("after erasing: %+v", d)
	}
	hours := must(f.GetStats(t.Context(), "acme", "a", webhook.ByHour))
	expectEqual(t, "failures counted", hours[166].Failed+hours[167].Failed, 105)
}

func TestResendsInFlightAndAfterDeliveryAreEachOneMoreRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", 1)
	claim := f.claim(defaultClaimOptions)[0]
	f.expectNoError(f.ResendDelivery(t.Context(), "acme", claim.DeliveryID())) // while it is in flight
	f.recordResults(RetryDecision{}, claim)
	expectEqual(t, "requests after the first resend", len(f.drain(Delivered)), 1)
	f.expectNoError(f.ResendDelivery(t.Context(), "acme", claim.DeliveryID()))
	expectEqual(t, "requests after the second resend", len(f.drain(Delivered)), 1)
}

func TestAnUnreadableSubscriptionStopsNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	upgraded := openFixture(t, f.server, withPartitions(1), withKeys(keyring.Generate(), testKey))
	upgraded.subscribe("globex", "sealed with a key that f lacks")
	upgraded.publishMany("globex", 1)
	f.subscribe("acme", "a")
	expected := f.publishMany("acme", 1)
	expectEqualLists(t, "delivered", f.drain(Delivered), expected)
	expectEqual(t, "attempts spent", upgraded.listDeliveries("globex", webhook.DeliveryFilter{Status: webhook.Pending})[0].AttemptCount, 0)
}

func TestRepeatedFailuresUseLittleMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", func(s *webhook.Subscription) { s.URL += strings.Repeat("/long", 800) })
	f.publishMany("acme", 1)
	for range 36 {
		f.recordResults(RetryDecision{Outcome: Retry}, f.claim(defaultClaimOptions)...)
	}
	if bytes := must(f.GetTenant(t.Context(), "acme")).Bytes; bytes > 2000 {
		t.Fatalf("an event with 36 failed attempts takes %d bytes", bytes)
	}
}

func TestAWideFanOutIsDeliveredListedAndTrimmed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range 32 {
		f.subscribe("acme", fmt.Sprint(i))
	}
	f.publishMany("acme", 1) // as many targets as its record holds
	f.subscribe("acme", "late")
	f.publishMany("acme", 1)
	must(f.ReplayEvents(t.Context(), "acme", "late", webhook.ReplayRequest{}))
	expectEqual(t, "delivered", len(f.drain(Delivered)), 66)
	expectEqual(t, "listed", len(f.listDeliveries("acme", webhook.DeliveryFilter{Status: webhook.Delivered})), 66)
	f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
	f.sweep(longRetention)
	expectEqualLists(t, "keys left", f.listPersistentKeys(), nil)
}
