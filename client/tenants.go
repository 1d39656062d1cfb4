package client

import (
	"context"
	"iter"
	"time"
)

// TenantSummary holds a tenant's settings, counts and size.
type TenantSummary struct {
	Name string `json:"name"`
	TenantSettings
	CreatedAt     time.Time `json:"created_at"`
	UpdatedAt     time.Time `json:"updated_at"` // of its settings
	Subscriptions int       `json:"subscriptions"`
	Pending       int       `json:"pending"`
	Dead          int       `json:"dead"`
	Bytes         int64     `json:"bytes"`         // the estimated size of its events in Redis
	HistorySince  time.Time `json:"history_since"` // all events since this time are retained
}

// TenantFilter filters a list of tenants. The zero value matches all.
type TenantFilter struct {
	NameContains   string // in the name or the display name, ignoring case
	HasDeadLetters bool
}

// Tenants lists the tenants.
func (c *Client) Tenants(ctx context.Context, f TenantFilter) iter.Seq2[TenantSummary, error] {
	q := query{"q": f.NameContains}
	if f.HasDeadLetters {
		q["has"] = "dead_letters"
	}
	return list[TenantSummary](ctx, c, path{"v1", "tenants"}, q)
}

// Summary returns the tenant's settings and counts.
func (t Tenant) Summary(ctx context.Context) (TenantSummary, error) {
	return call[TenantSummary](ctx, t.client, newGetRequest(t.buildPath()))
}

// Delete removes the tenant's subscriptions, events and deliveries, and revokes its keys and portal links.
func (t Tenant) Delete(ctx context.Context) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath()))
}

// Resolution is the duration of one [Bucket].
type Resolution string

// The resolutions.
const (
	ByMinute Resolution = "minute" // the last three hours
	ByHour   Resolution = "hour"   // the last week
)

// Bucket counts the attempts of one minute or hour.
type Bucket struct {
	Start         time.Time `json:"start"`
	Delivered     int       `json:"delivered"`
	Failed        int       `json:"failed"` // failed attempts
	Dead          int       `json:"dead"`
	MeanLatencyMS float64   `json:"mean_latency_ms"`
	MaxLatencyMS  int       `json:"max_latency_ms"`
}

// Stats returns the tenant's counts over time, oldest first. A non-empty subscriptionID restricts them to that subscription.
func (t Tenant) Stats(ctx context.Context, resolution Resolution, subscriptionID string) ([]Bucket, error) {
	stats, err := call[page[Bucket]](ctx, t.client, newQueryRequest(t.buildPath("stats"), query{"resolution": string(resolution), "subscription_id": subscriptionID}))
	return stats.Items, err
}

// Stats returns the counts of all tenants over time, oldest first.
func (c *Client) Stats(ctx context.Context, resolution Resolution) ([]Bucket, error) {
	stats, err := call[page[Bucket]](ctx, c, newQueryRequest(path{"v1", "stats"}, query{"resolution": string(resolution)}))
	return stats.Items, err
}
