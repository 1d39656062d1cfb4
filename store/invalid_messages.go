package store

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	invalidMessageCollection = "invalid-messages"
	// maxInvalidMessageBytes keeps a faulty producer from filling Redis, which would throttle every tenant.
	maxInvalidMessageBytes = 32 << 20
)

// invalidMessageRecord is the body of a document.
type invalidMessageRecord struct {
	Summary        webhook.InvalidMessage `json:"summary"`
	Body           []byte                 `json:"body"`
	IdempotencyKey string                 `json:"idempotency_key"`
}

// AddInvalidMessages stores each message whose ID is new and for which the list has capacity. It reports for each
// message whether it is now in the list. Deleting a tenant deletes its invalid messages.
func (s *Store) AddInvalidMessages(ctx context.Context, messages []webhook.InvalidMessage) ([]bool, error) {
	args := []any{newToken(), invalidMessageCollection, maxInvalidMessageBytes}
	for _, message := range messages {
		body, err := json.Marshal(invalidMessageRecord{message, message.Body, message.IdempotencyKey}, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, fmt.Errorf("encode invalid message %s: %w", message.ID, err)
		}
		args = append(args, message.ID, message.Tenant, body)
	}
	reply, err := s.run(ctx, s.registry, script.AddDocuments, args...)
	if err != nil {
		return nil, err
	}
	isStored := make([]bool, len(messages))
	for i := range isStored {
		isStored[i] = reply.Bool(i)
	}
	return isStored, nil
}

// GetInvalidMessage returns one invalid message.
func (s *Store) GetInvalidMessage(ctx context.Context, id string) (webhook.InvalidMessage, error) {
	document, err := s.GetDocument(ctx, invalidMessageCollection, id)
	if err != nil {
		return webhook.InvalidMessage{}, err
	}
	return decodeInvalidMessage(document)
}

// ListInvalidMessages lists the invalid messages, newest first.
func (s *Store) ListInvalidMessages(ctx context.Context, paging webhook.Paging) (webhook.Page[webhook.InvalidMessage], error) {
	documents, err := s.ListDocuments(ctx, invalidMessageCollection, paging)
	page := webhook.Page[webhook.InvalidMessage]{Items: make([]webhook.InvalidMessage, len(documents.Items)), Next: documents.Next}
	for i := 0; err == nil && i < len(page.Items); i++ {
		page.Items[i], err = decodeInvalidMessage(documents.Items[i])
	}
	return page, err
}

// CountInvalidMessages returns the length of the list.
func (s *Store) CountInvalidMessages(ctx context.Context) (int, error) {
	reply, err := s.run(ctx, s.registry, script.CountDocuments, invalidMessageCollection)
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}

// DeleteInvalidMessage deletes an invalid message. An import does not restore it.
func (s *Store) DeleteInvalidMessage(ctx context.Context, id string) error {
	return s.RevokeDocument(ctx, invalidMessageCollection, id)
}

func decodeInvalidMessage(document Document) (webhook.InvalidMessage, error) {
	var stored invalidMessageRecord
	if err := json.Unmarshal(document.Body, &stored); err != nil {
		return webhook.InvalidMessage{}, fmt.Errorf("decode invalid message %s: %w", document.ID, err)
	}
	stored.Summary.SourceMessage = webhook.SourceMessage{Body: stored.Body, IdempotencyKey: stored.IdempotencyKey}
	return stored.Summary, nil
}
