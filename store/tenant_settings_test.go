package store

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

func newRate(count int, per time.Duration) *webhook.RateLimit {
	return &webhook.RateLimit{Count: count, Per: webhook.Duration(per)}
}

func (f *fixture) putTenant(name string, settings webhook.TenantSettings) webhook.Tenant {
	f.t.Helper()
	tenant, err := f.SaveTenant(f.t.Context(), name, func(stored *webhook.TenantSettings, _ bool) error {
		*stored = settings
		return nil
	})
	f.expectNoError(err)
	return tenant
}

func (f *fixture) setLimits(name string, limits webhook.TenantLimits) {
	f.t.Helper()
	f.putTenant(name, webhook.TenantSettings{Limits: limits})
}

// publishUntilThrottled publishes a batch of 20 events with fixed ids, and returns how many are stored.
func (f *fixture) publishUntilThrottled(tenant string) (storedCount int, retryAfter time.Duration) {
	f.t.Helper()
	events := make([]*webhook.Publication, 20)
	for i := range events {
		events[i] = newEvent(fmt.Sprint("e", i))
	}
	receipts, err := f.Publish(f.t.Context(), tenant, events)
	f.expectErrorCode(err, webhook.PublishRateExceeded)
	rejection, _ := errors.AsType[*apperr.Error](err)
	return len(receipts), rejection.RetryAfter
}

func TestPublishRateIsSharedByNodes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	otherNode := openFixture(t, f.server)
	otherNode.publishMany("acme", 1) // caches the routes before the limit exists
	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(6, time.Hour)})
	f.publishMany("acme", 2)

	storedCount, retryAfter := otherNode.publishUntilThrottled("acme")
	expectEqual(t, "events stored from the batch", storedCount, 4)
	expectEqual(t, "RetryAfter", retryAfter.Round(time.Minute), 10*time.Minute)
	storedCount, _ = f.publishUntilThrottled("acme")
	expectEqual(t, "duplicates accepted without a token", storedCount, 4)
	f.publishMany("other", 20)

	f.putTenant("acme", webhook.TenantSettings{DisplayName: "Acme", Limits: webhook.TenantLimits{PublishRate: newRate(6, time.Hour)}})
	storedCount, _ = f.publishUntilThrottled("acme")
	expectEqual(t, "events after another setting changed", storedCount, 4)
	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(9, time.Hour)})
	storedCount, _ = f.publishUntilThrottled("acme")
	expectEqual(t, "events after the count rose by 3", storedCount, 7)

	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(9, time.Second)})
	storedCount, retryAfter = f.publishUntilThrottled("acme")
	time.Sleep(retryAfter)
	f.publish("acme", newEvent(fmt.Sprint("e", storedCount)))
	f.setLimits("acme", webhook.TenantLimits{})
	f.publishMany("acme", 20)
	f.expectNoFaults()
}

func TestDeliveryRateSpansSubscriptionsUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const subscriptionCount = 260 // more than one page of script.ResetWakeups
	for i := range subscriptionCount - 1 {
		f.subscribe("acme", strconv.Itoa(i))
	}
	f.subscribe("acme", "own-limit", func(s *webhook.Subscription) { s.RateLimit = newRate(1_000_000, time.Second) })
	f.subscribe("other", "a")
	f.setLimits("acme", webhook.TenantLimits{DeliveryRate: newRate(1, time.Hour)})
	f.publishMany("acme", 1)
	f.publishMany("other", 3)
	deliveredCount := 0
	for range 4 { // a call visits at most 96 subscriptions
		deliveredCount += len(f.drain(Delivered))
	}
	expectEqual(t, "deliveries under the limit", deliveredCount, 1+3)

	must(f.UpdateSubscription(t.Context(), "acme", "7", func(s *webhook.Subscription) error {
		s.RateLimit = newRate(1_000_000, time.Second)
		return nil
	}))
	expectEqual(t, "deliveries after a subscription raised its own limit", len(f.drain(Delivered)), 0)
	f.expectNoFaults()

	f.setLimits("acme", webhook.TenantLimits{})
	for deadline := time.Now().Add(10 * time.Second); must(f.GetTenant(t.Context(), "acme")).Pending > 0 && time.Now().Before(deadline); {
		deliveredCount += len(f.drain(Delivered))
	}
	expectEqual(t, "deliveries without the limit", deliveredCount, subscriptionCount+3)
}

