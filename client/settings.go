package client

// Settings holds the editable fields of a subscription. A zero field selects its default; see also [SubscriptionDefaults].
type Settings struct {
	URL         string            `json:"url"`
	Description string            `json:"description"`
	Metadata    map[string]string `json:"metadata,omitzero"`

	ContactEmails []string `json:"contact_emails,omitzero"` // notified when the endpoint is down, is disabled or has recovered

	EventTypes []string `json:"event_types,omitzero"` // exact types, "order.*" or "*", the default
	Filter     string   `json:"filter,omitzero"`      // CEL over type, tags and data, such as "data.total > 100"

	Signatures     []string          `json:"signatures,omitzero"`      // default: "timestamped"; empty but not nil: unsigned
	SecretEncoding string            `json:"secret_encoding,omitzero"` // "text", the default, "hex" or "base64"
	HeaderNames    HeaderNames       `json:"header_names,omitzero"`
	Headers        map[string]string `json:"headers,omitzero"` // sent with each attempt
	OAuth2         OAuth2            `json:"oauth2,omitzero"`
	TLS            TLS               `json:"tls,omitzero"`
	Body           BodyFormat        `json:"body,omitzero"`
	Transform      Transform         `json:"transform,omitzero"`

	Method          string `json:"method,omitzero"`           // "POST", the default, "PUT" or "PATCH"
	ContentType     string `json:"content_type,omitzero"`     // default: JSON, with charset=utf-8 unless it signs with "github"
	HTTPVersion     string `json:"http_version,omitzero"`     // "auto", the default, or "1.1"
	SuccessStatuses []int  `json:"success_statuses,omitzero"` // in addition to every 2xx, unless it lists a 2xx

	Timeout        Duration     `json:"timeout,omitzero"` // of one attempt
	Retry          RetryPolicy  `json:"retry,omitzero"`
	MaxInFlight    int          `json:"max_in_flight,omitzero"`
	RateLimit      RateLimit    `json:"rate_limit,omitzero"`
	Batch          *BatchPolicy `json:"batch,omitzero"`           // nil sends one event per request
	Ordered        bool         `json:"ordered"`                  // events with the same ordering key are delivered one at a time
	CircuitBreaker *bool        `json:"circuit_breaker,omitzero"` // default: true
}

// HeaderNames renames the X-Webhook-* headers. If Signature is set and no scheme uses X-Webhook-Signature,
// it also renames the webhook-* headers of the "standard" and "ed25519" schemes.
type HeaderNames struct {
	Signature string `json:"signature,omitzero"`
	Timestamp string `json:"timestamp,omitzero"`
	ID        string `json:"id,omitzero"`
	Attempt   string `json:"attempt,omitzero"`
	Type      string `json:"type,omitzero"`
}

// OAuth2 holds the client credentials with which a bearer token for the endpoint is obtained.
type OAuth2 struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes,omitzero"`
	Params       map[string]string `json:"params,omitzero"` // additional form fields of the token request, such as audience
}

// TLS holds a private CA and a client certificate, in PEM.
type TLS struct {
	CA         string `json:"ca,omitzero"`
	ClientCert string `json:"client_cert,omitzero"`
	ClientKey  string `json:"client_key,omitzero"`
}

// BodyFormat configures the request body of each delivery.
type BodyFormat struct {
	Envelope  *bool  `json:"envelope,omitzero"`  // default: true; false sends only the data
	IDField   string `json:"id_field,omitzero"`  // the envelope's name for the event id
	Canonical bool   `json:"canonical,omitzero"` // compact JSON with sorted keys
	Encoding  string `json:"encoding,omitzero"`  // "json", the default, or "form"
}

// RetryPolicy sets the delay after failure n to min(Cap, Base × 2^(n−1)), with ±50% jitter,
// or else to Schedule[n−1], with ±20% jitter.
type RetryPolicy struct {
	Base        Duration   `json:"base,omitzero"`
	Cap         Duration   `json:"cap,omitzero"`
	Schedule    []Duration `json:"schedule,omitzero"`     // excludes Base and Cap; its last delay repeats
	MaxAttempts int        `json:"max_attempts,omitzero"` // with a Schedule, the default is its length plus one
}

// RateLimit allows Count attempts in any window of length Per.
type RateLimit struct {
	Count int      `json:"count"`
	Per   Duration `json:"per"`
}

// BatchPolicy makes each request a JSON array of events. A zero field selects its default; see also [SubscriptionDefaults].
type BatchPolicy struct {
	MaxEvents int       `json:"max_events,omitzero"` // default: 100
	MaxWait   *Duration `json:"max_wait,omitzero"`   // how long a new event waits for its batch to fill; default: 1s
	MaxBytes  int       `json:"max_bytes,omitzero"`  // of the request body; default: 1 MiB
}
