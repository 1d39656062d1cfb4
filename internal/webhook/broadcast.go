package webhook

import "time"

// BroadcastStatus is the state of a Broadcast.
type BroadcastStatus string

// The statuses. Only a running broadcast changes.
const (
	BroadcastRunning   BroadcastStatus = "running"
	BroadcastCompleted BroadcastStatus = "completed"
	BroadcastCancelled BroadcastStatus = "cancelled"
)

// Broadcast is the publishing of one event in every tenant that has a matching subscription.
type Broadcast struct {
	ID         string          `json:"id"` // also the id of the event in each tenant
	Type       string          `json:"type"`
	Status     BroadcastStatus `json:"status"`
	CreatedAt  time.Time       `json:"created_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	// TotalTenants is the number of tenants at CreatedAt, or ScannedTenants once all are scanned.
	TotalTenants int `json:"total_tenants"`
	BroadcastProgress
	// Duplicate is set only in the response to a repeated request.
	Duplicate bool `json:"duplicate,omitzero"`
}

// BroadcastProgress counts the work that a Broadcast has done.
type BroadcastProgress struct {
	ScannedTenants   int `json:"scanned_tenants"`
	PublishedTenants int `json:"published_tenants"`
	// ConflictingTenants already have another event with the broadcast's id.
	ConflictingTenants int `json:"conflicting_tenants"`
	Deliveries         int `json:"deliveries"`
	// RetryingTenants could not store the event yet, most recently because of LastError.
	RetryingTenants []string `json:"retrying_tenants"`
	LastError       string   `json:"last_error,omitzero"`
}
