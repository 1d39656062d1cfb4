package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// EventTypeDefinition describes a type of event.
type EventTypeDefinition struct {
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema,omitzero"`  // a JSON Schema that published data must match
	Example     json.RawMessage `json:"example,omitzero"` // an example of the event's data
}

// EventType is an entry of the catalog, which all tenants share.
type EventType struct {
	Type string `json:"type"`
	EventTypeDefinition
	UpdatedAt time.Time `json:"updated_at"`
}

// EventTypes lists the catalog, most recently updated first.
func (c *Client) EventTypes(ctx context.Context) iter.Seq2[EventType, error] {
	return list[EventType](ctx, c, path{"v1", "event-types"}, nil)
}

// EventType returns one entry of the catalog.
func (c *Client) EventType(ctx context.Context, name string) (EventType, error) {
	return call[EventType](ctx, c, newGetRequest(path{"v1", "event-types", name}))
}

// PutEventType creates or replaces an entry of the catalog.
func (c *Client) PutEventType(ctx context.Context, name string, definition EventTypeDefinition) (EventType, error) {
	return call[EventType](ctx, c, newPutRequest(path{"v1", "event-types", name}, definition))
}

// DeleteEventType removes an entry. Events of the type can still be published, without validation.
func (c *Client) DeleteEventType(ctx context.Context, name string) error {
	return c.do(ctx, newDeleteRequest(path{"v1", "event-types", name}))
}
