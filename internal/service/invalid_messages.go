package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

const invalidMessageResource = "invalid message"

// ListInvalidMessages lists the rows and messages that sources could not publish, newest first.
func (s *Service) ListInvalidMessages(ctx context.Context, principal auth.Principal, paging webhook.Paging) (webhook.Page[webhook.InvalidMessage], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewAllTenants, ""), err); err != nil {
		return webhook.Page[webhook.InvalidMessage]{}, err
	}
	return s.store.ListInvalidMessages(ctx, paging)
}

// GetInvalidMessage returns one invalid message.
func (s *Service) GetInvalidMessage(ctx context.Context, principal auth.Principal, id string) (webhook.InvalidMessage, error) {
	if err := authorizeResource(principal, auth.ViewAllTenants, "", invalidMessageResource, id); err != nil {
		return webhook.InvalidMessage{}, err
	}
	message, err := s.store.GetInvalidMessage(ctx, id)
	return message, renameNotFound(err, invalidMessageResource, id)
}

// RetryInvalidMessage publishes an invalid message, and removes it from the list. If it is still invalid, it stays
// in the list and the error says why.
func (s *Service) RetryInvalidMessage(ctx context.Context, principal auth.Principal, id string) (webhook.Receipt, error) {
	if err := principal.Authorize(auth.RecoverAllTenants, ""); err != nil {
		return webhook.Receipt{}, err
	}
	message, err := s.GetInvalidMessage(ctx, principal, id)
	if err != nil {
		return webhook.Receipt{}, err
	}
	entry := audit.Entry{Action: "invalid_message.retried", Tenant: message.Tenant, ResourceID: id}
	return runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, _ *audit.Entry) (webhook.Receipt, error) {
		return s.publishInvalidMessage(ctx, principal, message)
	})
}

func (s *Service) publishInvalidMessage(ctx context.Context, principal auth.Principal, message webhook.InvalidMessage) (webhook.Receipt, error) {
	results, err := s.PublishAcrossTenants(ctx, principal, []webhook.TenantEvent{parseMessage(message.SourceMessage)})
	if err != nil {
		return webhook.Receipt{}, err
	}
	if results[0].Err != nil {
		return webhook.Receipt{}, results[0].Err
	}
	// A concurrent retry, which published the same idempotency key, may have deleted it.
	if err := s.store.DeleteInvalidMessage(ctx, message.ID); err != nil && !apperr.HasKind(err, apperr.NotFound) {
		return webhook.Receipt{}, err
	}
	return results[0].Receipt, nil
}

// DiscardInvalidMessage deletes an invalid message without publishing it.
func (s *Service) DiscardInvalidMessage(ctx context.Context, principal auth.Principal, id string) error {
	if err := authorizeResource(principal, auth.RecoverAllTenants, "", invalidMessageResource, id); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "invalid_message.discarded", ResourceID: id}, func(ctx context.Context, _ *audit.Entry) error {
		return renameNotFound(s.store.DeleteInvalidMessage(ctx, id), invalidMessageResource, id)
	})
}
