package client

import (
	"context"
	"net/http"
	"time"
)

// Status describes the whole service.
type Status struct {
	Version           string         `json:"version"` // of the node that responded
	Tenants           int            `json:"tenants"`
	Pending           int            `json:"pending"`
	InFlight          int            `json:"in_flight"`
	Dead              int            `json:"dead"`
	SubscriptionsDown int            `json:"subscriptions_down"`
	OldestDueAge      Duration       `json:"oldest_due_age"`         // how long the oldest due delivery has been due
	HistorySince      time.Time      `json:"history_since,omitzero"` // zero if no event was ever trimmed
	EarlyTrim         EarlyTrim      `json:"early_trim,omitzero"`    // zero unless history is shorter than --retention
	Memory            []Memory       `json:"memory"`                 // one for each Redis primary
	Pressure          string         `json:"pressure"`               // "none", "throttling" or "refusing"
	Durability        Durability     `json:"durability"`
	Disk              DiskSpace      `json:"disk,omitzero"`    // zero for an external Redis
	Archive           ArchiveStatus  `json:"archive,omitzero"` // zero without an archive
	Problems          []Problem      `json:"problems,omitempty"`
	Troubled          []Subscription `json:"troubled"` // up to 50 that are down, disabled or failing, or have dead letters, worst first
	TroubledCount     int            `json:"troubled_count"`

	// Sources has an element for each source and state, so a source that only some nodes can read appears twice.
	Sources         []SourceStatus `json:"sources,omitempty"`
	InvalidMessages int            `json:"invalid_messages"`

	// MissingShards is set only by [Client.PartialStatus]. The counts, Memory and Troubled exclude these shards.
	MissingShards []MissingShard `json:"missing_shards,omitempty"`
}

// EarlyTrim is the latest time that history was trimmed before --retention.
type EarlyTrim struct {
	At    time.Time `json:"at"`
	Cause string    `json:"cause"` // the budget that was full: "memory" or "disk"
}

// MissingShard is a primary of a Redis Cluster that could not be read.
type MissingShard struct {
	Address string `json:"address"`
	Cause   string `json:"cause"`
}

// Memory is one Redis primary's use of its budget, in bytes.
type Memory struct {
	Used   int64 `json:"used"`
	Budget int64 `json:"budget"`
}

// DiskSpace is the free space on the private Redis' disk, and the free space that publishing requires, in bytes.
type DiskSpace struct {
	Free     int64 `json:"free"`
	Required int64 `json:"required"`
}

// ArchiveStatus describes the SQL database that holds history, dead letters and long backlogs.
type ArchiveStatus struct {
	Used   int64  `json:"used"`            // in bytes
	Budget int64  `json:"budget,omitzero"` // in bytes; 0 means no limit
	Error  string `json:"error,omitempty"` // why it cannot be read or written
}

// Problem is an error, other than memory pressure, with which the node currently rejects publishes.
type Problem struct {
	Code   string `json:"code"` // "store_not_durable" or "disk_full"
	Detail string `json:"detail"`
}

// Durability holds the settings that determine which failures an accepted event survives.
type Durability struct {
	Mode         string `json:"mode"`  // "standalone", "sentinel" or "cluster"
	Fsync        string `json:"fsync"` // Redis' appendfsync, "off", "unchecked" or "assumed"
	Eviction     string `json:"eviction"`
	WaitReplicas int    `json:"wait_replicas"`
	Replicas     int    `json:"replicas"` // the maximum over all primaries; a failover can lose events if WaitReplicas is less
}

// Status returns the backlog, the unhealthy endpoints, memory use and the effective durability settings.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, newGetRequest(path{"v1", "status"}))
}

// PartialStatus is like [Client.Status], but succeeds as long as any primary of a Redis Cluster can be read.
func (c *Client) PartialStatus(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, newQueryRequest(path{"v1", "status"}, query{"partial": "true"}))
}

// Healthy is the liveness check: it returns nil if the node's process is up. It does not retry.
func (c *Client) Healthy(ctx context.Context) error { return c.probe(ctx, "/healthz") }

// Ready is the readiness check: it returns nil if the node accepts work. It does not retry.
func (c *Client) Ready(ctx context.Context) error { return c.probe(ctx, "/readyz") }

func (c *Client) probe(ctx context.Context, route string) error {
	_, err := c.roundTrip(ctx, request{method: http.MethodGet}, c.config.URL+route, nil)
	return err
}

// Metrics returns the node's metrics in Prometheus' text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.send(ctx, newGetRequest(path{"metrics"}))
}

// Spec returns the server's OpenAPI document, in YAML.
func (c *Client) Spec(ctx context.Context) ([]byte, error) {
	return c.send(ctx, newGetRequest(path{"openapi.yaml"}))
}
