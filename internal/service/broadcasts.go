package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// CreateBroadcast stores a broadcast, which publishes event in every tenant that has a matching subscription.
// It returns before the first tenant has the event.
func (s *Service) CreateBroadcast(ctx context.Context, principal auth.Principal, event webhook.PublishRequest) (webhook.Broadcast, error) {
	if err := principal.Authorize(auth.PublishAllTenants, ""); err != nil {
		return webhook.Broadcast{}, err
	}
	schemas, err := s.loadCatalog(ctx, 1, func(int) string { return event.Type })
	if err != nil {
		return webhook.Broadcast{}, err
	}
	acceptedAt := nowUTC()
	if err := s.checkEvent(&event, acceptedAt, schemas); err != nil {
		return webhook.Broadcast{}, err
	}
	if event.ID == "" && event.IdempotencyKey != "" {
		hash := sha256.Sum256([]byte(event.IdempotencyKey))
		event.ID = hex.EncodeToString(hash[:16])
	}
	publication := s.buildPublications(ctx, []webhook.PublishRequest{event}, acceptedAt)[0]
	publication.AcceptedAt = acceptedAt
	entry := audit.Entry{Action: "broadcast.created", ResourceID: publication.ID, Details: audit.Details{"type": publication.Type}}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (webhook.Broadcast, error) {
		broadcast, err := s.store.CreateBroadcast(ctx, publication.Event)
		if broadcast.Duplicate {
			entry.Omit()
		}
		return broadcast, err
	})
}

// GetBroadcast returns a broadcast with its progress.
func (s *Service) GetBroadcast(ctx context.Context, principal auth.Principal, id string) (webhook.Broadcast, error) {
	if err := authorizeResource(principal, auth.ViewBroadcasts, "", "broadcast", id); err != nil {
		return webhook.Broadcast{}, err
	}
	broadcast, err := s.store.GetBroadcast(ctx, id)
	return broadcast, renameNotFound(err, "broadcast", id)
}

// ListBroadcasts lists broadcasts, last updated first.
func (s *Service) ListBroadcasts(ctx context.Context, principal auth.Principal, paging webhook.Paging) (webhook.Page[webhook.Broadcast], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewBroadcasts, ""), err); err != nil {
		return webhook.Page[webhook.Broadcast]{}, err
	}
	return s.store.ListBroadcasts(ctx, paging)
}

// CancelBroadcast stops a running broadcast. The events that it has published are still delivered.
func (s *Service) CancelBroadcast(ctx context.Context, principal auth.Principal, id string) (webhook.Broadcast, error) {
	if err := authorizeResource(principal, auth.PublishAllTenants, "", "broadcast", id); err != nil {
		return webhook.Broadcast{}, err
	}
	entry := audit.Entry{Action: "broadcast.cancelled", ResourceID: id}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (webhook.Broadcast, error) {
		broadcast, err := s.store.CancelBroadcast(ctx, id)
		return broadcast, renameNotFound(err, "broadcast", id)
	})
}
