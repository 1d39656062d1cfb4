package auth

import (
	"context"
	"time"
)

// CreatePortalToken returns a portal link credential with the Subscriber role in tenant.
// It expires or is revoked no later than creator's key, so a leaked key grants no access after its revocation.
// The link of a person outlasts their session.
func (a *Authenticator) CreatePortalToken(ctx context.Context, creator Principal, tenant, name string, lifetime time.Duration) (Key, error) {
	request := NewKey{Name: name, Role: Subscriber, Tenant: tenant, ExpiresAt: nowUTC().Add(lifetime)}
	hasCreatorKey := creator.digest != (digest{}) && creator.User == nil
	if hasCreatorKey && !creator.ExpiresAt.IsZero() && creator.ExpiresAt.Before(request.ExpiresAt) {
		request.ExpiresAt = creator.ExpiresAt
	}
	link := credential{Key: Key{NewKey: request}}
	if hasCreatorKey {
		link.CreatorKeyID = creator.digest.documentID()
	}
	return a.issueCredential(ctx, linkCollection, linkPrefix, link)
}

// RevokePortalTokens revokes all portal link tokens of tenant, which also ends their sessions.
func (a *Authenticator) RevokePortalTokens(ctx context.Context, tenant string) error {
	defer a.credentials.invalidate()
	return a.store.RevokeOwnedDocuments(ctx, linkCollection, tenant)
}
