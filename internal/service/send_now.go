package service

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// SendDeliveryNow makes a pending delivery due now. It returns Conflict if the delivery is not pending.
func (s *Service) SendDeliveryNow(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.RecoverDeliveries, tenant, "delivery", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "delivery.sent_now", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.SendDeliveryNow(ctx, tenant, id)
	})
}

// SendRetriesNow makes one batch of a subscription's retrying deliveries due now.
func (s *Service) SendRetriesNow(ctx context.Context, principal auth.Principal, tenant, subscriptionID string, request webhook.SendNowRequest) (webhook.Progress, error) {
	if err := authorizeResource(principal, auth.RecoverDeliveries, tenant, "subscription", subscriptionID); err != nil {
		return webhook.Progress{}, err
	}
	batch := bulkBatch{
		action: "subscription.retries_sent_now", tenant: tenant, resourceID: subscriptionID,
		until: request.Until, cursor: request.Cursor, dryRun: request.DryRun,
	}
	return s.runBulkBatch(ctx, principal, batch, func(ctx context.Context, until time.Time) (webhook.Progress, error) {
		request.Until = until
		return s.store.SendRetriesNow(ctx, tenant, subscriptionID, request)
	})
}
