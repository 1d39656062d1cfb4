package dispatcher

import (
	"cmp"
	"net/http"
	"time"

	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	maxRetryAfter = egress.MaxRetryAfter
	// maxLocalFailureDelay replaces the retry policy, which describes the endpoint and allows delays of days.
	maxLocalFailureDelay = 5 * time.Second
)

// decideRetry returns the outcome and the retry delay for result. failures counts the delivery's earlier failed attempts.
func decideRetry(result *Result, policy webhook.RetryPolicy, failures int, jitter func() float64) store.RetryDecision {
	base := policy.GetInitialDelay()
	switch {
	case result.Succeeded():
		return store.RetryDecision{Outcome: store.Delivered}
	case result.Fault == Interrupted:
		return store.RetryDecision{Outcome: store.Interrupted}
	case result.Fault == TransformFailed:
		return store.RetryDecision{Outcome: store.TransformFailed}
	case result.Fault == ProxyFailed: // pause the subscription: its other deliveries would fail too
		delay := min(base, maxLocalFailureDelay)
		return store.RetryDecision{Outcome: store.LocalFailure, Wait: delay, Hold: delay}
	}

	retryAfter := min(result.RetryAfter, maxRetryAfter)
	decision := store.RetryDecision{Outcome: store.Exhausted, FailureKind: classifyFailure(result), RetryBase: base}
	switch result.StatusCode {
	case http.StatusTooManyRequests:
		decision.Hold = cmp.Or(retryAfter, min(base, maxRetryAfter))
	case http.StatusServiceUnavailable, 0: // without a status, retryAfter is the token endpoint's, and no delivery can be sent
		decision.Hold = retryAfter
	}
	if failures+1 < policy.MaxAttempts {
		decision.Outcome, decision.Wait = store.Retry, policy.ComputeDelay(failures+1, jitter())
		if decision.Hold == 0 { // otherwise the hold enforces Retry-After, and ending it early releases this delivery too
			decision.Wait = max(decision.Wait, retryAfter)
		}
	}
	return decision
}

// computeEffectiveWait returns the delay before the delivery's next attempt, or 0 if there is none.
func computeEffectiveWait(decision store.RetryDecision) time.Duration {
	if decision.Outcome == store.Exhausted {
		return 0
	}
	return max(decision.Wait, decision.Hold)
}

func classifyFailure(result *Result) store.FailureKind {
	switch {
	case result.Fault == TimedOut:
		return store.Timeout
	case result.Fault == Unreachable || result.StatusCode >= http.StatusInternalServerError:
		return store.Outage
	case result.StatusCode == http.StatusGone:
		return store.Gone
	}
	return store.Rejection
}
