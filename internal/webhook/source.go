package webhook

import "time"

// SourceState is the health of an outbox or a broker.
type SourceState string

// The states of a source.
const (
	SourceUp SourceState = "up"
	// SourceBlocked means that the source can be read, but its messages cannot be stored.
	SourceBlocked SourceState = "blocked"
	SourceDown    SourceState = "down"
)

// SourceStatus is the state and the lag of a source.
type SourceStatus struct {
	Name    string      `json:"name"`
	State   SourceState `json:"state"`
	Since   time.Time   `json:"since"` // of State
	Error   string      `json:"error,omitempty"`
	Backlog int         `json:"backlog"`
	// Lag is the age of the oldest waiting message. While the source is down, it is an upper bound.
	Lag Duration `json:"lag"`
	// NodeCount is the number of nodes that report this State.
	NodeCount int `json:"nodes"`
}

// SourceMessage is a row or message to publish.
type SourceMessage struct {
	Body []byte
	// IdempotencyKey applies if Body has neither id nor idempotency_key. It may be empty.
	IdempotencyKey     string
	IgnoresPublishRate bool // as in PublishRequest
}

// MessageResult is the outcome of one SourceMessage.
type MessageResult struct {
	PublishResult
	// IsInvalid is true if publishing the message again would fail again.
	IsInvalid bool
	// RetainErr is the reason why an invalid message was not added to the list of invalid messages.
	RetainErr error
}

// InvalidMessage is a row or message that a source could not publish.
type InvalidMessage struct {
	ID         string       `json:"id"`
	Source     string       `json:"source"`
	Tenant     string       `json:"tenant,omitempty"` // empty if the message names no valid tenant
	Error      MessageError `json:"error"`
	Size       int          `json:"size"` // of the body, in bytes
	RejectedAt time.Time    `json:"rejected_at"`

	SourceMessage `json:"-"`
}

// MessageError is the error that the REST API would have returned for an InvalidMessage.
type MessageError struct {
	Code   string `json:"code"`
	Field  string `json:"field,omitempty"`
	Detail string `json:"detail"`
}
