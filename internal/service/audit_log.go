package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// ListAuditEntries lists the audit log, newest first.
func (s *Service) ListAuditEntries(ctx context.Context, principal auth.Principal, filter audit.Filter, paging webhook.Paging) (webhook.Page[audit.Entry], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(
		principal.Authorize(auth.ViewAuditLog, ""), err,
		checkIfSet(webhook.CheckTenantName, "tenant", filter.Tenant),
		checkIfSet(checkLabel, "actor", filter.Actor),
		checkIfSet(audit.CheckActionPattern, "action", filter.Action),
		checkTimeRange(filter.Since, filter.Until),
	); err != nil {
		return webhook.Page[audit.Entry]{}, err
	}
	filter.HideReserved = !principal.CanAccessReservedTenants()
	return s.store.ListAuditEntries(ctx, filter, paging)
}

// ListSubscriptionHistory lists one subscription's audit entries, newest first. Unless principal may read the whole
// audit log, only the tenant's own portal links and subscriber keys are identified.
func (s *Service) ListSubscriptionHistory(ctx context.Context, principal auth.Principal, tenant, id string, paging webhook.Paging) (webhook.Page[audit.Entry], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(authorizeResource(principal, auth.ViewTenant, tenant, "subscription", id), err); err != nil {
		return webhook.Page[audit.Entry]{}, err
	}
	subscription, err := s.store.GetSubscription(ctx, tenant, id)
	if err != nil {
		return webhook.Page[audit.Entry]{}, err
	}
	page, err := s.store.ListAuditEntries(ctx, audit.Filter{Tenant: tenant, SubscriptionID: id}, paging)
	// Earlier entries belong to a deleted subscription with the same id, perhaps another customer's.
	page.Items = slices.DeleteFunc(page.Items, func(e audit.Entry) bool { return e.At.Before(subscription.CreatedAt) })
	for i := range page.Items {
		if entry := &page.Items[i]; entry.Actor.Role != string(auth.Subscriber) && !principal.IsAllowed(auth.ViewAuditLog, "") {
			entry.Actor, entry.SourceAddress = audit.Actor{Type: audit.Operator}, ""
		}
	}
	return page, err
}
