package service

import (
	"context"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// SkipsEvents and the status are written separately. Pausing writes the status last and resuming writes it first,
// so concurrent calls cannot leave a subscription that is active and skips events.

// PauseAndSkipEvents is PauseSubscription, but new events get no delivery until the subscription is resumed.
func (s *Service) PauseAndSkipEvents(ctx context.Context, principal auth.Principal, tenant, id string) (Subscription, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	entry := audit.Entry{Action: "subscription.paused", Tenant: tenant, ResourceID: id, Details: audit.Details{"skips_events": true}}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (Subscription, error) {
		if _, err := s.setSkipsEvents(ctx, tenant, id, true); err != nil {
			return Subscription{}, err
		}
		return s.toViewOrError(s.store.PauseSubscription(ctx, tenant, id))
	})
}

func (s *Service) resumeAndQueueEvents(ctx context.Context, tenant, id string) (store.SubscriptionWithState, error) {
	resumed, err := s.store.ResumeSubscription(ctx, tenant, id)
	if err != nil || !resumed.SkipsEvents {
		return resumed, err
	}
	return s.setSkipsEvents(ctx, tenant, id, false)
}

func (s *Service) setSkipsEvents(ctx context.Context, tenant, id string, skipsEvents bool) (store.SubscriptionWithState, error) {
	return s.store.UpdateSubscription(ctx, tenant, id, func(subscription *webhook.Subscription) error {
		subscription.SkipsEvents = skipsEvents
		return nil
	})
}
