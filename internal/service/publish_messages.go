package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// invalidNoticeInterval is the minimum time between two source.invalid_message notices of one source.
const invalidNoticeInterval = 5 * time.Minute

var errInvalidListFull = errors.New("the list of invalid messages is full; retry or discard some with `recapito invalid-messages`")

// PublishMessages publishes a batch from the source named sourceName, as PublishAcrossTenants does.
// It adds the invalid messages to the list of invalid messages, and announces them with a notice.
func (s *Service) PublishMessages(ctx context.Context, principal auth.Principal, sourceName string, messages []webhook.SourceMessage) ([]webhook.MessageResult, error) {
	events := make([]webhook.TenantEvent, len(messages))
	for i, message := range messages {
		events[i] = parseMessage(message)
	}
	published, err := s.PublishAcrossTenants(ctx, principal, events)
	if err != nil {
		return nil, err
	}
	results := make([]webhook.MessageResult, len(messages))
	var invalidMessages []webhook.InvalidMessage
	var invalidIndexes []int
	for i := range published {
		results[i].PublishResult = published[i]
		if cause, ok := findPermanentError(published[i].Err); ok {
			invalidMessages = append(invalidMessages, newInvalidMessage(sourceName, messages[i], events[i].Tenant, cause))
			invalidIndexes = append(invalidIndexes, i)
		}
	}
	if len(invalidMessages) == 0 {
		return results, nil
	}
	isStored, err := s.retainInvalidMessages(ctx, invalidMessages)
	for i, index := range invalidIndexes {
		results[index].IsInvalid, results[index].RetainErr = true, err
		if err == nil && !isStored[i] {
			results[index].RetainErr = errInvalidListFull
		}
	}
	return results, nil
}

func parseMessage(message webhook.SourceMessage) webhook.TenantEvent {
	event := webhook.ParseTenantEvent(message.Body)
	event.IgnoresPublishRate = message.IgnoresPublishRate
	if event.ID == "" && event.IdempotencyKey == "" {
		event.IdempotencyKey = message.IdempotencyKey
	}
	return event
}

// findPermanentError returns err if it is caused by the event, and not by the state of the service.
func findPermanentError(err error) (*apperr.Error, bool) {
	cause, ok := errors.AsType[*apperr.Error](err)
	return cause, ok && slices.Contains([]apperr.Kind{apperr.Malformed, apperr.Invalid, apperr.TooLarge, apperr.Conflict}, cause.Kind)
}

func newInvalidMessage(sourceName string, message webhook.SourceMessage, tenant string, cause *apperr.Error) webhook.InvalidMessage {
	if webhook.CheckTenantName("tenant", tenant) != nil || webhook.IsReservedTenant(tenant) {
		tenant = ""
	}
	// The key makes a repeated retry safe. The id is derived from it, so a redelivered message is listed once.
	message.IdempotencyKey = cmp.Or(message.IdempotencyKey, webhook.NewID())
	return webhook.InvalidMessage{
		ID: deriveID(message.IdempotencyKey, message.Body), Source: sourceName, Tenant: tenant, Size: len(message.Body), RejectedAt: nowUTC(),
		Error: webhook.MessageError{Code: cause.Code, Field: cause.Field, Detail: cause.Detail}, SourceMessage: message,
	}
}

// deriveID returns 32 hex digits that depend only on the arguments.
func deriveID(scope string, content []byte) string {
	digest := sha256.Sum256(append([]byte(scope+"\x00"), content...))
	return hex.EncodeToString(digest[:16])
}

// retainInvalidMessages reports for each message whether it is in the list. The notice comes first, so that no
// failure leaves a listed message unannounced. It omits the error's detail, which can quote the payload.
func (s *Service) retainInvalidMessages(ctx context.Context, messages []webhook.InvalidMessage) ([]bool, error) {
	first := messages[0]
	period := first.RejectedAt.Truncate(invalidNoticeInterval)
	err := s.store.PublishNotice(ctx, deriveID(first.Source, fmt.Append(nil, period.Unix())), "source.invalid_message", first.RejectedAt,
		map[string]any{"source": first.Source, "message_id": first.ID, "code": first.Error.Code})
	if err != nil {
		return nil, err
	}
	return s.store.AddInvalidMessages(ctx, messages)
}
