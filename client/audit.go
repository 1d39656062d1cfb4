package client

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// AuditEntry records one change, secret read or sign-in.
type AuditEntry struct {
	ID         string    `json:"id"`
	At         time.Time `json:"at"`
	RecordedAt time.Time `json:"recorded_at,omitzero"` // not set in a delivered entry
	Action     string    `json:"action"`               // such as subscription.updated
	Outcome    string    `json:"outcome"`              // "succeeded", or "unknown" for an interrupted operation
	Tenant     string    `json:"tenant,omitzero"`
	ResourceID string    `json:"resource_id,omitzero"`

	Actor         AuditActor `json:"actor"`
	SourceAddress string     `json:"source_address,omitzero"`
	RequestID     string     `json:"request_id,omitzero"`

	Changes []AuditChange  `json:"changes,omitzero"`
	Details map[string]any `json:"details,omitzero"`
}

// AuditActor identifies who ran an operation.
type AuditActor struct {
	Type string `json:"type"` // root_key, api_key, portal_link, user, command or operator
	ID   string `json:"id,omitzero"`
	Name string `json:"name,omitzero"`
	Role Role   `json:"role,omitzero"`
}

// AuditChange is one changed field. A value is nil if it was unset, and masked if it can be confidential.
type AuditChange struct {
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before,omitzero"`
	After  json.RawMessage `json:"after,omitzero"`
}

// AuditFilter filters the audit log. The zero value matches all.
type AuditFilter struct {
	Tenant       string
	Actor        string    // an actor's id or name
	Action       string    // an action, or a pattern such as subscription.*
	Since, Until time.Time // they bound [AuditEntry.RecordedAt]
}

// AuditEntries lists the audit log, newest first.
func (c *Client) AuditEntries(ctx context.Context, f AuditFilter) iter.Seq2[AuditEntry, error] {
	filter := query{"tenant": f.Tenant, "actor": f.Actor, "action": f.Action, "since": formatTime(f.Since), "until": formatTime(f.Until)}
	return list[AuditEntry](ctx, c, path{"v1", "audit"}, filter)
}

// SubscriptionHistory lists a subscription's audit entries, newest first.
func (t Tenant) SubscriptionHistory(ctx context.Context, id string) iter.Seq2[AuditEntry, error] {
	return list[AuditEntry](ctx, t.client, t.buildPath("subscriptions", id, "history"), nil)
}
