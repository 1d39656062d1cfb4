package webhook

import "time"

// DeliveryStatus is the state of a delivery.
type DeliveryStatus string

// The states of a delivery.
const (
	Pending   DeliveryStatus = "pending"
	Delivered DeliveryStatus = "delivered"
	Dead      DeliveryStatus = "dead"
	Cancelled DeliveryStatus = "cancelled"
)

// IsOpen reports whether the delivery may still be sent, which prevents the removal of its event.
func (s DeliveryStatus) IsOpen() bool { return s == Pending || s == Dead }

// DeadReason is the reason that a delivery became a dead letter.
type DeadReason string

// The reasons for a dead letter.
const (
	AttemptsExhausted    DeadReason = "attempts_exhausted"
	SubscriptionDisabled DeadReason = "subscription_disabled"
	FilterCostExceeded   DeadReason = "filter_cost_exceeded"
	TransformFailed      DeadReason = "transform_failed"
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
	LastError      string         `json:"last_error,omitempty"`
	DeadAt         time.Time      `json:"dead_at,omitzero"`
	DeadReason     DeadReason     `json:"dead_reason,omitempty"`

	// Event and Attempts are set only when a single delivery is read, not in lists.
	Event    *Event    `json:"-"`
	Attempts []Attempt `json:"attempts,omitzero"`
}

// MaxResponseBytes is the maximum length of Attempt.Response.
const MaxResponseBytes = 1024

// Attempt is the record of one HTTP request for a delivery.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	URL        string    `json:"url"` // without credentials and query
	StatusCode int       `json:"status_code,omitzero"`
	Error      string    `json:"error,omitempty"`    // empty on success; otherwise a message for the endpoint's owner
	Response   string    `json:"response,omitempty"` // valid UTF-8
}

// Succeeded reports whether the endpoint accepted the attempt.
func (a *Attempt) Succeeded() bool { return a.Error == "" }
