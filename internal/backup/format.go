// Package backup reads and writes export files, which are JSON Lines.
package backup

import (
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// FormatVersion is the version of the file format. A newer one is rejected.
const FormatVersion = 2

// Record is one line of an export, with exactly one field set. A tenant's subscriptions precede its events,
// and events are in delivery order. Tombstones come last.
type Record struct {
	Document     *Document          `json:"document,omitzero"`
	Tenant       *Tenant            `json:"tenant,omitzero"`
	Subscription *Subscription      `json:"subscription,omitzero"`
	Event        *Event             `json:"event,omitzero"`
	Idempotency  *IdempotencyRecord `json:"idempotency_record,omitzero"`
	Usage        *Usage             `json:"usage,omitzero"`
	Tombstone    *Tombstone         `json:"tombstone,omitzero"`
}

// line is the header (first), a record, or the trailer (last).
type line struct {
	Header *header `json:"recapito_export,omitzero"`
	Record
	End *trailer `json:"end,omitzero"`
}

type header struct {
	Format    int       `json:"format"`
	CreatedAt time.Time `json:"created_at"`
	History   bool      `json:"history"`
}

type trailer struct {
	Lines int `json:"lines"` // before this one
}

// Document is a record outside the partitions, such as an API key or an event type.
type Document struct {
	Collection string    `json:"collection"`
	ID         string    `json:"id"`
	Owner      string    `json:"owner,omitempty"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	Body       string    `json:"body"`
}

// Tenant is the settings of a tenant. A tenant whose settings were never saved has none.
type Tenant struct {
	Name string `json:"name"`
	webhook.TenantSettings
	UpdatedAt time.Time `json:"updated_at"`
}

// Subscription is a subscription's state, with its settings and secrets still encrypted.
type Subscription struct {
	Tenant         string                     `json:"tenant"`
	ID             string                     `json:"id"`
	UID            string                     `json:"uid"`
	Status         webhook.SubscriptionStatus `json:"status"`
	DisabledReason webhook.DisabledReason     `json:"disabled_reason,omitempty"`
	DisabledAt     time.Time                  `json:"disabled_at,omitzero"`
	Encrypted      []byte                     `json:"encrypted"`
}

// Tombstone marks a deleted tenant or subscription, or an erased event, by hashes of its name.
type Tombstone struct {
	Fingerprint string    `json:"fingerprint"`
	TenantHash  string    `json:"tenant_hash"`
	DeletedAt   time.Time `json:"deleted_at"`
}

// Event is an event and its deliveries.
type Event struct {
	Tenant string `json:"tenant"`
	webhook.Event
	HasCallerID    bool   `json:"caller_chose_id,omitzero"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Text is the data as a string, which preserves its bytes, including line breaks.
	Text       string     `json:"data,omitempty"`
	Deliveries []Delivery `json:"deliveries"`
}

// IdempotencyRecord is the original response for an id or idempotency key whose event is not in the export.
type IdempotencyRecord struct {
	Tenant      string    `json:"tenant"`
	Fingerprint string    `json:"fingerprint"`  // of the id or key, in hex
	ContentHash string    `json:"content_hash"` // of the event's type and data, in hex
	AcceptedAt  time.Time `json:"accepted_at"`
	EventID     string    `json:"event_id,omitempty"` // only for an idempotency key
	Timestamp   string    `json:"timestamp"`
	Deliveries  int       `json:"deliveries"`
}

// Delivery is one delivery of an Event.
type Delivery struct {
	SubscriptionID string                 `json:"subscription_id"`
	Status         webhook.DeliveryStatus `json:"status"`
	DeadReason     webhook.DeadReason     `json:"dead_reason,omitempty"`
	At             time.Time              `json:"at,omitzero"` // when it is due, or when it became a dead letter
	AttemptCount   int                    `json:"attempt_count"`
	Failures       int                    `json:"failures"`
	LastError      string                 `json:"last_error,omitempty"`
	Attempts       []webhook.Attempt      `json:"attempts,omitempty"`
}
