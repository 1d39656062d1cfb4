package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

// Each notice has an id, so one that two nodes publish is stored once.
func (s *Store) relayNotices(ctx context.Context, outbox redisconn.Reply) error {
	for i := range outbox {
		var notice struct {
			ID   string         `json:"id"`
			Type string         `json:"type"`
			At   int64          `json:"at"`
			Data map[string]any `json:"data"`
		}
		if err := json.Unmarshal([]byte(outbox.Text(i)), &notice, jsontext.AllowInvalidUTF8(true)); err != nil {
			return fmt.Errorf("decode a notice: %w", err)
		}
		if err := s.PublishNotice(ctx, notice.ID, notice.Type, record.FromMillis(notice.At), notice.Data); err != nil {
			return err
		}
	}
	return nil
}

// PublishNotice publishes a notice in the system tenant, unless one with that id exists.
func (s *Store) PublishNotice(ctx context.Context, id, eventType string, at time.Time, data map[string]any) error {
	encoded, err := json.Marshal(data, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode a notice: %w", err)
	}
	event := webhook.Event{ID: id, Type: eventType, Timestamp: webhook.FormatTimestamp(at), Data: encoded}
	_, err = s.Publish(ctx, webhook.SystemTenant, []*webhook.Publication{{Event: event, HasCallerID: true}})
	if errors.Is(err, errIDConflict) {
		return nil
	}
	return err
}
