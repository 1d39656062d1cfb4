package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	maxSubscriptions = webhook.MaxSubscriptions
	// Filters of this total size cost a publish about as much as maxSubscriptions unfiltered subscriptions.
	maxFilterSizes = 250_000

	maxEditAttempts = 40
)

// SubscriptionWithState is a subscription with its status and health. The Subscription is shared; do not modify it.
type SubscriptionWithState struct {
	*webhook.Subscription
	webhook.SubscriptionState
}

// CreateSubscription stores a new subscription.
func (s *Store) CreateSubscription(ctx context.Context, sub *webhook.Subscription) (SubscriptionWithState, error) {
	return s.CreateSubscriptionWithStatus(ctx, sub, webhook.Active)
}

// CreateSubscriptionWithStatus is CreateSubscription with an initial status, which is Active or Paused.
func (s *Store) CreateSubscriptionWithStatus(ctx context.Context, sub *webhook.Subscription, status webhook.SubscriptionStatus) (SubscriptionWithState, error) {
	sub.CreatedAt = time.Now().UTC().Truncate(time.Millisecond)
	for {
		sub.UpdatedAt = sub.CreatedAt
		saved, err := s.saveSubscription(ctx, sub, saveTarget{uid: newSubscriptionUID(), state: webhook.SubscriptionState{Status: status}})
		deletedAt, isCovered := parseTombstoneRejection(err)
		if !isCovered {
			return dropInternalFields(saved, err)
		}
		sub.CreatedAt = deletedAt.Add(time.Millisecond) // its predecessor was just deleted, or this node's clock is behind
	}
}

// UpdateSubscription applies edit to a copy of the subscription and stores it. After a concurrent update
// it retries, so neither is lost.
func (s *Store) UpdateSubscription(ctx context.Context, tenant, id string, edit func(*webhook.Subscription) error) (SubscriptionWithState, error) {
	return dropInternalFields(s.rewriteSubscription(ctx, tenant, id, func(sub *webhook.Subscription) error {
		err := edit(sub)
		// UpdatedAt is the subscription's version, so it increases even within a millisecond or with clock skew.
		sub.UpdatedAt = time.UnixMilli(max(time.Now().UnixMilli(), sub.UpdatedAt.UnixMilli()+1)).UTC()
		return err
	}))
}

func (s *Store) rewriteSubscription(ctx context.Context, tenant, id string, edit func(*webhook.Subscription) error) (*subscriptionRecord, error) {
	for try := 1; ; try++ {
		current, err := s.readSubscription(ctx, tenant, id)
		if err != nil {
			return current, err
		}
		sub, err := s.cipher.DecryptSubscription(current.uid, current.ciphertext)
		if err == nil && edit != nil {
			err = edit(sub)
		}
		if err != nil {
			return current, err
		}
		saved, err := s.saveSubscription(ctx, sub, saveTarget{uid: current.uid, previousVersion: current.version, endsHold: sub.URL != current.URL})
		if !errors.Is(err, scriptErrors["changed_meanwhile"]) || try == maxEditAttempts {
			return saved, err
		}
		tick.Sleep(ctx, rand.N(time.Duration(try)*time.Millisecond))
	}
}

func (s *Store) readSubscription(ctx context.Context, tenant, id string) (*subscriptionRecord, error) {
	return s.decodeSubscription(s.run(ctx, s.findPartition(tenant), script.ReadSubscription, tenant, id))
}

// GetSubscription returns one of the tenant's subscriptions.
func (s *Store) GetSubscription(ctx context.Context, tenant, id string) (SubscriptionWithState, error) {
	return dropInternalFields(s.readSubscription(ctx, tenant, id))
}

// ListSubscriptions lists the tenant's subscriptions, newest first.
func (s *Store) ListSubscriptions(ctx context.Context, tenant string, paging webhook.Paging) (webhook.Page[SubscriptionWithState], error) {
	found, err := s.readSubscriptionPage(ctx, tenant, paging)
	page := webhook.Page[SubscriptionWithState]{Next: found.Next}
	for _, sub := range found.Items {
		page.Items = append(page.Items, sub.SubscriptionWithState)
	}
	return page, err
}

func (s *Store) readSubscriptionPage(ctx context.Context, tenant string, paging webhook.Paging) (page webhook.Page[*subscriptionRecord], err error) {
	upperBound, err := decodeUpperBound(paging)
	if err != nil {
		return page, err
	}
	rows, err := s.run(ctx, s.findPartition(tenant), script.ReadSubscriptions, tenant, upperBound, pageSize(paging)+1)
	if err != nil {
		return page, err
	}
	rows, page.Next = cutPage(rows, pageSize(paging))
	for i := range rows {
		sub, err := s.decodeSubscription(rows.List(i).List(1), nil)
		if err != nil {
			return webhook.Page[*subscriptionRecord]{}, err
		}
		page.Items = append(page.Items, sub)
	}
	return page, nil
}

func (s *Store) forEachSubscription(ctx context.Context, tenant string, visit func(*subscriptionRecord) error) error {
	return forEachItem(func(paging webhook.Paging) (webhook.Page[*subscriptionRecord], error) {
		return s.readSubscriptionPage(ctx, tenant, paging)
	}, visit)
}

// PauseSubscription stops the subscription's attempts. New deliveries are still queued.
func (s *Store) PauseSubscription(ctx context.Context, tenant, id string) (SubscriptionWithState, error) {
	return dropInternalFields(s.decodeSubscription(s.setStatus(ctx, tenant, id, webhook.Paused)))
}

// ResumeSubscription makes a paused or disabled subscription active, and ends any hold.
func (s *Store) ResumeSubscription(ctx context.Context, tenant, id string) (SubscriptionWithState, error) {
	defer s.signalChange(tenant, 0)
	return dropInternalFields(s.decodeSubscription(s.setStatus(ctx, tenant, id, webhook.Active)))
}

// DeleteSubscription deletes the subscription, and cancels its pending deliveries and dead letters.
func (s *Store) DeleteSubscription(ctx context.Context, tenant, id string) error {
	defer trySignal(s.signals.sweepRequests)
	_, err := s.setStatus(ctx, tenant, id, record.SubscriptionDeleted)
	return err
}

func (s *Store) setStatus(ctx context.Context, tenant, id string, status webhook.SubscriptionStatus) (redisconn.Reply, error) {
	return s.run(ctx, s.findPartition(tenant), script.SetStatus, newToken(), tenant, id, slices.Index(record.SubscriptionStatuses, status), encodeTenantHash(tenant))
}
