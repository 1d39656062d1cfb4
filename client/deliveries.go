package client

import (
	"context"
	"iter"
	"strconv"
	"time"
)

// Delivery is one event for one subscription.
type Delivery struct {
	ID             string         `json:"id"`
	Tenant         string         `json:"tenant"`
	EventID        string         `json:"event_id"`
	EventType      string         `json:"event_type"`
	SubscriptionID string         `json:"subscription_id"`
	Status         DeliveryStatus `json:"status"`
	AttemptCount   int            `json:"attempt_count"`
	CreatedAt      time.Time      `json:"created_at"`
	NextAttemptAt  time.Time      `json:"next_attempt_at,omitzero"`
	LastError      string         `json:"last_error,omitzero"`
	DeadAt         time.Time      `json:"dead_at,omitzero"`
	DeadReason     DeadReason     `json:"dead_reason,omitzero"`

	// Only [Tenant.Delivery] and [Tenant.DeadLetter] set these fields; lists omit them.
	Event    *Event    `json:"event,omitzero"`
	Attempts []Attempt `json:"attempts,omitzero"`
}

// DeliveryStatus is the state of a delivery.
type DeliveryStatus string

// The statuses of a delivery.
const (
	Pending   DeliveryStatus = "pending"
	Delivered DeliveryStatus = "delivered"
	Dead      DeliveryStatus = "dead"
	Cancelled DeliveryStatus = "cancelled"
)

// Attempt is one request to an endpoint.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int       `json:"duration_ms"`
	URL        string    `json:"url"`                  // without credentials and query
	StatusCode int       `json:"status_code,omitzero"` // zero if there was no response
	Error      string    `json:"error,omitzero"`       // empty on success
	Response   string    `json:"response,omitzero"`    // the first 1 KiB
}

// DeliveryFilter filters a list of deliveries. The zero value matches all.
type DeliveryFilter struct {
	SubscriptionID, EventID, Tag string
	Status                       DeliveryStatus
	Text                         string    // as in [EventFilter]
	EventType                    string    // a type, or a pattern such as order.*
	Since, Until                 time.Time // bounds on [Delivery.CreatedAt]
	StatusCode                   int       // of any attempt
	HasFailedAttempts            *bool     // nil for either
}

// Deliveries lists deliveries, newest first.
func (t Tenant) Deliveries(ctx context.Context, f DeliveryFilter) iter.Seq2[Delivery, error] {
	q := query{
		"subscription_id": f.SubscriptionID, "event_id": f.EventID, "tag": f.Tag, "status": string(f.Status),
		"q": f.Text, "event_type": f.EventType, "since": formatTime(f.Since), "until": formatTime(f.Until),
	}
	if f.StatusCode != 0 {
		q["status_code"] = strconv.Itoa(f.StatusCode)
	}
	if f.HasFailedAttempts != nil {
		q["has_failed_attempts"] = strconv.FormatBool(*f.HasFailedAttempts)
	}
	return list[Delivery](ctx, t.client, t.buildPath("deliveries"), q)
}

// Delivery returns a delivery with its event and its attempts.
func (t Tenant) Delivery(ctx context.Context, id string) (Delivery, error) {
	return call[Delivery](ctx, t.client, newGetRequest(t.buildPath("deliveries", id)))
}

// Resend queues a delivery again, with the same event id and body.
func (t Tenant) Resend(ctx context.Context, id string) error {
	return t.client.do(ctx, newPostRequest(t.buildPath("deliveries", id, "resend"), nil))
}
