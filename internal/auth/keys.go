package auth

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/internal/webhook"
)

// NewKey is a request to create an API key.
type NewKey struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	Tenant    string    `json:"tenant,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Key describes an API key.
type Key struct {
	ID string `json:"id"`
	NewKey
	Hint      string    `json:"hint"` // the last 4 characters of Token
	CreatedAt time.Time `json:"created_at"`
	// Token is set only when the key is created. It is never stored.
	Token string `json:"key,omitempty"`
}

// CreateKey stores a new API key. The caller validates request.
func (a *Authenticator) CreateKey(ctx context.Context, request NewKey) (Key, error) {
	return a.issueCredential(ctx, keyCollection, keyPrefix, credential{Key: Key{NewKey: request}})
}

// ListKeys lists the valid API keys, newest first.
func (a *Authenticator) ListKeys(ctx context.Context, paging webhook.Paging) (webhook.Page[Key], error) {
	return document.List[Key](ctx, a.store, keyCollection, paging)
}

// RevokeKey revokes a key and the portal links that it created: immediately on this node, and within cacheTTL on other nodes.
// It returns the revoked key.
func (a *Authenticator) RevokeKey(ctx context.Context, id string) (Key, error) {
	key, err := document.Get[Key](ctx, a.store, keyCollection, id)
	if err != nil {
		return Key{}, err
	}
	defer a.credentials.invalidate()
	return key, a.store.RevokeDocument(ctx, keyCollection, id)
}
