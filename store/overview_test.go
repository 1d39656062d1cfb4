package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
)

func TestOverviewListsUndecryptableSubscription(t *testing.T) {
	t.Parallel()
	outdated := newFixture(t)
	upgraded := openFixture(t, outdated.server, withKeys(keyring.Generate(), testKey))
	outdated.subscribe("acme", "readable")
	upgraded.subscribe("acme", "unreadable")
	upgraded.publishMany("acme", 1)
	upgraded.drain(Exhausted)

	overview := must(outdated.GetOverview(t.Context()))
	expectEqual(t, "unhealthy subscriptions", len(overview.Troubled), 2)
	for _, sub := range overview.Troubled {
		expectEqual(t, "tenant", sub.Tenant, "acme")
		expectEqual(t, sub.ID+" reports the cause", strings.Contains(sub.Health.LastError, "cannot decrypt"), sub.ID == "unreadable")
	}
}

func TestUnhealthyListCoversAllPartitions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(4))
	expected := strings.Split("abcdefg", "")
	for _, tenant := range expected {
		f.subscribe(tenant, "shop")
		f.publishMany(tenant, 1)
	}
	f.drain(Exhausted)

	var tenants []string
	f.expectNoError(forEachItem(func(paging webhook.Paging) (webhook.Page[SubscriptionWithState], error) {
		paging.Limit = 2
		return f.ListUnhealthySubscriptions(t.Context(), paging)
	}, func(sub SubscriptionWithState) error {
		tenants = append(tenants, sub.Tenant)
		return nil
	}))
	expectEqualLists(t, "tenants", slices.Sorted(slices.Values(tenants)), expected)
	expectEqual(t, "count", must(f.GetOverview(t.Context())).TroubledCount, len(expected))
}
