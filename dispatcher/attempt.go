package dispatcher

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	leaseMargin   = 5 * time.Second           // added to the request timeout to get the lease duration
	maxStartDelay = leaseMargin - time.Second // leaves 1 s of the lease for recording the result in Redis
)

// Outcome is the result of an attempt as reported in logs and metrics.
type Outcome string

// Outcome values.
const (
	OutcomeDelivered   Outcome = "delivered"
	OutcomeRetry       Outcome = "retry"
	OutcomeDead        Outcome = "dead"
	OutcomeInterrupted Outcome = "interrupted"
)

var outcomes = [...]Outcome{
	store.Delivered:       OutcomeDelivered,
	store.Retry:           OutcomeRetry,
	store.LocalFailure:    OutcomeRetry,
	store.Exhausted:       OutcomeDead,
	store.TransformFailed: OutcomeDead,
	store.Interrupted:     OutcomeInterrupted,
}

// Report describes one attempt to Config.Observe.
type Report struct {
	Subscription *webhook.Subscription
	Event        *webhook.Event
	DeliveryID   string
	Result       Result
	Outcome      Outcome
	Wait         time.Duration // delay before the retry

	// BatchSize is the number of events in a batched request, or 0. Each gets a Report, with its BatchIndex.
	BatchSize, BatchIndex int
}

func (d *Dispatcher) attempt(ctx context.Context, claim *store.Claim) store.Result {
	if time.Since(claim.RequestedAt) > maxStartDelay { // the process stalled, so the lease could expire during the request
		return newInterruptedResult(claim)
	}
	if claim.Batch != nil {
		return d.attemptBatch(ctx, claim)
	}
	sub := claim.Subscription
	result := d.config.Sender.Send(ctx, sub, claim.Event, claim.Number)
	decision := decideRetry(&result, sub.Retry.WithDefaults(d.config.Retry), claim.Failures, d.jitter)
	d.reportAttempt(claim, Report{Result: result}, decision)
	return claim.NewResult(result.Attempt, decision)
}

// newInterruptedResult releases the claim without recording an attempt.
func newInterruptedResult(claim *store.Claim) store.Result {
	return claim.NewResult(webhook.Attempt{}, store.RetryDecision{Outcome: store.Interrupted})
}

// reportAttempt completes report from claim and decision, and passes it to Config.Observe.
func (d *Dispatcher) reportAttempt(claim *store.Claim, report Report, decision store.RetryDecision) {
	if d.config.Observe != nil {
		report.Subscription, report.Event, report.DeliveryID = claim.Subscription, claim.Event, claim.DeliveryID()
		report.Outcome, report.Wait = outcomes[decision.Outcome], computeEffectiveWait(decision)
		d.config.Observe(&report)
	}
}
