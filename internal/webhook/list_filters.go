package webhook

import "time"

// ReplayRequest selects the events to replay. Since is inclusive and Until exclusive; both apply to Event.AcceptedAt.
type ReplayRequest struct {
	Since, Until time.Time
	OnlyMissing  bool // skip events that were delivered to the subscription
	DryRun       bool
	Cursor       string
	// OperationID, if set, makes batches idempotent: requests with the same id replay each event at most once.
	OperationID string
}

// SendNowRequest selects a subscription's retrying deliveries. Until is exclusive, and applies to Delivery.CreatedAt.
type SendNowRequest struct {
	Until  time.Time
	DryRun bool
	Cursor string
}

// DeadLetterFilter selects dead letters. Since is inclusive and Until exclusive; both apply to Delivery.DeadAt.
type DeadLetterFilter struct {
	Tenant         string // "" for all
	SubscriptionID string
	EventType      string
	Reason         DeadReason
	Since, Until   time.Time
	IDs            []string // if not nil, restricts a bulk redrive or purge to these deliveries
	HideReserved   bool
}

// DeliveryFilter selects deliveries. Since is inclusive and Until exclusive; both apply to Delivery.CreatedAt.
type DeliveryFilter struct {
	SubscriptionID, EventID, Tag string
	Status                       DeliveryStatus
	Text                         string // as in EventFilter
	EventType                    string // a type or a pattern
	Since, Until                 time.Time
	StatusCode                   int   // of any attempt
	HasFailedAttempts            *bool // nil for either
}

// EventFilter selects events. Since is inclusive and Until exclusive; both apply to Event.AcceptedAt.
type EventFilter struct {
	ID, Tag      string
	Type         string // a type or a pattern
	Text         string // part of the data, the id or a tag, ignoring case
	Since, Until time.Time
}

// TenantFilter selects tenants.
type TenantFilter struct {
	NameContains   string // ignoring case
	HasDeadLetters bool
	HideReserved   bool
	OldestFirst    bool // ignored if NameContains is set
}
