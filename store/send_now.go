package store

import (
	"context"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

const pendingPerScan = 500

var errNotPending = apperr.New(apperr.Conflict, "not_pending", "the delivery is no longer pending, so no additional request was sent")

// SendDeliveryNow makes a pending delivery due now. Unlike ResendDelivery, it never adds a request.
func (s *Store) SendDeliveryNow(ctx context.Context, tenant, id string) error {
	return s.applyToDelivery(ctx, sendNow, tenant, id, errNotPending)
}

// SendRetriesNow makes one batch of the subscription's retrying deliveries due now.
// To continue, call it again with the result's Next as the cursor.
func (s *Store) SendRetriesNow(ctx context.Context, tenant, subscriptionID string, request webhook.SendNowRequest) (webhook.Progress, error) {
	if _, err := s.readSubscription(ctx, tenant, subscriptionID); err != nil {
		return webhook.Progress{}, err
	}
	filter := webhook.DeliveryFilter{SubscriptionID: subscriptionID, Status: webhook.Pending}
	pending, err := s.ListDeliveries(ctx, tenant, filter, webhook.Paging{Limit: pendingPerScan, Cursor: request.Cursor})
	if err != nil {
		return webhook.Progress{}, err
	}
	var ids []string
	for _, d := range pending.Items {
		if d.LastError != "" && (request.Until.IsZero() || d.CreatedAt.Before(request.Until)) {
			ids = append(ids, d.ID)
		}
	}
	refs, err := s.locateDeliveries(ctx, tenant, ids)
	if err != nil {
		return webhook.Progress{}, err
	}
	progress, _, err := s.applyAction(ctx, sendNow, refs, request.DryRun)
	progress.Next = pending.Next
	return progress, err
}
