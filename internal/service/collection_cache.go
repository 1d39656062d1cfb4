package service

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	// versionCheckInterval is how long a snapshot is used before its version is compared with the store's.
	versionCheckInterval = 500 * time.Millisecond
	// refreshTimeout bounds the wait for that check. A call to an unresponsive primary takes seconds to fail.
	refreshTimeout = 250 * time.Millisecond
)

// collectionCache caches a whole document collection, as converted by build.
// It is refreshed on read, so an idle node sends no commands to Redis.
type collectionCache[T any] struct {
	store      *store.Store
	collection string
	build      func(documents []store.Document, previous T) (T, error)

	latest     atomic.Pointer[snapshot[T]]
	generation atomic.Uint64
	refreshes  singleflight.Group
}

type snapshot[T any] struct {
	content    T
	version    string
	checkedAt  time.Time
	generation uint64
}

// get returns the stale snapshot while the collection's primary is unavailable,
// so that tenants on the other primaries of a cluster can still publish.
func (c *collectionCache[T]) get(ctx context.Context) (T, error) {
	latest, generation := c.latest.Load(), c.generation.Load()
	isValid := latest != nil && latest.generation == generation
	if isValid && time.Since(latest.checkedAt) < versionCheckInterval {
		return latest.content, nil
	}
	var timeout <-chan time.Time // nil before the first load and after invalidate
	if isValid {
		timeout = time.After(refreshTimeout)
	}
	// The generation is the key so that no caller shares a refresh that started before invalidate.
	refreshed := c.refreshes.DoChan(strconv.FormatUint(generation, 10), func() (any, error) {
		// Cancelling the first caller must not fail the others. The store has its own timeouts.
		return c.refresh(context.WithoutCancel(ctx), latest, generation)
	})
	select {
	case result := <-refreshed:
		if latest == nil || !apperr.HasKind(result.Err, apperr.Unavailable) {
			return result.Val.(T), result.Err
		}
	case <-timeout:
	}
	stale := *latest
	stale.checkedAt, stale.generation = time.Now(), generation
	c.latest.CompareAndSwap(latest, &stale)
	return stale.content, nil
}

// reload returns the collection as it is now, and never a stale snapshot.
func (c *collectionCache[T]) reload(ctx context.Context) (T, error) {
	return c.refresh(ctx, c.latest.Load(), c.generation.Load())
}

func (c *collectionCache[T]) refresh(ctx context.Context, previous *snapshot[T], generation uint64) (T, error) {
	next := snapshot[T]{checkedAt: time.Now(), generation: generation}
	err := c.loadSnapshot(ctx, &next, previous)
	if err == nil {
		c.latest.Store(&next)
	}
	return next.content, err
}

// loadSnapshot reads the version before the documents, so that the next refresh detects a concurrent write.
func (c *collectionCache[T]) loadSnapshot(ctx context.Context, next, previous *snapshot[T]) (err error) {
	if next.version, err = c.store.GetCollectionVersion(ctx, c.collection); err != nil {
		return err
	}
	if previous != nil {
		if next.content = previous.content; next.version == previous.version {
			return nil
		}
	}
	var documents []store.Document
	for paging := (webhook.Paging{Limit: MaxPageSize}); ; {
		page, err := c.store.ListDocuments(ctx, c.collection, paging)
		if err != nil {
			return err
		}
		documents = append(documents, page.Items...)
		if paging.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	next.content, err = c.build(documents, next.content)
	return err
}

// invalidate makes the next get refresh the snapshot. Call it after writing to the collection.
func (c *collectionCache[T]) invalidate() { c.generation.Add(1) }
