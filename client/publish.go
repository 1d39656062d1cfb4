package client

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// NewEvent is an event to publish.
type NewEvent struct {
	Type string `json:"type"`
	// Data is any JSON value. Endpoints receive it byte for byte.
	Data json.RawMessage `json:"data,omitzero"`

	// ID makes publishing idempotent, even across processes. If ID and IdempotencyKey are both empty, the client
	// generates an id, which deduplicates the retries of that one call.
	ID string `json:"id,omitzero"`
	// IdempotencyKey also makes publishing idempotent, but lets the server generate the id.
	IdempotencyKey string `json:"idempotency_key,omitzero"`

	Timestamp   time.Time `json:"timestamp,omitzero"`    // when the event occurred; default: now
	Tags        []string  `json:"tags,omitempty"`        // up to five searchable tags, such as "order:42"
	OrderingKey string    `json:"ordering_key,omitzero"` // ordered subscriptions receive events with the same key in order
	DeliverAt   time.Time `json:"deliver_at,omitzero"`   // delays delivery until this time
}

// Receipt confirms that an event and its deliveries are on disk.
type Receipt struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	Timestamp  time.Time `json:"timestamp"`
	Deliveries int       `json:"deliveries"`         // how many subscriptions matched
	Duplicate  bool      `json:"duplicate,omitzero"` // the caller's ID or IdempotencyKey was already used; no new deliveries were created
}

// NewID returns an event id like those that the server generates.
func NewID() string {
	id := uuid.Must(uuid.NewV7())
	return hex.EncodeToString(id[:])
}

// Publish stores an event and queues a delivery for every matching subscription.
func (t Tenant) Publish(ctx context.Context, event NewEvent) (Receipt, error) {
	body, err := event.appendJSON(nil, "")
	if err != nil {
		return Receipt{}, err
	}
	r := newPostRequest(t.buildPath("events"), body)
	r.idempotent = true
	receipt, err := call[Receipt](ctx, t.client, r)
	if err == nil && receipt.ID == "" {
		err = errNoReceipt
	}
	receipt.Duplicate = receipt.Duplicate && event.hasCallerID()
	return receipt, err
}

var errNoReceipt = errors.New("the response contains no receipt, so it is not from Recapito's API")

func (e NewEvent) hasCallerID() bool { return e.ID != "" || e.IdempotencyKey != "" }

// appendJSON appends the event's request body to dst, and generates an id if the caller set none.
// tenant is empty unless the body names it.
func (e NewEvent) appendJSON(dst []byte, tenant string) ([]byte, error) {
	if !e.hasCallerID() {
		e.ID = NewID()
	}
	data := e.Data
	e.Data = nil
	return appendWithData(dst, struct {
		Tenant string `json:"tenant,omitzero"`
		NewEvent
	}{tenant, e}, data)
}

// appendWithData appends an object with data spliced in as one more member, because encoders reformat raw values.
func appendWithData(dst []byte, fields any, data json.RawMessage) ([]byte, error) {
	object, err := json.Marshal(fields)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if data == nil {
		return append(dst, object...), nil
	}
	// This is three times as fast as json.Valid, which would take a tenth of a batch's whole time.
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil, fmt.Errorf("%w: data is not JSON: %w", ErrInvalid, json.Unmarshal(data, new(any)))
	}
	dst = append(dst, object[:len(object)-1]...)
	if len(object) > len("{}") {
		dst = append(dst, ',')
	}
	return append(append(append(dst, `"data":`...), data...), '}'), nil
}
