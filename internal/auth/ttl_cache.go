package auth

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	// cacheTTL bounds how long a revoked key or a signed-out session remains valid on other nodes.
	cacheTTL      = 3 * time.Second
	cacheCapacity = 10_000
)

// ttlCache is a read-through LRU cache. It never returns an expired entry, even if load fails.
// Errors are not cached, so unknown tokens cannot evict valid ones.
type ttlCache[K comparable, V any] struct {
	load       func(context.Context, K) (V, error)
	entries    *lru.Cache[K, cacheEntry[V]]
	loads      singleflight.Group
	generation atomic.Uint64
}

type cacheEntry[V any] struct {
	value         V
	loadStartedAt time.Time
	generation    uint64
}

func newTTLCache[K comparable, V any](load func(context.Context, K) (V, error)) *ttlCache[K, V] {
	entries, _ := lru.New[K, cacheEntry[V]](cacheCapacity) // fails only for a size below 1
	return &ttlCache[K, V]{load: load, entries: entries}
}

func (c *ttlCache[K, V]) get(ctx context.Context, key K) (V, error) {
	generation := c.generation.Load()
	if entry, ok := c.entries.Get(key); ok && entry.generation == generation && time.Since(entry.loadStartedAt) <= cacheTTL {
		return entry.value, nil
	}
	// The generation is in the key so that no caller shares a load that started before invalidate.
	result, err, _ := c.loads.Do(fmt.Sprintf("%v@%d", key, generation), func() (any, error) {
		startedAt := time.Now()
		// Cancelling the first caller must not fail the others. The store has its own timeouts.
		value, err := c.load(context.WithoutCancel(ctx), key)
		if err == nil {
			c.entries.Add(key, cacheEntry[V]{value, startedAt, generation})
		}
		return value, err
	})
	return result.(V), err
}

// invalidate expires all entries, including those that are being loaded.
func (c *ttlCache[K, V]) invalidate() { c.generation.Add(1) }
