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

// CreateKey creates an API key. The result includes its token.
func (s *Service) CreateKey(ctx context.Context, principal auth.Principal, request auth.NewKey) (auth.Key, error) {
	if err := cmp.Or(principal.Authorize(auth.ManageKeys, ""), validateNewKey(request)); err != nil {
		return auth.Key{}, err
	}
	entry := audit.Entry{Action: "api_key.created", Tenant: request.Tenant}
	entry.SetChanges(nil, auth.NewKey{Name: request.Name, Role: request.Role, ExpiresAt: request.ExpiresAt})
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (auth.Key, error) {
		key, err := s.authenticator.CreateKey(ctx, request)
		entry.ResourceID = key.ID
		return key, err
	})
}

func validateNewKey(k auth.NewKey) error {
	roles := []auth.Role{auth.Admin, auth.Publisher, auth.Reader, auth.Subscriber, auth.Metrics}
	switch {
	case k.Role == "":
		return apperr.InvalidField("role", "is required: %s", auth.FormatChoices(roles))
	case k.Role == auth.Subscriber && k.Tenant == "":
		return apperr.InvalidField("tenant", "is required for a subscriber")
	case k.Role == auth.Metrics && k.Tenant != "":
		return apperr.InvalidField("tenant", "must be omitted for the metrics role, because /metrics covers all tenants")
	case webhook.IsReservedTenant(k.Tenant):
		return errReservedTenant
	case !k.ExpiresAt.IsZero() && k.ExpiresAt.Before(time.Now()):
		return apperr.InvalidField("expires_at", "must be in the future")
	}
	return cmp.Or(checkLabel("name", k.Name), checkChoice("role", k.Role, roles...), checkIfSet(webhook.CheckTenantName, "tenant", k.Tenant))
}

var errReservedTenant = apperr.InvalidField("tenant", "must not start with _: reserved tenants require an admin key with no tenant")

// ListKeys lists the valid API keys, newest first.
func (s *Service) ListKeys(ctx context.Context, principal auth.Principal, paging webhook.Paging) (webhook.Page[auth.Key], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewKeys, ""), err); err != nil {
		return webhook.Page[auth.Key]{}, err
	}
	return s.authenticator.ListKeys(ctx, paging)
}

// RevokeKey revokes a key and the portal links that it created.
func (s *Service) RevokeKey(ctx context.Context, principal auth.Principal, id string) error {
	if err := authorizeResource(principal, auth.ManageKeys, "", "API key", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "api_key.revoked", ResourceID: id}, func(ctx context.Context, entry *audit.Entry) error {
		key, err := s.authenticator.RevokeKey(ctx, id)
		entry.Tenant, entry.Details = key.Tenant, audit.Details{"name": key.Name}
		return renameNotFound(err, "API key", id)
	})
}