func TestDeliveryRateIsSharedEvenly(t *testing.T) {
	t.Parallel()
	const requestCount, interval = 60, 4 * time.Millisecond
	// The longer delay makes every claim late, so that all wakeups are due together.
	for _, pollInterval := range []time.Duration{time.Millisecond, 25 * time.Millisecond} {
		f := newFixture(t, withPartitions(1))
		requestsByID := map[string]int{"a": 0, "b": 0, "c": 0, "d": 0, "e": 0}
		for id := range requestsByID {
			f.subscribe("acme", id)
		}
		f.setLimits("acme", webhook.TenantLimits{DeliveryRate: newRate(int(time.Second/interval), time.Second)})
		f.publishMany("acme", requestCount)

		startedAt := time.Now()
		for total := 0; total < requestCount; time.Sleep(pollInterval) {
			if time.Since(startedAt) > 20*time.Second {
				t.Fatalf("only %d requests were claimed", total)
			}
			claims := f.claim(defaultClaimOptions)
			for _, c := range claims {
				requestsByID[c.Subscription.ID]++
			}
			total += len(claims)
			if allowed := int((time.Since(startedAt)+12*time.Millisecond)/interval) + 1; total > allowed {
				t.Fatalf("%d requests were claimed in %v; expected at most %d", total, time.Since(startedAt), allowed)
			}
			f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
		}
		if fewest := slices.Min(slices.Collect(maps.Values(requestsByID))); fewest < requestCount/len(requestsByID)/3 {
			t.Errorf("poll interval %v: requests by subscription are %v; expected about equal counts", pollInterval, requestsByID)
		}
	}
}

func TestDeliveryRateCountsABatchAsOneRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", func(s *webhook.Subscription) { s.Batch = &webhook.Batch{MaxEvents: 5, MaxBytes: 1 << 20} })
	f.setLimits("acme", webhook.TenantLimits{DeliveryRate: newRate(1, time.Hour)})
	f.publishMany("acme", 15)
	expectEqual(t, "requests under the limit", len(f.claim(defaultClaimOptions))+len(f.claim(defaultClaimOptions)), 1)
	f.setLimits("acme", webhook.TenantLimits{})
	expectEqual(t, "requests without the limit", len(f.claim(defaultClaimOptions)), 2)
}

func TestLimitsAddNoRedisCommand(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	// The store's monitor sends other commands, at any time.
	pattern := regexp.MustCompile(`cmdstat_(hget|hmget|hset|hdel|get|set|exists|z\w+):calls=\d+`)
	countCommands := func() []string {
		f.expectNoError(f.redis.ConfigResetStat(t.Context()).Err())
		_, claims, err := f.publishViaWorker(defaultClaimOptions, "acme", newEvent(""))
		f.expectNoError(err)
		expectEqual(t, "claims", len(claims), 1)
		counts := pattern.FindAllString(f.redis.Info(t.Context(), "commandstats").Val(), -1)
		f.recordResults(RetryDecision{Outcome: Delivered}, claims...)
		return slices.Sorted(slices.Values(counts))
	}
	countCommands() // fills the caches
	withoutLimits := countCommands()
	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(1000, time.Second), DeliveryRate: newRate(1000, time.Second), Subscriptions: new(5)})
	expectEqualLists(t, "commands with limits", countCommands(), withoutLimits)
	expectEqual(t, "any command was counted", len(withoutLimits) > 0, true)
}

func TestSubscriptionLimitHoldsUnderConcurrentCreation(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setLimits("acme", webhook.TenantLimits{Subscriptions: new(3)})
	errs := make([]error, 10)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			_, errs[i] = f.CreateSubscription(t.Context(), &webhook.Subscription{ID: strconv.Itoa(i), Tenant: "acme", Settings: webhook.DefaultSettings()})
		})
	}
	group.Wait()
	createdID := strconv.Itoa(slices.Index(errs, nil))
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	expectEqual(t, "rejections", len(errs), 7)
	f.expectErrorCode(errs[0], "too_many_subscriptions")
	f.expectNoError(f.DeleteSubscription(t.Context(), "acme", createdID))
	f.subscribe("acme", "replacement")
}

