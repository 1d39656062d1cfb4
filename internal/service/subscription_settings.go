package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// checkSettingsChange authorizes and validates the change from before to subscription.Settings.
func (s *Service) checkSettingsChange(ctx context.Context, principal auth.Principal, subscription *webhook.Subscription, before webhook.Settings) error {
	if !principal.IsAllowed(auth.TuneSubscriptions, subscription.Tenant) {
		if field := findAdminOnlyChange(s.applyServerDefaults(before), s.applyServerDefaults(subscription.Settings)); field != "" {
			appErr := apperr.New(apperr.Forbidden, "forbidden", "%s requires the admin role; this key has the %s role", field, principal.Role)
			appErr.Field = field
			return appErr
		}
		// The effective values are unchanged, so keep the stored ones: neither add nor remove an override of the server's defaults.
		subscription.Timeout, subscription.Retry = before.Timeout, before.Retry
	}
	if err := cmp.Or(subscription.CheckChangedCredentials(before), subscription.Validate()); err != nil {
		return err
	}
	if err := s.checkSubscribedTypes(ctx, subscription, before); err != nil {
		return err
	}
	// Only changed URLs are checked, so that a subscription remains editable if Guard now blocks its URL.
	if subscription.URL != before.URL {
		if err := s.config.Guard.CheckURL("url", subscription.URL); err != nil {
			return err
		}
	}
	if oauth := subscription.OAuth2; oauth != nil && (before.OAuth2 == nil || oauth.TokenURL != before.OAuth2.TokenURL) {
		return s.config.Guard.CheckURL("oauth2.token_url", oauth.TokenURL)
	}
	return nil
}

// findAdminOnlyChange returns the first changed field that requires auth.TuneSubscriptions, or "".
func findAdminOnlyChange(before, after webhook.Settings) string {
	switch {
	case !slices.Equal(before.Signatures, after.Signatures):
		return "signatures"
	case before.Timeout != after.Timeout:
		return "timeout"
	case !before.Retry.Equal(after.Retry):
		return "retry"
	case before.MaxInFlight != after.MaxInFlight:
		return "max_in_flight"
	case before.CircuitBreaker != after.CircuitBreaker:
		return "circuit_breaker"
	default:
		return ""
	}
}

// copyAdminOnlySettings copies the fields that findAdminOnlyChange compares.
func copyAdminOnlySettings(to *webhook.Settings, from webhook.Settings) {
	to.Signatures, to.Timeout, to.Retry, to.MaxInFlight, to.CircuitBreaker = from.Signatures, from.Timeout, from.Retry, from.MaxInFlight, from.CircuitBreaker
}

func (s *Service) applyServerDefaults(settings webhook.Settings) webhook.Settings {
	settings.Timeout = cmp.Or(settings.Timeout, webhook.Duration(s.config.DefaultTimeout))
	settings.Retry = settings.Retry.WithDefaults(s.config.DefaultRetry)
	settings.Method, settings.HTTPVersion = settings.ResolveMethod(), cmp.Or(settings.HTTPVersion, webhook.HTTPVersionAuto)
	return settings
}

// removeServerDefaults reverses applyServerDefaults, so that a default that a client reads and sends back is not stored as an override.
func (s *Service) removeServerDefaults(after *webhook.Settings, before webhook.Settings) {
	reported := s.applyServerDefaults(before)
	restoreIfUnchanged(&after.Timeout, reported.Timeout, before.Timeout)
	if before.Retry.Schedule == nil && after.Retry.Schedule != nil && after.Retry.Base == 0 {
		return // the reported policy was replaced, so max_attempts is the caller's own even if it equals the default
	}
	restoreIfUnchanged(&after.Retry.Base, reported.Retry.Base, before.Retry.Base)
	restoreIfUnchanged(&after.Retry.Cap, reported.Retry.Cap, before.Retry.Cap)
	restoreIfUnchanged(&after.Retry.MaxAttempts, reported.Retry.MaxAttempts, before.Retry.MaxAttempts)
}

func restoreIfUnchanged[T comparable](value *T, reported, stored T) {
	if *value == reported {
		*value = stored
	}
}
