package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// PutTenant creates a tenant, or replaces all its settings.
func (s *Service) PutTenant(ctx context.Context, principal auth.Principal, tenant string, settings webhook.TenantSettings) (saved webhook.Tenant, isCreated bool, err error) {
	return s.UpsertTenant(ctx, principal, tenant, func(stored *webhook.TenantSettings) error {
		*stored = settings
		return nil
	})
}

// CreateTenant returns Conflict if the tenant exists, even without settings.
func (s *Service) CreateTenant(ctx context.Context, principal auth.Principal, tenant string, settings webhook.TenantSettings) (webhook.Tenant, error) {
	return s.saveTenant(ctx, principal, tenant, func(stored *webhook.TenantSettings, exists bool) error {
		if exists {
			return apperr.New(apperr.Conflict, "tenant_exists", "tenant %s already exists; edit it, or choose another name", tenant)
		}
		*stored = settings
		return nil
	})
}

// EditTenant is UpsertTenant, but returns NotFound if the tenant does not exist.
func (s *Service) EditTenant(ctx context.Context, principal auth.Principal, tenant string, edit func(*webhook.TenantSettings) error) (webhook.Tenant, error) {
	return s.saveTenant(ctx, principal, tenant, func(stored *webhook.TenantSettings, exists bool) error {
		if !exists {
			return apperr.New(apperr.NotFound, "tenant_not_found", "there is no tenant %s", tenant)
		}
		return edit(stored)
	})
}

// UpsertTenant calls edit with the tenant's settings and stores the result, which creates the tenant unless it exists.
// After a concurrent update, edit is called again with the new settings.
func (s *Service) UpsertTenant(ctx context.Context, principal auth.Principal, tenant string, edit func(*webhook.TenantSettings) error) (saved webhook.Tenant, isCreated bool, err error) {
	saved, err = s.saveTenant(ctx, principal, tenant, func(stored *webhook.TenantSettings, exists bool) error {
		isCreated = !exists
		return edit(stored)
	})
	return saved, isCreated && err == nil, err
}

func (s *Service) saveTenant(ctx context.Context, principal auth.Principal, tenant string, edit func(settings *webhook.TenantSettings, exists bool) error) (webhook.Tenant, error) {
	if err := principal.Authorize(auth.ConfigureTenant, tenant); err != nil {
		return webhook.Tenant{}, err
	}
	if webhook.IsReservedTenant(tenant) {
		return webhook.Tenant{}, apperr.InvalidField("tenant", "is %q, but names that start with _ are reserved and have no settings", tenant)
	}
	entry := audit.Entry{Action: "tenant.updated", Tenant: tenant, ResourceID: tenant}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (webhook.Tenant, error) {
		saved, err := s.store.SaveTenant(ctx, tenant, func(settings *webhook.TenantSettings, exists bool) error {
			before := settings.Clone()
			if err := edit(settings, exists); err != nil {
				return err
			}
			entry.SetChanges(before, settings)
			if entry.Action = "tenant.updated"; !exists {
				entry.Action = "tenant.created"
			}
			return cmp.Or(authorizeLimitsChange(principal, before.Limits, settings.Limits), settings.Validate())
		})
		if err == nil && entry.Action == "tenant.updated" && len(entry.Changes) == 0 {
			entry.Omit()
		}
		return saved, err
	})
}

// authorizeLimitsChange rejects a tenant's own admin key too, which the customer may hold.
func authorizeLimitsChange(principal auth.Principal, before, after webhook.TenantLimits) error {
	if after.Equal(before) || principal.IsAllowed(auth.SetTenantLimits, "") {
		return nil
	}
	return &apperr.Error{
		Kind: apperr.Forbidden, Code: "forbidden", Field: "limits",
		Detail: "limits can be changed only by an admin key that is not bound to a tenant; send the current ones",
	}
}

// authorizeLimitsRemoval applies to a tenant's deletion, because the next publish would create it again without limits.
func (s *Service) authorizeLimitsRemoval(ctx context.Context, principal auth.Principal, tenant string) error {
	if principal.IsAllowed(auth.SetTenantLimits, "") {
		return nil
	}
	stored, err := s.store.GetTenant(ctx, tenant)
	if err != nil && !apperr.HasKind(err, apperr.NotFound) {
		return err
	}
	if !stored.Limits.Equal(webhook.TenantLimits{}) {
		return apperr.New(apperr.Forbidden, "forbidden", "tenant %s has limits, which its deletion would remove; use an admin key that is not bound to a tenant", tenant)
	}
	return nil
}
