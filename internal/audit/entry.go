// Package audit defines the entries of the audit log. The store keeps them as events of webhook.AuditTenant.
package audit

import (
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// Entry records one operation. It never holds a secret's value.
type Entry struct {
	ID string    `json:"id"`
	At time.Time `json:"at"` // by the clock of the node that ran the operation
	// RecordedAt is when the log accepted the entry. It is set when the entry is read.
	RecordedAt time.Time `json:"recorded_at,omitzero"`
	// Action is "resource.verb_in_past_tense", and is the type of the entry's event.
	// An action that starts with "subscription." has the subscription's id as ResourceID.
	Action     string  `json:"action"`
	Outcome    Outcome `json:"outcome"`
	Tenant     string  `json:"tenant,omitempty"`
	ResourceID string  `json:"resource_id,omitempty"`

	Actor         Actor  `json:"actor"`
	SourceAddress string `json:"source_address,omitempty"`
	RequestID     string `json:"request_id,omitempty"`

	Changes []Change `json:"changes,omitempty"`
	// Details holds the parameters and results of an operation that changes no fields. It is not masked.
	Details Details `json:"details,omitempty"`

	isOmitted bool
}

// Details maps the names of parameters and results to their values.
type Details map[string]any

// Omit excludes the entry from the log, for an operation that turned out to change nothing.
func (e *Entry) Omit() { e.isOmitted = true }

// IsOmitted reports whether Omit was called.
func (e *Entry) IsOmitted() bool { return e.isOmitted }

// Outcome says whether an operation took effect.
type Outcome string

// The outcomes. A rejected operation has no entry.
const (
	Succeeded Outcome = "succeeded"
	// Unknown is for an operation that a crash or an outage interrupted. It may have taken effect, and was not acknowledged.
	Unknown Outcome = "unknown"
)

// Actor identifies who ran an operation.
type Actor struct {
	Type ActorType `json:"type"`
	ID   string    `json:"id,omitempty"`
	Name string    `json:"name,omitempty"`
	Role string    `json:"role,omitempty"`
}

// ActorType is the kind of credential that an actor used.
type ActorType string

// The types of actor.
const (
	RootKey    ActorType = "root_key"
	APIKey     ActorType = "api_key"
	PortalLink ActorType = "portal_link"
	User       ActorType = "user"    // signed in through single sign-on
	Command    ActorType = "command" // connected directly to the store
	// Operator replaces an actor that the reader of a subscription's history may not identify.
	Operator ActorType = "operator"
)

// Filter selects entries. Since is inclusive and Until exclusive; both apply to Entry.RecordedAt.
type Filter struct {
	Tenant         string
	SubscriptionID string // requires Tenant
	Actor          string // an id or a name
	Action         string // an action or a pattern
	Since, Until   time.Time
	HideReserved   bool
}

// Match reports whether f selects the entry.
func (f Filter) Match(e *Entry) bool {
	return (f.Tenant == "" || f.Tenant == e.Tenant) &&
		(f.SubscriptionID == "" || f.SubscriptionID == e.getSubscriptionID()) &&
		(f.Actor == "" || f.Actor == e.Actor.ID || f.Actor == e.Actor.Name) &&
		(f.Action == "" || webhook.MatchTypePattern(f.Action, e.Action)) &&
		!e.RecordedAt.Before(f.Since) && (f.Until.IsZero() || e.RecordedAt.Before(f.Until)) &&
		(!f.HideReserved || !webhook.IsReservedTenant(e.Tenant))
}
