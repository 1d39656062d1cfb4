package routing

import (
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/recapito/recapito/internal/filter"
	"github.com/recapito/recapito/internal/webhook"
)

func newSubscription(eventType, filter string) *webhook.Subscription {
	return &webhook.Subscription{Settings: webhook.Settings{EventTypes: []string{eventType}, Filter: filter}}
}

// reloadTable returns a table of the given routes, as Get builds it after stale.
func reloadTable(t *testing.T, cache *Cache, stale *Table, routes ...Route) *Table {
	t.Helper()
	cache.load = func(context.Context, string) (Snapshot, error) { return Snapshot{Routes: routes}, nil }
	table, err := cache.Get(t.Context(), "acme", stale)
	if err != nil || len(table.Routes) != len(routes) {
		t.Fatalf("got %+v, %v; expected %d routes", table, err, len(routes))
	}
	return table
}

func TestReloadRecompilesNoUnchangedFilter(t *testing.T) {
	t.Parallel()
	cache, filtered := NewCache(nil), Route{"a", newSubscription("*", "data.n == 1")}
	before := reloadTable(t, cache, nil, filtered)
	cache.matchers.Purge() // as other tenants' filters would
	after := reloadTable(t, cache, before, Route{"b", newSubscription("*", "")}, filtered)
	if after.Routes[1].Subscription != before.Routes[0].Subscription {
		t.Error("the unchanged subscription has a new matcher")
	}
}

func TestMatcherFollowsItsSubscription(t *testing.T) {
	t.Parallel()
	for _, changed := range []*webhook.Subscription{newSubscription("b", "true"), newSubscription("a", "false")} {
		cache := NewCache(nil)
		before := reloadTable(t, cache, nil, Route{"uid", newSubscription("a", "true")})
		matcher := reloadTable(t, cache, before, Route{"uid", changed}).Routes[0].Subscription
		if matcher.Filter != changed.Filter || !slices.Equal(matcher.EventTypes, changed.EventTypes) {
			t.Errorf("got %q, %q; expected %q, %q", matcher.EventTypes, matcher.Filter, changed.EventTypes, changed.Filter)
		}
	}
}

func TestCacheDoesNotRetainAnUnusedMatcher(t *testing.T) {
	t.Parallel()
	cache := NewCache(nil)
	event := &webhook.Event{Type: "a", Data: []byte(`{"n": 1}`)}
	if cache.GetMatcher(newSubscription("*", "data.n == 1")).Match(&webhook.Candidate{Event: event}) != filter.Match {
		t.Fatal("the matcher does not match")
	}
	runtime.GC()
	if matchers := cache.matchers.Values(); len(matchers) != 1 || matchers[0].Value() != nil {
		t.Errorf("got %d matchers; expected one that has been collected", len(matchers))
	}
}
