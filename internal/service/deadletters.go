package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

const maxSelectedIDs = 500

// ListDeadLetters lists the dead letters of filter.Tenant, or of all tenants if that is empty.
func (s *Service) ListDeadLetters(ctx context.Context, principal auth.Principal, filter webhook.DeadLetterFilter, paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(authorizeFilter(principal, &filter, auth.ViewTenant, auth.ViewAllTenants), err); err != nil {
		return webhook.Page[webhook.Delivery]{}, err
	}
	page, err := s.store.ListDeadLetters(ctx, filter, paging)
	maskDeliveries(principal, page.Items)
	return page, err
}

// GetDeadLetter is GetDelivery, but returns NotFound unless the delivery's status is Dead.
func (s *Service) GetDeadLetter(ctx context.Context, principal auth.Principal, tenant, id string) (*webhook.Delivery, error) {
	delivery, err := s.GetDelivery(ctx, principal, tenant, id)
	if err == nil && delivery.Status != webhook.Dead {
		return nil, apperr.New(apperr.NotFound, "not_found", "the delivery %s is %s, not a dead letter", id, delivery.Status)
	}
	return delivery, err
}

// RedriveDeadLetter queues a dead letter again, with a full new retry budget.
func (s *Service) RedriveDeadLetter(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.RecoverDeliveries, tenant, "dead letter", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "dead_letter.redriven", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.RedriveDeadLetter(ctx, tenant, id)
	})
}

// DiscardDeadLetter removes a dead letter from the dead-letter queue without sending it.
func (s *Service) DiscardDeadLetter(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.RecoverDeliveries, tenant, "dead letter", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "dead_letter.discarded", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.DiscardDeadLetter(ctx, tenant, id)
	})
}

// RedriveDeadLetters redrives one batch of matching dead letters. An empty filter.Tenant selects all tenants.
func (s *Service) RedriveDeadLetters(ctx context.Context, principal auth.Principal, filter webhook.DeadLetterFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	if err := authorizeFilter(principal, &filter, auth.RecoverDeliveries, auth.RecoverAllTenants); err != nil {
		return webhook.Progress{}, err
	}
	return s.runBulkBatch(ctx, principal, newDeadLetterBatch("dead_letter.bulk_redriven", filter, cursor, dryRun), func(ctx context.Context, until time.Time) (webhook.Progress, error) {
		filter.Until = until
		return s.store.RedriveDeadLetters(ctx, filter, cursor, dryRun)
	})
}

// PurgeDeadLetters discards one batch of matching dead letters. filter.Tenant is required.
func (s *Service) PurgeDeadLetters(ctx context.Context, principal auth.Principal, filter webhook.DeadLetterFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	if err := authorizeFilter(principal, &filter, auth.RecoverDeliveries, auth.RecoverDeliveries); err != nil {
		return webhook.Progress{}, err
	}
	return s.runBulkBatch(ctx, principal, newDeadLetterBatch("dead_letter.bulk_purged", filter, cursor, dryRun), func(ctx context.Context, until time.Time) (webhook.Progress, error) {
		filter.Until = until
		return s.store.PurgeDeadLetters(ctx, filter, cursor, dryRun)
	})
}

func newDeadLetterBatch(action string, filter webhook.DeadLetterFilter, cursor string, dryRun bool) bulkBatch {
	return bulkBatch{
		action: action, tenant: filter.Tenant, since: filter.Since, until: filter.Until, cursor: cursor, dryRun: dryRun,
		filter: audit.Details{
			"subscription_id": filter.SubscriptionID, "event_type": filter.EventType, "dead_reason": filter.Reason, "id_count": len(filter.IDs),
		},
	}
}

// authorizeFilter authorizes tenantAction, or globalAction if filter.Tenant is empty. It also validates filter and sets its HideReserved.
func authorizeFilter(principal auth.Principal, filter *webhook.DeadLetterFilter, tenantAction, globalAction auth.Action) error {
	action := tenantAction
	if filter.Tenant == "" {
		action = globalAction
	}
	filter.HideReserved = !principal.CanAccessReservedTenants()
	return cmp.Or(
		principal.Authorize(action, filter.Tenant),
		checkIfSet(webhook.CheckName, "subscription_id", filter.SubscriptionID),
		checkIfSet(webhook.CheckEventType, "event_type", filter.EventType),
		checkChoice("dead_reason", filter.Reason, webhook.AttemptsExhausted, webhook.SubscriptionDisabled, webhook.FilterCostExceeded, webhook.TransformFailed),
		checkTimeRange(filter.Since, filter.Until),
		checkDeliveryIDs(filter.IDs),
	)
}

func checkDeliveryIDs(ids []string) error {
	if ids != nil && (len(ids) == 0 || len(ids) > maxSelectedIDs) {
		return apperr.InvalidField("ids", "must contain 1 to %d ids; omit it to select by filter", maxSelectedIDs)
	}
	for i, id := range ids {
		if checkID("delivery", id) != nil {
			return apperr.InvalidField(fmt.Sprintf("ids[%d]", i), "is not the id of a delivery")
		}
	}
	return nil
}
