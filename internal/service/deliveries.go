package service

import (
	"cmp"
	"context"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// ListDeliveries lists a tenant's deliveries, newest first.
func (s *Service) ListDeliveries(ctx context.Context, principal auth.Principal, tenant string, filter webhook.DeliveryFilter, paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(
		principal.Authorize(auth.ViewTenant, tenant), err,
		checkIfSet(webhook.CheckName, "subscription_id", filter.SubscriptionID),
		checkIfSet(webhook.CheckName, "event_id", filter.EventID),
		checkIfSet(checkLabel, "tag", filter.Tag),
		checkIfSet(checkLabel, "q", filter.Text),
		checkIfSet(webhook.CheckTypePattern, "event_type", filter.EventType),
		checkTimeRange(filter.Since, filter.Until),
		checkChoice("status", filter.Status, webhook.Pending, webhook.Delivered, webhook.Dead, webhook.Cancelled),
	); err != nil {
		return webhook.Page[webhook.Delivery]{}, err
	}
	page, err := s.store.ListDeliveries(ctx, tenant, filter, paging)
	maskDeliveries(principal, page.Items)
	return page, err
}

// GetDelivery returns a delivery with its event and its attempts.
func (s *Service) GetDelivery(ctx context.Context, principal auth.Principal, tenant, id string) (*webhook.Delivery, error) {
	if err := authorizeResource(principal, auth.ViewTenant, tenant, "delivery", id); err != nil {
		return nil, err
	}
	delivery, err := s.store.GetDelivery(ctx, tenant, id)
	maskDelivery(principal, delivery)
	return delivery, err
}

// ResendDelivery queues a delivery again.
func (s *Service) ResendDelivery(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.RecoverDeliveries, tenant, "delivery", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "delivery.resent", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.ResendDelivery(ctx, tenant, id)
	})
}

// ReplayEvents queues one batch of retained events for a subscription.
func (s *Service) ReplayEvents(ctx context.Context, principal auth.Principal, tenant, subscriptionID string, request webhook.ReplayRequest) (webhook.Progress, error) {
	if err := cmp.Or(authorizeResource(principal, auth.RecoverDeliveries, tenant, "subscription", subscriptionID), checkTimeRange(request.Since, request.Until)); err != nil {
		return webhook.Progress{}, err
	}
	if request.Since.IsZero() {
		return webhook.Progress{}, apperr.InvalidField("since", "is required: the time from which to replay")
	}
	batch := bulkBatch{
		action: "subscription.replayed", tenant: tenant, resourceID: subscriptionID, filter: audit.Details{"only_missing": request.OnlyMissing},
		since: request.Since, until: request.Until, cursor: request.Cursor, dryRun: request.DryRun,
	}
	return s.runBulkBatch(ctx, principal, batch, func(ctx context.Context, until time.Time) (webhook.Progress, error) {
		request.Until = until
		return s.store.ReplayEvents(ctx, tenant, subscriptionID, request)
	})
}
