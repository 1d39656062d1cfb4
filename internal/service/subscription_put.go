package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// maxPutAttempts bounds the repetitions while other callers create, edit or delete the same subscription.
const maxPutAttempts = 20

var errStatusReadOnly = apperr.InvalidField("status", "is read-only; use the subscription's /pause or /resume")

// PutSubscription creates a subscription from body, as CreateSubscriptionFromJSON does, or replaces its settings.
// A replacement keeps the secret, the status and the queue, and writes nothing if the settings are unchanged.
// ifMatch is as in EditSubscriptionIfMatch. Only a created subscription is returned with its secret.
func (s *Service) PutSubscription(ctx context.Context, principal auth.Principal, tenant, id, ifMatch string, body []byte) (saved Subscription, isCreated bool, err error) {
	defaults, err := s.loadDefaultsForCreate(ctx, principal, tenant)
	if err != nil {
		return saved, false, err
	}
	request, err := webhook.ParseSubscriptionReplacement(body, tenant, id)
	if err := cmp.Or(webhook.CheckName("id", id), err); err != nil {
		return saved, false, err
	}
	for try := 1; ; try++ {
		saved, err = s.replaceSubscription(ctx, principal, tenant, id, ifMatch, request, defaults)
		isMissing := apperr.HasKind(err, apperr.NotFound)
		if isMissing && ifMatch != "" {
			return saved, false, apperr.New(apperr.PreconditionFailed, "etag_mismatch", "subscription %s does not exist; omit If-Match to create it", id)
		} else if isMissing {
			saved, err = s.createFromReplacement(ctx, principal, tenant, id, request, defaults)
		}
		if appErr, ok := errors.AsType[*apperr.Error](err); !ok || appErr.Code != "subscription_exists" && (appErr.Code != "etag_mismatch" || ifMatch != "") {
			return saved, isMissing && err == nil, err
		} else if try == maxPutAttempts {
			return saved, false, apperr.New(apperr.Conflict, "changed_meanwhile", "the subscription was modified concurrently; try again")
		}
	}
}

func (s *Service) createFromReplacement(ctx context.Context, principal auth.Principal, tenant, id string, request webhook.SubscriptionReplacement, defaults webhook.Settings) (Subscription, error) {
	if cmp.Or(request.Status, webhook.Active) != webhook.Active {
		return Subscription{}, errStatusReadOnly
	}
	settings, err := request.MergeInto(defaults)
	if err != nil {
		return Subscription{}, err
	}
	return s.createSubscription(ctx, principal, tenant, webhook.SubscriptionRequest{ID: id, Secret: request.Secret, Settings: settings}, defaults)
}

// replaceSubscription returns etag_mismatch if the subscription changes while it runs.
func (s *Service) replaceSubscription(ctx context.Context, principal auth.Principal, tenant, id, ifMatch string, request webhook.SubscriptionReplacement, defaults webhook.Settings) (Subscription, error) {
	current, err := s.store.GetSubscription(ctx, tenant, id)
	if err == nil {
		err = checkIfMatch(ifMatch, current.Subscription)
	}
	switch {
	case err != nil:
		return Subscription{}, err
	case request.Status != "" && request.Status != current.Status:
		return Subscription{}, errStatusReadOnly
	case request.Secret != "" && request.Secret != current.Secrets.Current.Text:
		return Subscription{}, apperr.InvalidField("secret", "differs from the subscription's; omit it, or first change it through /secret/rotate, which supports an overlap period")
	}
	if !principal.IsAllowed(auth.TuneSubscriptions, tenant) {
		copyAdminOnlySettings(&defaults, current.Settings)
	}
	edit := func(settings *webhook.Settings) (err error) {
		*settings, err = request.MergeInto(defaults)
		settings.DropInheritedContentType(defaults)
		return err
	}
	// An update would also reset the circuit breaker and the ETag, so a repeated request must not make one.
	candidate := &webhook.Subscription{ID: id, Tenant: tenant, Settings: current.Settings, Secrets: current.Secrets}
	if err := s.applySettingsEdit(ctx, principal, candidate, edit); err != nil {
		return Subscription{}, err
	}
	if isUnchanged, err := haveEqualJSON(current.Settings, candidate.Settings); isUnchanged || err != nil {
		return s.toViewOrError(current, err)
	}
	return s.EditSubscriptionIfMatch(ctx, principal, tenant, id, computeETag(current.Subscription), edit)
}

func haveEqualJSON(a, b any) (bool, error) {
	first, firstErr := json.Marshal(a, json.Deterministic(true))
	second, secondErr := json.Marshal(b, json.Deterministic(true))
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return false, fmt.Errorf("encode the settings: %w", err)
	}
	return slices.Equal(first, second), nil
}
