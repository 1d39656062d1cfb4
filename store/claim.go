package store

import (
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// ClaimOptions holds a node's free capacity and the rules for leases and endpoint health.
type ClaimOptions struct {
	// Slots and Bytes are the free capacity for attempts and their payloads. If Slots is 0, nothing is claimed.
	Slots, Bytes int
	// SlotsPerCall, unless it is 0, limits the claims of one script call.
	SlotsPerCall int
	// Share is the maximum number of attempts in flight for one subscription.
	Share int
	// PercentFree is the free capacity as a percentage. The last 25% is reserved for responsive endpoints.
	PercentFree int

	// A lease lasts for the subscription's timeout (by default Timeout) plus LeaseMargin.
	Timeout, LeaseMargin       time.Duration
	CircuitAfter, DisableAfter time.Duration
}

// Claim is a delivery, or a batch of them, that this node has leased for one attempt. Each claim must produce one Result.
type Claim struct {
	Subscription *webhook.Subscription
	Event        *webhook.Event
	Number       int       // of this attempt, from 1
	Failures     int       // that count toward the retry limit
	RequestedAt  time.Time // no later than the start of the lease

	// Batch has the deliveries of a batched request, in order. They share this claim's lease, and it has no Event.
	Batch []*Claim

	lease, version      string
	history             string
	underMemoryPressure bool
	decodeErr           error // of the event's payload
}

func (c *Claim) subscriptionUID() string {
	return c.lease[record.TokenSize:][:record.SubscriptionUIDSize]
}

// DeliveryID returns the id of the claimed delivery.
func (c *Claim) DeliveryID() string { return record.FormatDeliveryID(c.Event.ID, c.subscriptionUID()) }

// Outcome is what happens to a delivery after an attempt.
type Outcome = record.Outcome

// The outcomes of an attempt.
const (
	Delivered       = record.Delivered
	Retry           = record.Retry
	Exhausted       = record.Exhausted
	LocalFailure    = record.LocalFailure
	Interrupted     = record.Interrupted
	TransformFailed = record.TransformFailed
)

// FailureKind classifies a failed attempt for the endpoint's health.
type FailureKind = record.FailureKind

// The kinds of failure.
const (
	Rejection = record.Rejection
	Outage    = record.Outage
	Timeout   = record.Timeout
	Gone      = record.Gone
)

// RetryDecision is the dispatcher's classification of an attempt.
type RetryDecision struct {
	Outcome     Outcome
	FailureKind FailureKind
	Wait        time.Duration // before this delivery's next attempt
	Hold        time.Duration // before any attempt for the subscription
	RetryBase   time.Duration // the first interval between probes of an open circuit
}

// Result is the encoded result of a claim. It does not retain the event's data.
type Result []byte

// NewResult encodes an attempt and its retry decision.
func (c *Claim) NewResult(attempt webhook.Attempt, decision RetryDecision) Result {
	if c.Batch != nil {
		return c.newUniformBatchResult(attempt, decision)
	}
	result := record.Result{
		Lease: c.lease, Version: c.version, Outcome: decision.Outcome, FailureKind: decision.FailureKind,
		DurationMS: attempt.DurationMS, Wait: decision.Wait, Hold: decision.Hold, RetryBase: decision.RetryBase, Error: attempt.Error,
	}
	if c.underMemoryPressure { // response bodies would multiply the size of a failing backlog
		attempt.Response = ""
	}
	if decision.Outcome != Interrupted {
		result.History = append(record.DecodeHistory(c.history), attempt)
	}
	return result.Encode()
}
