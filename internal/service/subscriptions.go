package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Subscription is the API representation of a subscription: confidential values are masked,
// and an unset timeout or retry policy is reported as the server's default.
type Subscription struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	webhook.Settings
	Secret    string `json:"secret,omitempty"` // set only by CreateSubscription
	PublicKey string `json:"public_key,omitempty"`
	webhook.SubscriptionState
	SkipsEvents bool      `json:"skips_events,omitzero"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
	ETag        string    `json:"etag"`
}

// CreateSubscriptionFromJSON merges body into the subscription defaults, and is otherwise like CreateSubscription.
func (s *Service) CreateSubscriptionFromJSON(ctx context.Context, principal auth.Principal, tenant string, body []byte) (Subscription, error) {
	defaults, err := s.loadDefaultsForCreate(ctx, principal, tenant)
	if err != nil {
		return Subscription{}, err
	}
	request, err := webhook.ParseSubscriptionRequestWithDefaults(body, defaults)
	if err != nil {
		return Subscription{}, err
	}
	return s.createSubscription(ctx, principal, tenant, request, defaults)
}

// CreateSubscription registers an endpoint. Start request.Settings from GetTenantInitialSettings. The result includes the secret.
func (s *Service) CreateSubscription(ctx context.Context, principal auth.Principal, tenant string, request webhook.SubscriptionRequest) (Subscription, error) {
	defaults, err := s.loadDefaultsForCreate(ctx, principal, tenant)
	if err != nil {
		return Subscription{}, err
	}
	return s.createSubscription(ctx, principal, tenant, request, defaults)
}

func (s *Service) loadDefaultsForCreate(ctx context.Context, principal auth.Principal, tenant string) (webhook.Settings, error) {
	if err := principal.Authorize(auth.ManageSubscriptions, tenant); err != nil {
		return webhook.Settings{}, err
	}
	stored, err := s.store.GetTenant(ctx, tenant)
	if err != nil && !apperr.HasKind(err, apperr.NotFound) {
		return webhook.Settings{}, err
	}
	defaults, err := s.store.GetSubscriptionDefaults(ctx)
	defaults.ApplyFormat(stored.RequestFormat)
	return defaults, err
}

func (s *Service) createSubscription(ctx context.Context, principal auth.Principal, tenant string, request webhook.SubscriptionRequest, defaults webhook.Settings) (Subscription, error) {
	if err := cmp.Or(checkIfSet(webhook.CheckName, "id", request.ID), checkNewSecret(principal, tenant, request.Secret)); err != nil {
		return Subscription{}, err
	}
	subscription := &webhook.Subscription{
		ID: cmp.Or(request.ID, webhook.NewID()), Tenant: tenant, Settings: request.Settings, SkipsEvents: request.SkipsEvents,
		Secrets: webhook.Secrets{Current: request.NewSecret(request.Secret)},
	}
	subscription.Unmask(defaults)
	subscription.DropInheritedContentType(defaults)
	if err := s.checkSettingsChange(ctx, principal, subscription, defaults); err != nil {
		return Subscription{}, err
	}
	entry := audit.Entry{Action: "subscription.created", Tenant: tenant, ResourceID: subscription.ID}
	entry.SetChanges(webhook.DefaultSettings(), subscription.Settings)
	created, err := runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (Subscription, error) {
		if request.SkipsEvents {
			return s.toViewOrError(s.store.CreateSubscriptionWithStatus(ctx, subscription, webhook.Paused))
		}
		return s.toViewOrError(s.store.CreateSubscription(ctx, subscription))
	})
	if err == nil {
		created.Secret = subscription.Secrets.Current.Text
	}
	return created, err
}

// ListSubscriptions lists a tenant's subscriptions, newest first.
func (s *Service) ListSubscriptions(ctx context.Context, principal auth.Principal, tenant string, paging webhook.Paging) (webhook.Page[Subscription], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewTenant, tenant), err); err != nil {
		return webhook.Page[Subscription]{}, err
	}
	page, err := s.store.ListSubscriptions(ctx, tenant, paging)
	views := make([]Subscription, len(page.Items))
	for i, stored := range page.Items {
		views[i] = maskSubscription(principal, s.toView(stored))
	}
	return webhook.Page[Subscription]{Items: views, Next: page.Next}, err
}

// GetSubscription returns one subscription.
func (s *Service) GetSubscription(ctx context.Context, principal auth.Principal, tenant, id string) (Subscription, error) {
	if err := authorizeResource(principal, auth.ViewTenant, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	view, err := s.toViewOrError(s.store.GetSubscription(ctx, tenant, id))
	return maskSubscription(principal, view), err
}

// EditSubscription calls edit with the masked settings and stores the result. A value that is still masked is unchanged.
// After a concurrent update, edit is called again with the new settings.
func (s *Service) EditSubscription(ctx context.Context, principal auth.Principal, tenant, id string, edit func(*webhook.Settings) error) (Subscription, error) {
	return s.EditSubscriptionIfMatch(ctx, principal, tenant, id, "", edit)
}

// EditSubscriptionIfMatch is EditSubscription, but returns PreconditionFailed unless ifMatch is empty or has the current ETag.
func (s *Service) EditSubscriptionIfMatch(ctx context.Context, principal auth.Principal, tenant, id, ifMatch string, edit func(*webhook.Settings) error) (Subscription, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	return s.toViewOrError(s.updateSubscription(ctx, principal, "subscription.updated", tenant, id, func(ctx context.Context, subscription *webhook.Subscription) error {
		if err := checkIfMatch(ifMatch, subscription); err != nil {
			return err
		}
		return s.applySettingsEdit(ctx, principal, subscription, edit)
	}))
}

// applySettingsEdit applies edit to subscription as EditSubscription describes, and checks the result.
func (s *Service) applySettingsEdit(ctx context.Context, principal auth.Principal, subscription *webhook.Subscription, edit func(*webhook.Settings) error) error {
	before := subscription.Settings
	subscription.Settings = before.Masked()
	subscription.Signatures = slices.Clone(before.Signatures)
	if err := edit(&subscription.Settings); err != nil {
		return err
	}
	destinationErr := s.checkMaskedDestinations(ctx, principal, subscription, before)
	subscription.Unmask(before)
	s.removeServerDefaults(&subscription.Settings, before)
	return cmp.Or(s.checkSettingsChange(ctx, principal, subscription, before), destinationErr)
}

// updateSubscription is store.Store.UpdateSubscription with an audit entry that lists the changed settings.
func (s *Service) updateSubscription(ctx context.Context, principal auth.Principal, action, tenant, id string,
	edit func(context.Context, *webhook.Subscription) error,
) (store.SubscriptionWithState, error) {
	entry := audit.Entry{Action: action, Tenant: tenant, ResourceID: id}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (store.SubscriptionWithState, error) {
		return s.store.UpdateSubscription(ctx, tenant, id, func(subscription *webhook.Subscription) error {
			before := audit.Snapshot(s.applyServerDefaults(subscription.Settings))
			err := edit(ctx, subscription)
			entry.SetChanges(before, s.applyServerDefaults(subscription.Settings))
			return err
		})
	})
}

// PatchSubscription applies a JSON Merge Patch, in which null restores a default. ifMatch is as in EditSubscriptionIfMatch.
func (s *Service) PatchSubscription(ctx context.Context, principal auth.Principal, tenant, id, ifMatch string, body []byte) (Subscription, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	patch, err := webhook.ParseSubscriptionPatch(body, tenant, id)
	if err != nil {
		return Subscription{}, err
	}
	if patch.Status != "" {
		current, err := s.store.GetSubscription(ctx, tenant, id)
		if err != nil {
			return Subscription{}, err
		}
		if patch.Status != current.Status {
			return Subscription{}, errStatusReadOnly
		}
	}
	return s.EditSubscriptionIfMatch(ctx, principal, tenant, id, ifMatch, patch.Apply)
}

// PauseSubscription suspends delivery. New events are still queued.
func (s *Service) PauseSubscription(ctx context.Context, principal auth.Principal, tenant, id string) (Subscription, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	entry := audit.Entry{Action: "subscription.paused", Tenant: tenant, ResourceID: id}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (Subscription, error) {
		return s.toViewOrError(s.store.PauseSubscription(ctx, tenant, id))
	})
}

// ResumeSubscription makes a paused or disabled subscription active.
func (s *Service) ResumeSubscription(ctx context.Context, principal auth.Principal, tenant, id string) (Subscription, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return Subscription{}, err
	}
	entry := audit.Entry{Action: "subscription.resumed", Tenant: tenant, ResourceID: id}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (Subscription, error) {
		return s.toViewOrError(s.resumeAndQueueEvents(ctx, tenant, id))
	})
}

// DeleteSubscription removes a subscription and cancels its pending deliveries.
func (s *Service) DeleteSubscription(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "subscription.deleted", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.DeleteSubscription(ctx, tenant, id)
	})
}

func (s *Service) toView(stored store.SubscriptionWithState) Subscription {
	return Subscription{
		ID: stored.ID, Tenant: stored.Tenant, Settings: s.applyServerDefaults(stored.Masked()), PublicKey: stored.PublicKey(),
		SubscriptionState: stored.SubscriptionState, CreatedAt: stored.CreatedAt, UpdatedAt: stored.UpdatedAt, ETag: computeETag(stored.Subscription),
		SkipsEvents: stored.SkipsEvents,
	}
}

func (s *Service) toViewOrError(stored store.SubscriptionWithState, err error) (Subscription, error) {
	if err != nil {
		return Subscription{}, err
	}
	return s.toView(stored), nil
}
