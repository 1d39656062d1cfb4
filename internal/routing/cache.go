package routing

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"time"
	"weak"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	maxCachedMatchers = 10_000
	maxCachedTenants  = 50_000
)

// Cache holds routing tables. A table may be stale: the store compares its version on every publish.
type Cache struct {
	load     func(ctx context.Context, tenant string) (Snapshot, error)
	loading  singleflight.Group
	tables   *lru.Cache[string, *Table]
	matchers *lru.Cache[matcherKey, weak.Pointer[webhook.Subscription]] // each lives while a table refers to it
}

// matcherKey is a hash of a subscription's event types and filter, which can be large.
type matcherKey [sha256.Size]byte

// NewCache returns a cache that calls load on a miss, and takes ownership of the snapshot.
func NewCache(load func(ctx context.Context, tenant string) (Snapshot, error)) *Cache {
	tables, _ := lru.New[string, *Table](maxCachedTenants) // fails only for a size below 1
	matchers, _ := lru.New[matcherKey, weak.Pointer[webhook.Subscription]](maxCachedMatchers)
	return &Cache{load: load, tables: tables, matchers: matchers}
}

// Get returns the tenant's table. It reloads the table if the cached one is stale, which may be nil.
func (c *Cache) Get(ctx context.Context, tenant string, stale *Table) (*Table, error) {
	if cached, ok := c.tables.Get(tenant); ok && cached != stale {
		return cached, nil
	}
	loaded, err, _ := c.loading.Do(tenant, func() (any, error) {
		return c.loadTable(context.WithoutCancel(ctx), strings.Clone(tenant))
	})
	if err != nil {
		return nil, err
	}
	return loaded.(*Table), nil
}

// Contains reports whether a table of the tenant is cached.
func (c *Cache) Contains(tenant string) bool { return c.tables.Contains(tenant) }

func (c *Cache) loadTable(ctx context.Context, tenant string) (*Table, error) {
	requestedAt := time.Now()
	snapshot, err := c.load(ctx, tenant)
	if err != nil {
		return nil, err
	}
	previous := map[string]*webhook.Subscription{}
	if cached, ok := c.tables.Peek(tenant); ok {
		for _, route := range cached.Routes {
			previous[route.UID] = route.Subscription
		}
	}
	for i, route := range snapshot.Routes {
		// Reusing the previous matcher keeps its compiled filter, which c.matchers may have evicted.
		matcher := previous[route.UID]
		if sub := route.Subscription; matcher == nil || matcher.Filter != sub.Filter || !slices.Equal(matcher.EventTypes, sub.EventTypes) {
			matcher = c.GetMatcher(sub)
		}
		snapshot.Routes[i].Subscription = matcher
	}
	table := &Table{Snapshot: snapshot, RequestedAt: requestedAt}
	c.tables.Add(tenant, table)
	return table, nil
}

// GetMatcher returns a subscription that has only the event types and filter of sub. Subscriptions with equal
// ones share a matcher, so tables use little memory however many subscriptions there are.
func (c *Cache) GetMatcher(sub *webhook.Subscription) *webhook.Subscription {
	key := sha256.Sum256([]byte(strings.Join(sub.EventTypes, ",") + " " + sub.Filter))
	shared, _ := c.matchers.Get(key)
	matcher := shared.Value()
	if matcher == nil {
		matcher = &webhook.Subscription{Settings: webhook.Settings{EventTypes: sub.EventTypes, Filter: sub.Filter}}
		matcher.Prepare()
		c.matchers.Add(key, weak.Make(matcher))
	}
	return matcher
}
