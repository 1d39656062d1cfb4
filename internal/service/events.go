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

const maxFeedWait = time.Minute

// ListEvents lists a tenant's events without their data, newest first.
func (s *Service) ListEvents(ctx context.Context, principal auth.Principal, tenant string, filter webhook.EventFilter, paging webhook.Paging) (webhook.Page[webhook.Event], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewTenant, tenant), err, checkEventFilter(&filter)); err != nil {
		return webhook.Page[webhook.Event]{}, err
	}
	return s.store.ListEvents(ctx, tenant, filter, paging)
}

// GetEvent returns an event with its data, and its deliveries.
func (s *Service) GetEvent(ctx context.Context, principal auth.Principal, tenant, id string) (*webhook.Event, []webhook.Delivery, error) {
	if err := authorizeResource(principal, auth.ViewTenant, tenant, "event", id); err != nil {
		return nil, nil, err
	}
	event, deliveries, err := s.store.GetEvent(ctx, tenant, id)
	maskDeliveries(principal, deliveries)
	return event, deliveries, err
}

// EraseEvent erases an event's data, tags, ordering key and responses, and cancels its pending deliveries.
func (s *Service) EraseEvent(ctx context.Context, principal auth.Principal, tenant, id string) error {
	if err := authorizeResource(principal, auth.EraseEvents, tenant, "event", id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "event.erased", Tenant: tenant, ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return s.store.EraseEvent(ctx, tenant, id)
	})
}

// ReadFeed returns the events after paging's cursor, oldest first and with their data. If there are none, it long-polls for up to wait.
func (s *Service) ReadFeed(ctx context.Context, principal auth.Principal, tenant string, paging webhook.Paging, wait time.Duration) (empty webhook.Page[webhook.Event], err error) {
	paging, err = normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewTenant, tenant), err); err != nil {
		return empty, err
	}
	if wait < 0 || wait > maxFeedWait {
		return empty, apperr.InvalidField("wait", "must be from 0s to 60s")
	}
	page, err := s.store.ReadFeed(ctx, tenant, paging.Cursor, paging.Limit, wait)
	if err != nil {
		return empty, err
	}
	// A key may have been revoked during the wait.
	if err := s.authenticator.Reauthenticate(ctx, principal); err != nil {
		return empty, err
	}
	return page, nil
}
