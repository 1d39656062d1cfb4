package webhook

import (
	"net/http"
	"time"
)

// SubscriptionStatus is the state of a subscription. Only an Active one receives requests.
type SubscriptionStatus string

// The states of a subscription.
const (
	Active   SubscriptionStatus = "active"
	Paused   SubscriptionStatus = "paused"
	Disabled SubscriptionStatus = "disabled"
)

// Subscription is an endpoint and its event selection. Its JSON form contains secrets, and the store
// encrypts it. After Prepare it is shared between goroutines and must not be modified.
type Subscription struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	Settings
	Secrets Secrets `json:"secrets"`
	// SkipsEvents excludes a paused subscription from routing, so that it builds no backlog. Resuming it clears this.
	SkipsEvents bool `json:"skips_events,omitzero"`

	cache *derivedCache // nil until Prepare
}

// Settings is the part of a subscription that its owner edits.
type Settings struct {
	URL             string            `json:"url"`
	Description     string            `json:"description"`
	Metadata        map[string]string `json:"metadata"`
	ContactEmails   []string          `json:"contact_emails,omitempty"`
	EventTypes      []string          `json:"event_types"`
	Filter          string            `json:"filter,omitempty"`
	SecretEncoding  string            `json:"secret_encoding"`
	Signatures      []string          `json:"signatures"`
	HeaderNames     HeaderNames       `json:"header_names"`
	Headers         map[string]string `json:"headers"`
	OAuth2          *OAuth2           `json:"oauth2,omitzero"`
	TLS             *TLS              `json:"tls,omitzero"`
	Body            BodyFormat        `json:"body"`
	Transform       *Transform        `json:"transform,omitzero"`
	Method          string            `json:"method"`
	ContentType     string            `json:"content_type,omitempty"` // see ResolveContentType
	HTTPVersion     string            `json:"http_version"`
	SuccessStatuses []int             `json:"success_statuses,omitzero"` // see IsSuccessStatus
	Timeout         Duration          `json:"timeout,omitzero"`          // zero selects the server's default
	Retry           RetryPolicy       `json:"retry,omitzero"`            // zero fields select the server's defaults
	MaxInFlight     int               `json:"max_in_flight"`
	RateLimit       *RateLimit        `json:"rate_limit,omitzero"`
	Batch           *Batch            `json:"batch,omitzero"`
	Ordered         bool              `json:"ordered"`
	CircuitBreaker  bool              `json:"circuit_breaker"`
}

// DefaultSettings returns the value of each setting that a caller omits.
func DefaultSettings() Settings {
	return Settings{
		EventTypes:     []string{"*"},
		SecretEncoding: "text",
		Signatures:     []string{"timestamped"},
		Body:           BodyFormat{Envelope: true, IDField: "id"},
		Method:         http.MethodPost,
		HTTPVersion:    HTTPVersionAuto,
		MaxInFlight:    64,
		CircuitBreaker: true,
	}
}

// HeaderNames renames the X-Webhook-* headers, and the webhook-* headers as ResolveHeaderNames describes.
// An empty field keeps the default name.
type HeaderNames struct {
	Signature string `json:"signature,omitempty"`
	Timestamp string `json:"timestamp,omitempty"`
	ID        string `json:"id,omitempty"`
	Attempt   string `json:"attempt,omitempty"`
	Type      string `json:"type,omitempty"`
}

// OAuth2 holds the client credentials used to obtain a bearer token for the endpoint.
type OAuth2 struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes,omitempty"`
	Params       map[string]string `json:"params,omitempty"` // additional form fields of the token request
}

// TLS holds a private CA and a client certificate, in PEM.
type TLS struct {
	CA         string `json:"ca,omitempty"`
	ClientCert string `json:"client_cert,omitempty"`
	ClientKey  string `json:"client_key,omitempty"`
}

// BodyFormat configures the encoding of the request body.
type BodyFormat struct {
	Envelope  bool   `json:"envelope"`
	IDField   string `json:"id_field"`
	Canonical bool   `json:"canonical"`
	Encoding  string `json:"encoding,omitempty"` // JSONEncoding or FormEncoding
}

// RateLimit allows Count attempts in any window of length Per, evenly spaced.
type RateLimit struct {
	Count int      `json:"count"`
	Per   Duration `json:"per"`
}

// SubscriptionState is the part of a subscription that delivery results update.
type SubscriptionState struct {
	Status         SubscriptionStatus `json:"status"`
	DisabledReason DisabledReason     `json:"disabled_reason,omitempty"`
	DisabledAt     time.Time          `json:"disabled_at,omitzero"`
	Health         Health             `json:"health"`
}

// DisabledReason is the reason that a subscription was disabled.
type DisabledReason string

// The reasons for disabling a subscription.
const (
	EndpointGone   DisabledReason = "endpoint_gone"
	FailingTooLong DisabledReason = "failing_too_long"
)

// HealthState summarizes an endpoint's latest attempts.
type HealthState string

// The states of an endpoint's health.
const (
	Healthy HealthState = "healthy"
	Failing HealthState = "failing"
	Down    HealthState = "down"
)

// Health holds an endpoint's health state, delivery counts and latest results.
type Health struct {
	State         HealthState `json:"state"`
	Pending       int         `json:"pending"`
	Dead          int         `json:"dead"`
	LastSuccessAt time.Time   `json:"last_success_at,omitzero"`
	LastError     string      `json:"last_error,omitempty"`
	// HeldUntil is the end of a delay that applies to all deliveries, such as after Retry-After; zero if none is in effect.
	HeldUntil time.Time `json:"held_until,omitzero"`
}
