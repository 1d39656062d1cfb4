package service

import (
	"cmp"
	"context"
	"maps"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// GetInitialSettings returns the masked settings that a new subscription starts with: webhook.DefaultSettings with
// the subscription defaults applied. CreateSubscription replaces the masks.
func (s *Service) GetInitialSettings(ctx context.Context, principal auth.Principal) (webhook.Settings, error) {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return webhook.Settings{}, err
	}
	settings, err := s.store.GetSubscriptionDefaults(ctx)
	return settings.Masked(), err
}

// GetTenantInitialSettings is GetInitialSettings for a subscription of one tenant.
func (s *Service) GetTenantInitialSettings(ctx context.Context, principal auth.Principal, tenant string) (webhook.Settings, error) {
	settings, err := s.loadDefaultsForCreate(ctx, principal, tenant)
	return settings.Masked(), err
}

// GetSubscriptionDefaults returns the subscription defaults, masked.
func (s *Service) GetSubscriptionDefaults(ctx context.Context, principal auth.Principal) (webhook.SubscriptionDefaults, error) {
	settings, err := s.GetInitialSettings(ctx, principal)
	if err != nil {
		return webhook.SubscriptionDefaults{}, err
	}
	return settings.ExtractDefaults()
}

// PutSubscriptionDefaults replaces the subscription defaults with the corresponding fields of settings, and returns
// them masked. A masked value is unchanged. Existing subscriptions are not affected.
func (s *Service) PutSubscriptionDefaults(ctx context.Context, principal auth.Principal, settings webhook.Settings) (webhook.SubscriptionDefaults, error) {
	if err := principal.Authorize(auth.Configure, ""); err != nil {
		return webhook.SubscriptionDefaults{}, err
	}
	err := s.runAudited(ctx, principal, audit.Entry{Action: "subscription_defaults.updated"}, func(ctx context.Context, entry *audit.Entry) error {
		return s.store.UpdateSubscriptionDefaults(ctx, func(stored *webhook.Settings) error {
			before := *stored
			*stored = settings
			stored.Headers = maps.Clone(settings.Headers) // Unmask modifies it
			stored.Unmask(before)
			previous, previousErr := before.ExtractDefaults()
			current, currentErr := stored.ExtractDefaults()
			entry.SetChanges(previous, current)
			return cmp.Or(stored.CheckChangedCredentials(before), stored.ValidateAsDefaults(), previousErr, currentErr)
		})
	})
	if err != nil {
		return webhook.SubscriptionDefaults{}, err
	}
	masked := settings.Masked()
	return masked.ExtractDefaults()
}

// checkMaskedDestinations applies webhook.Settings.CheckMaskedDestinations unless the principal may move masked values.
func (s *Service) checkMaskedDestinations(ctx context.Context, principal auth.Principal, subscription *webhook.Subscription, before webhook.Settings) error {
	if principal.IsAllowed(auth.MoveMaskedValues, subscription.Tenant) || subscription.CheckMaskedDestinations(before) == nil {
		return nil
	}
	defaults, err := s.store.GetSubscriptionDefaults(ctx)
	if err != nil {
		return err
	}
	subscription.UnmaskDefaultHeaders(before, defaults)
	return subscription.CheckMaskedDestinations(before)
}
