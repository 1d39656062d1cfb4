// Package source publishes events that it reads from an outbox table or a message broker.
//
// Each kind of source is an Adapter in its own package. They share one loop, which reads a batch, publishes it with
// stable idempotency keys, and acknowledges only what is stored.
package source

import (
	"context"
	"time"
)

// Source is a parsed --source URL.
type Source struct {
	// Name identifies the source in logs, metrics and the API. It is the URL without credentials or options.
	Name string
	// Connect opens a connection. The loop calls it again after any error of the Adapter.
	// ctx bounds only the call. No error of Connect or of the Adapter may contain credentials.
	Connect func(ctx context.Context) (Adapter, error)
	// LimitsRedeliveries is true if the broker can discard a message that too many connections have received.
	LimitsRedeliveries bool
}

// Adapter is one connection to a source. The loop calls its methods from one goroutine.
type Adapter interface {
	// Read returns the next messages in order: at most webhook.MaxBatchEvents, and about webhook.MaxBatchBytes.
	// It returns none, and no error, if none is available within about maxWait. ctx ends at shutdown, or
	// 30 seconds after the call.
	Read(ctx context.Context, maxWait time.Duration) ([]Message, error)
	// Acknowledge follows each Read that returned messages, with an outcome for each of them. It removes those that
	// are Done from the source. A later Read, on any node, must return the others again, after a delay.
	Acknowledge(ctx context.Context, outcomes []Outcome) error
	// MeasureBacklog is called every few seconds, never between Read and Acknowledge.
	MeasureBacklog(ctx context.Context) (Backlog, error)
	// Close releases the connection, and with it the messages that are not acknowledged.
	Close()
}

// Message is one row or message of a source.
type Message struct {
	// Body is the JSON of an event with a tenant field.
	Body []byte
	// Identity is the same for each redelivery of the message, and differs from that of every other message of any
	// source. It may have any length, and is empty if the source has none. It is the basis of the idempotency key
	// of an event that has neither id nor idempotency_key.
	Identity string
	// CreatedAt is when the source received the message, or zero if that is unknown. A message that has one
	// waits at most MaxPublishRateWait for its tenant's publish rate.
	CreatedAt time.Time
}

// Outcome is what the loop did with a Message.
type Outcome int

// The outcomes.
const (
	// Failed means that nothing could be stored, typically because Redis is unavailable.
	Failed Outcome = iota
	// Done means that the message is on disk, as an event or in the list of invalid messages.
	Done
	// Deferred means that the message's tenant cannot publish now, typically because it is throttled.
	// The tenant's later valid messages in the batch are not Done either.
	Deferred
	// Unretained means that the message is invalid and that the list of invalid messages is full.
	Unretained
)

// Backlog describes the messages that wait in a source.
type Backlog struct {
	// Count may be an estimate.
	Count int64
	// OldestAge is the age of the oldest message. If it is zero and Count is not, the loop substitutes the age of
	// the oldest message of its latest batch.
	OldestAge time.Duration
}
