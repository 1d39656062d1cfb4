package client

import (
	"context"
	"iter"
	"time"
)

// BroadcastStatus is the state of a [Broadcast].
type BroadcastStatus string

// The statuses of a broadcast.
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

	TotalTenants       int      `json:"total_tenants"` // an estimate until all are scanned
	ScannedTenants     int      `json:"scanned_tenants"`
	PublishedTenants   int      `json:"published_tenants"`
	ConflictingTenants int      `json:"conflicting_tenants"` // they have another event with this id
	Deliveries         int      `json:"deliveries"`
	RetryingTenants    []string `json:"retrying_tenants"` // they could not store the event yet
	LastError          string   `json:"last_error,omitzero"`

	Duplicate bool `json:"duplicate,omitzero"` // only from CreateBroadcast: the caller's ID or IdempotencyKey was already used
}

// CreateBroadcast stores a broadcast of event, which the server then runs. [Client.Broadcast] returns its progress.
func (c *Client) CreateBroadcast(ctx context.Context, event NewEvent) (Broadcast, error) {
	body, err := event.appendJSON(nil, "")
	if err != nil {
		return Broadcast{}, err
	}
	r := newPostRequest(path{"v1", "broadcasts"}, body)
	r.idempotent = true
	broadcast, err := call[Broadcast](ctx, c, r)
	if err == nil && broadcast.ID == "" {
		err = errNoReceipt
	}
	broadcast.Duplicate = broadcast.Duplicate && event.hasCallerID()
	return broadcast, err
}

// Broadcast returns a broadcast with its progress.
func (c *Client) Broadcast(ctx context.Context, id string) (Broadcast, error) {
	return call[Broadcast](ctx, c, newGetRequest(path{"v1", "broadcasts", id}))
}

// Broadcasts lists broadcasts, last updated first.
func (c *Client) Broadcasts(ctx context.Context) iter.Seq2[Broadcast, error] {
	return list[Broadcast](ctx, c, path{"v1", "broadcasts"}, nil)
}

// CancelBroadcast stops a running broadcast. The events that it has published are still delivered.
func (c *Client) CancelBroadcast(ctx context.Context, id string) (Broadcast, error) {
	r := newPostRequest(path{"v1", "broadcasts", id, "cancel"}, nil)
	r.idempotent = true
	return call[Broadcast](ctx, c, r)
}
