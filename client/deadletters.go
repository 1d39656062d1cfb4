package client

import (
	"context"
	"iter"
	"time"
)

// DeadReason is the reason why a delivery was dead-lettered.
type DeadReason string

// The values of [DeadReason].
const (
	AttemptsExhausted    DeadReason = "attempts_exhausted"
	SubscriptionDisabled DeadReason = "subscription_disabled"
	FilterCostExceeded   DeadReason = "filter_cost_exceeded"
	TransformFailed      DeadReason = "transform_failed"
)

// DeadLetterFilter matches the dead letters that meet all its conditions. The zero value matches all.
type DeadLetterFilter struct {
	SubscriptionID string     `json:"subscription_id,omitzero"`
	EventType      string     `json:"event_type,omitzero"`
	Reason         DeadReason `json:"dead_reason,omitzero"`
	Since          time.Time  `json:"since,omitzero"` // Since and Until bound [Delivery.DeadAt]
	Until          time.Time  `json:"until,omitzero"`
}

func (f DeadLetterFilter) buildQuery() query {
	return query{
		"subscription_id": f.SubscriptionID, "event_type": f.EventType, "dead_reason": string(f.Reason),
		"since": formatTime(f.Since), "until": formatTime(f.Until),
	}
}

func (f DeadLetterFilter) buildBody(step bulkStep) any {
	f.Until = step.limitUntil(f.Until)
	return struct {
		DeadLetterFilter
		bulkStep
	}{f, step}
}

// DeadLetters lists the tenant's dead letters, most recently dead-lettered first.
func (t Tenant) DeadLetters(ctx context.Context, f DeadLetterFilter) iter.Seq2[Delivery, error] {
	return list[Delivery](ctx, t.client, t.buildPath("dead-letters"), f.buildQuery())
}

// DeadLetters lists the dead letters of all tenants, most recently dead-lettered first.
func (c *Client) DeadLetters(ctx context.Context, f DeadLetterFilter) iter.Seq2[Delivery, error] {
	return list[Delivery](ctx, c, path{"v1", "dead-letters"}, f.buildQuery())
}

// DeadLetter returns a dead letter with its event and its attempts.
func (t Tenant) DeadLetter(ctx context.Context, id string) (Delivery, error) {
	return call[Delivery](ctx, t.client, newGetRequest(t.buildPath("dead-letters", id)))
}

// Redrive requeues a dead letter and resets its retry budget.
func (t Tenant) Redrive(ctx context.Context, id string) error {
	return t.client.do(ctx, newPostRequest(t.buildPath("dead-letters", id, "redrive"), nil))
}

// Discard removes a dead letter from the dead-letter queue without sending it.
func (t Tenant) Discard(ctx context.Context, id string) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath("dead-letters", id)))
}

// RedriveAll redrives, once each, the tenant's dead letters that match f.
func (t Tenant) RedriveAll(ctx context.Context, f DeadLetterFilter, bulk Bulk) (Tally, error) {
	return t.client.runBulk(ctx, t.buildPath("dead-letters", "redrive"), bulk, f.buildBody)
}

// RedriveAll redrives, once each, the dead letters of all tenants that match f.
func (c *Client) RedriveAll(ctx context.Context, f DeadLetterFilter, bulk Bulk) (Tally, error) {
	return c.runBulk(ctx, path{"v1", "dead-letters", "redrive"}, bulk, f.buildBody)
}

// DiscardAll purges the tenant's dead letters that match f.
func (t Tenant) DiscardAll(ctx context.Context, f DeadLetterFilter, bulk Bulk) (Tally, error) {
	return t.client.runBulk(ctx, t.buildPath("dead-letters", "purge"), bulk, f.buildBody)
}
