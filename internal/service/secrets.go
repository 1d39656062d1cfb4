package service

import (
	"cmp"
	"context"
	"time"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Secret holds the keys with which a receiver verifies signatures.
type Secret struct {
	Text          string     `json:"secret"`
	OverlapEndsAt *time.Time `json:"overlap_ends_at"` // nil outside a rotation
	PublicKey     string     `json:"public_key,omitempty"`
}

// GetSecret returns a subscription's secret.
func (s *Service) GetSecret(ctx context.Context, principal auth.Principal, tenant, id string) (Secret, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Secret{}, err
	}
	subscription, err := s.store.GetSubscription(ctx, tenant, id)
	if err == nil {
		err = s.recordAudit(ctx, principal, audit.Entry{Action: "subscription.secret_read", Tenant: tenant, ResourceID: id})
	}
	return toSecret(subscription, err)
}

// GetSigningState is GetSecret without Secret.Text, so it needs no audit entry.
func (s *Service) GetSigningState(ctx context.Context, principal auth.Principal, tenant, id string) (Secret, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Secret{}, err
	}
	secret, err := toSecret(s.store.GetSubscription(ctx, tenant, id))
	secret.Text = ""
	return secret, err
}

// RotateSecret sets the subscription's secret to text, or to a generated one if text is empty. A zero overlap switches immediately.
func (s *Service) RotateSecret(ctx context.Context, principal auth.Principal, tenant, id, text string, overlap time.Duration) (Secret, error) {
	if err := cmp.Or(authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id), checkNewSecret(principal, tenant, text)); err != nil {
		return Secret{}, err
	}
	return toSecret(s.updateSubscription(ctx, principal, "subscription.secret_rotated", tenant, id, func(_ context.Context, subscription *webhook.Subscription) error {
		if err := subscription.Secrets.Rotate(subscription.NewSecret(text), overlap, nowUTC()); err != nil {
			return err
		}
		return subscription.Validate()
	}))
}

// EndOverlap ends a rotation by deleting the previous secret.
func (s *Service) EndOverlap(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return err
	}
	_, err := s.updateSubscription(ctx, principal, "subscription.previous_secret_deleted", tenant, id, func(_ context.Context, subscription *webhook.Subscription) error {
		subscription.Secrets.EndOverlap()
		return nil
	})
	return err
}

// checkNewSecret checks a secret that the caller supplies. An empty text is valid, and means a generated secret.
func checkNewSecret(principal auth.Principal, tenant, text string) error {
	if text != "" && utf8.RuneCountInString(text) < webhook.MinSecretLength && !principal.IsAllowed(auth.ImportShortSecrets, tenant) {
		return apperr.InvalidField("secret", "must have at least %d characters; omit it to generate one", webhook.MinSecretLength)
	}
	return webhook.CheckCredentialEdges("secret", text)
}

func toSecret(subscription store.SubscriptionWithState, err error) (Secret, error) {
	if err != nil {
		return Secret{}, err
	}
	secret := Secret{Text: subscription.Secrets.Current.Text, PublicKey: subscription.PublicKey()}
	if subscription.Secrets.Overlapping(time.Now()) {
		secret.OverlapEndsAt = new(subscription.Secrets.OverlapEndsAt)
	}
	return secret, nil
}
