package webhook

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Event is a published event.
type Event struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// Timestamp is RFC 3339 text, so that it is byte-identical in every attempt and API response.
	Timestamp   string    `json:"timestamp"`
	Tags        []string  `json:"tags,omitempty"`
	OrderingKey string    `json:"ordering_key,omitempty"`
	DeliverAt   time.Time `json:"deliver_at,omitzero"`
	AcceptedAt  time.Time `json:"accepted_at"`
	Erased      bool      `json:"erased,omitzero"`

	// Tenant and DeliveryCount are set only in lists.
	Tenant        string `json:"tenant,omitempty"`
	DeliveryCount *int   `json:"delivery_count,omitzero"`

	// Data holds the published bytes. It is nil in lists and after erasure.
	// JSON encoders reformat raw values, so callers append it to the encoded output themselves.
	Data jsontext.Value `json:"-"`
	// TraceParent is the W3C trace context of the publish, if tracing is on.
	TraceParent string `json:"-"`

	isEncoded bool // Data is a finished request body; see Subscription.PrepareEvent
}

// IsUnmatched reports whether a listed event has no delivery.
func (e *Event) IsUnmatched() bool { return e.DeliveryCount != nil && *e.DeliveryCount == 0 }

// Publication is an event to be stored, with its idempotency options.
type Publication struct {
	Event
	// HasCallerID makes the event's id an idempotency key whose record is retained after the event is trimmed.
	HasCallerID        bool
	IdempotencyKey     string
	RequiresTenant     bool // as in PublishRequest
	IgnoresPublishRate bool // as in PublishRequest
}

// Receipt is the result of a publish. For a duplicate it has the values of the original publish.
type Receipt struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	Timestamp  string `json:"timestamp"`
	Deliveries int    `json:"deliveries"`
	Duplicate  bool   `json:"duplicate,omitzero"`
}

// FormatTimestamp formats t in UTC with milliseconds, and with more digits only if t has them.
func FormatTimestamp(t time.Time) string {
	if t.Nanosecond()%int(time.Millisecond) != 0 {
		return t.UTC().Format(time.RFC3339Nano)
	}
	// Only the RFC 3339 layouts have a fast path, and they drop trailing zeros. Adding 1 ns preserves the zeros.
	text := t.UTC().Add(time.Nanosecond).Format(time.RFC3339Nano)
	return text[:len(text)-len("000001Z")] + "Z"
}
