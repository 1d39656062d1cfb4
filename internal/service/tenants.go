package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// ListTenants lists the tenants that the principal may access.
func (s *Service) ListTenants(ctx context.Context, principal auth.Principal, filter webhook.TenantFilter, paging webhook.Paging) (webhook.Page[webhook.Tenant], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewAllTenants, ""), err, checkIfSet(checkLabel, "q", filter.NameContains)); err != nil {
		return webhook.Page[webhook.Tenant]{}, err
	}
	filter.HideReserved = filter.HideReserved || !principal.CanAccessReservedTenants()
	return s.store.ListTenants(ctx, filter, paging)
}

// GetTenant returns a tenant's settings and counts.
func (s *Service) GetTenant(ctx context.Context, principal auth.Principal, tenant string) (webhook.Tenant, error) {
	if err := principal.Authorize(auth.ViewTenant, tenant); err != nil {
		return webhook.Tenant{}, err
	}
	found, err := s.store.GetTenant(ctx, tenant)
	if !principal.IsAllowed(auth.ViewTenantMetadata, tenant) {
		found.Metadata = nil // the publisher's notes about this customer
	}
	return found, err
}

// DeleteTenant deletes all data of a tenant. The store deletes its API keys and portal links first.
func (s *Service) DeleteTenant(ctx context.Context, principal auth.Principal, tenant string) error {
	if err := principal.Authorize(auth.DeleteTenants, tenant); err != nil {
		return err
	}
	if err := s.authorizeLimitsRemoval(ctx, principal, tenant); err != nil {
		return err
	}
	defer s.authenticator.InvalidateCredentials()
	return s.runAudited(ctx, principal, audit.Entry{Action: "tenant.deleted", Tenant: tenant}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.DeleteTenant(ctx, tenant)
	})
}
