package store

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	maxCachedSubscriptions     = 30_000   // typically 2 KB each
	maxCachedSubscriptionBytes = 64 << 20 // as stored; one with many event types or certificates can exceed 100 KB
	subscriptionsPerCall       = 500
)

// subscriptionVersion is one version of a subscription, decrypted and prepared.
type subscriptionVersion struct {
	*webhook.Subscription
	uid, version string
	storedSize   int
	decryptErr   error // if set, Subscription is nil; for example, this node lacks a new encryption key
}

// subscriptionCache holds the last version read of each subscription. A deleted subscription stays until it is evicted.
type subscriptionCache struct {
	mu    sync.Mutex
	byUID *simplelru.LRU[string, *subscriptionVersion]
	bytes int
}

func newSubscriptionCache() *subscriptionCache {
	c := new(subscriptionCache)
	onEvict := func(_ string, sub *subscriptionVersion) { c.bytes -= sub.storedSize }
	c.byUID, _ = simplelru.NewLRU(maxCachedSubscriptions, onEvict) // fails only for a size below 1
	return c
}

// get returns nil unless exactly that version is cached.
func (c *subscriptionCache) get(uid, version string) *subscriptionVersion {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sub, ok := c.byUID.Get(uid); ok && sub.version == version {
		return sub
	}
	return nil
}

func (c *subscriptionCache) add(sub *subscriptionVersion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byUID.Remove(sub.uid) // Add does not call onEvict when it replaces an entry
	c.byUID.Add(sub.uid, sub)
	for c.bytes += sub.storedSize; c.bytes > maxCachedSubscriptionBytes; {
		c.byUID.RemoveOldest()
	}
}

// loadSubscriptionVersions takes UIDs, each followed by a version. It returns that version or a later one of each
// subscription, or nil for one that has been deleted.
func (s *Store) loadSubscriptionVersions(ctx context.Context, p *partition, versionedUIDs []string) ([]*subscriptionVersion, error) {
	found := make([]*subscriptionVersion, len(versionedUIDs))
	var missing []int
	for i, key := range versionedUIDs {
		if found[i] = s.subscriptions.get(key[:record.SubscriptionUIDSize], key[record.SubscriptionUIDSize:]); found[i] == nil {
			missing = append(missing, i)
		}
	}
	for chunk := range slices.Chunk(missing, subscriptionsPerCall) {
		uids := make([]any, len(chunk))
		for n, i := range chunk {
			uids[n] = strings.Clone(versionedUIDs[i][:record.SubscriptionUIDSize])
		}
		rows, err := s.run(ctx, p, script.ReadDefinitions, uids...)
		if err != nil {
			return nil, err
		}
		for n, i := range chunk {
			if row := rows.List(n); len(row) > 0 {
				if found[i], err = s.decryptCached(uids[n].(string), row.Text(0), []byte(row.Text(1))); err != nil {
					found[i] = &subscriptionVersion{decryptErr: err}
				}
			}
		}
	}
	return found, nil
}

func (s *Store) decryptCached(uid, version string, ciphertext []byte) (*subscriptionVersion, error) {
	if cached := s.subscriptions.get(uid, version); cached != nil {
		return cached, nil
	}
	sub, err := s.cipher.DecryptSubscription(uid, ciphertext)
	if err != nil {
		return nil, err
	}
	sub.Prepare()
	decrypted := &subscriptionVersion{Subscription: sub, uid: uid, version: version, storedSize: len(ciphertext)}
	s.subscriptions.add(decrypted)
	return decrypted, nil
}
