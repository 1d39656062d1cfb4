package client

import (
	"context"
	"iter"
	"time"
)

// SourceStatus is the state and the lag of an outbox or a broker that nodes read.
type SourceStatus struct {
	Name    string    `json:"name"`  // the URL without credentials
	State   string    `json:"state"` // "up", "blocked" or "down"
	Since   time.Time `json:"since"` // of State
	Error   string    `json:"error,omitzero"`
	Backlog int       `json:"backlog"`
	Lag     Duration  `json:"lag"`   // the age of the oldest waiting message; an upper bound while the source is down
	Nodes   int       `json:"nodes"` // that report this State
}

// InvalidMessage is a row or message that a source could not publish.
type InvalidMessage struct {
	ID         string       `json:"id"`
	Source     string       `json:"source"`
	Tenant     string       `json:"tenant,omitzero"` // empty if the message names no valid tenant
	Error      MessageError `json:"error"`
	Size       int          `json:"size"` // of the body, in bytes
	RejectedAt time.Time    `json:"rejected_at"`

	// Only [Client.InvalidMessage] sets these: Body if the message is valid UTF-8, and BinaryBody otherwise.
	Body       string `json:"body,omitzero"`
	BinaryBody []byte `json:"body_base64,omitzero"`
}

// MessageError is the reason why a message is invalid.
type MessageError struct {
	Code   string `json:"code"`
	Field  string `json:"field,omitzero"`
	Detail string `json:"detail"`
}

// InvalidMessages lists the invalid messages of all sources, newest first, without their bodies.
func (c *Client) InvalidMessages(ctx context.Context) iter.Seq2[InvalidMessage, error] {
	return list[InvalidMessage](ctx, c, path{"v1", "invalid-messages"}, nil)
}

// InvalidMessage returns one invalid message with its body.
func (c *Client) InvalidMessage(ctx context.Context, id string) (InvalidMessage, error) {
	return call[InvalidMessage](ctx, c, newGetRequest(path{"v1", "invalid-messages", id}))
}

// RetryInvalidMessage publishes an invalid message and removes it from the list. If it is still invalid, it stays
// in the list and the error says why.
func (c *Client) RetryInvalidMessage(ctx context.Context, id string) (Receipt, error) {
	return call[Receipt](ctx, c, newPostRequest(path{"v1", "invalid-messages", id, "retry"}, nil))
}

// DiscardInvalidMessage deletes an invalid message without publishing it.
func (c *Client) DiscardInvalidMessage(ctx context.Context, id string) error {
	return c.do(ctx, newDeleteRequest(path{"v1", "invalid-messages", id}))
}