func TestConcurrentTenantEditsAllSurvive(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	errs := make([]error, 8)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			_, errs[i] = f.SaveTenant(t.Context(), "acme", func(settings *webhook.TenantSettings, exists bool) error {
				if !exists {
					settings.Metadata = map[string]string{}
				}
				settings.Metadata[strconv.Itoa(i)] = "set"
				return nil
			})
		})
	}
	group.Wait()
	f.expectNoError(errors.Join(errs...))
	tenant := must(f.GetTenant(t.Context(), "acme"))
	expectEqual(t, "metadata entries", len(tenant.Metadata), len(errs))
	expectEqual(t, "updated_at after an identical save", f.putTenant("acme", tenant.TenantSettings).UpdatedAt, tenant.UpdatedAt)
}

func TestTenantSettingsAreSearchedExportedAndDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	f.subscribe("plain", "a")
	limits := webhook.TenantLimits{PublishRate: newRate(2, time.Hour), Subscriptions: new(1)}
	f.putTenant("acme", webhook.TenantSettings{DisplayName: "Ärzte GmbH", Metadata: map[string]string{"plan": "free"}, Limits: limits})
	f.putTenant("empty", webhook.TenantSettings{})
	found := must(f.ListTenants(t.Context(), webhook.TenantFilter{NameContains: "äRZTE"}, webhook.Paging{})).Items
	expectEqual(t, "tenants found by display name", len(found), 1)
	expectEqual(t, "plan", found[0].Metadata["plan"], "free")

	file, restored := f.export(ExportOptions{}), newFixture(t)
	importFile := func(options ImportOptions) RecordCounts {
		return must(restored.Import(t.Context(), strings.NewReader(file), options))
	}
	expectEqual(t, "imported", importFile(ImportOptions{}), RecordCounts{Tenants: 3, Subscriptions: 3})
	must(restored.GetTenant(t.Context(), "empty"))
	storedCount, _ := restored.publishUntilThrottled("acme")
	expectEqual(t, "events under the imported limit", storedCount, 2)
	restored.putTenant("acme", webhook.TenantSettings{DisplayName: "Renamed"})
	expectEqual(t, "skipped by a second import", importFile(ImportOptions{}).Skipped, 2+3)
	expectEqual(t, "display name", must(restored.GetTenant(t.Context(), "acme")).DisplayName, "Renamed")

	restored.expectNoError(restored.DeleteTenant(t.Context(), "acme"))
	restored.expectNoError(restored.DeleteTenant(t.Context(), "empty"))
	expectEqual(t, "deleted records", importFile(ImportOptions{}).Deleted, 2+2)
	expectEqualLists(t, "keys", append(restored.redis.Keys(t.Context(), "*tenant-settings").Val(), restored.redis.Keys(t.Context(), "*tenant-documents").Val()...), nil)
	importFile(ImportOptions{RestoreDeleted: true})
	expectEqual(t, "limits are restored", must(restored.GetTenant(t.Context(), "acme")).Limits.Equal(limits), true)
}

func TestBroadcastWaitsForThePublishRate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.subscribe("other", "a")
	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(1, time.Hour)})
	f.publish("acme", newEvent("first"))
	event := newEvent("news")
	event.AcceptedAt = time.Now()
	must(f.CreateBroadcast(t.Context(), event.Event))
	f.runBroadcasts()
	expectEqualLists(t, "retrying tenants", must(f.GetBroadcast(t.Context(), "news")).RetryingTenants, []string{"acme"})
	f.expectEventIDs("news", "other")

	f.setLimits("acme", webhook.TenantLimits{PublishRate: newRate(2, time.Hour)})
	f.runBroadcasts()
	expectEqual(t, "status", must(f.GetBroadcast(t.Context(), "news")).Status, webhook.BroadcastCompleted)
	expectEqualLists(t, "events", f.listEventIDs("acme", webhook.EventFilter{}), []string{"first", "news"})
}
