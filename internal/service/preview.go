package service

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// PreviewRequest returns the request that a subscription would send for an event, and sends and stores nothing.
// The result has a valid signature for data that the caller chooses, so it needs the permission to read the secret.
func (s *Service) PreviewRequest(ctx context.Context, principal auth.Principal, tenant, id string, request webhook.PreviewRequest) (webhook.Preview, error) {
	if err := authorizeResource(principal, auth.ManageSubscriptions, tenant, "subscription", id); err != nil {
		return webhook.Preview{}, err
	}
	stored, err := s.store.GetSubscription(ctx, tenant, id)
	if err != nil {
		return webhook.Preview{}, err
	}
	subscription := stored.Subscription
	if request.Edit != nil {
		subscription = new(*subscription)
		subscription.Prepare()
		if err := request.Edit(&subscription.Settings); err != nil {
			return webhook.Preview{}, err
		}
		if err := subscription.Validate(); err != nil {
			return webhook.Preview{}, err
		}
	}
	event, err := s.loadPreviewEvent(ctx, principal, tenant, request)
	if err != nil {
		return webhook.Preview{}, err
	}
	preview, err := subscription.NewPreview(ctx, event, time.Now())
	if failure, ok := errors.AsType[*webhook.TransformError](err); ok {
		appErr := apperr.New(apperr.Invalid, string(webhook.TransformFailed), "%v", failure)
		if appErr.Field = "body.encoding"; subscription.Transform != nil {
			appErr.Field = "transform.expression"
		}
		return webhook.Preview{}, appErr
	}
	return preview, err
}

func (s *Service) loadPreviewEvent(ctx context.Context, principal auth.Principal, tenant string, request webhook.PreviewRequest) (*webhook.Event, error) {
	if request.EventID == "" {
		event, err := s.newTestEvent(ctx, TestEvent{Type: request.Type, Data: request.Data})
		if err := cmp.Or(err, checkTags(request.Tags)); err != nil {
			return nil, err
		}
		event.Tags = removeDuplicates(request.Tags)
		return event, nil
	}
	if request.Type != "" || request.Data.Bytes() != nil || request.Tags != nil {
		return nil, apperr.InvalidField("event_id", "cannot be combined with type, data or tags; expected either a stored event or a sample")
	}
	event, _, err := s.GetEvent(ctx, principal, tenant, request.EventID)
	if err == nil && event.Erased {
		return nil, apperr.InvalidField("event_id", "is %q, whose data was erased; expected an event that has data", request.EventID)
	}
	return event, err
}
