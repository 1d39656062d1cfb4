package dispatcher

import (
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

func TestDecideRetry(t *testing.T) {
	t.Parallel()
	const base = 5 * time.Second
	policy := webhook.RetryPolicy{Base: webhook.Duration(base), Cap: webhook.Duration(time.Minute), MaxAttempts: 100}
	newResponseResult := func(status int, retryAfter time.Duration) Result {
		return Result{Attempt: webhook.Attempt{StatusCode: status, Error: "no"}, RetryAfter: retryAfter}
	}
	newFaultResult := func(f Fault) Result { return Result{Attempt: webhook.Attempt{Error: "no"}, Fault: f} }
	newRetryDecision := func(kind store.FailureKind, wait, hold time.Duration) store.RetryDecision {
		return store.RetryDecision{Outcome: store.Retry, FailureKind: kind, Wait: wait, Hold: hold, RetryBase: base}
	}
	for name, c := range map[string]struct {
		result   Result
		failures int
		jitter   float64
		expected store.RetryDecision
	}{
		"success":                           {Result{}, 99, 0, store.RetryDecision{Outcome: store.Delivered}},
		"minimum jitter":                    {newResponseResult(500, 0), 0, 0, newRetryDecision(store.Outage, base/2, 0)},
		"third failure":                     {newResponseResult(404, 0), 2, 0.75, newRetryDecision(store.Rejection, 25*time.Second, 0)},
		"maximum delay":                     {newFaultResult(TimedOut), 98, 0.5, newRetryDecision(store.Timeout, time.Minute, 0)},
		"the last attempt":                  {newFaultResult(Unreachable), 99, 0, store.RetryDecision{Outcome: store.Exhausted, FailureKind: store.Outage, RetryBase: base}},
		"token endpoint with Retry-After":   {Result{Attempt: webhook.Attempt{Error: "no"}, Fault: Unreachable, RetryAfter: time.Minute}, 0, 0.5, newRetryDecision(store.Outage, base, time.Minute)},
		"410":                               {newResponseResult(410, 0), 0, 0.5, newRetryDecision(store.Gone, base, 0)},
		"429":                               {newResponseResult(429, 0), 1, 0.5, newRetryDecision(store.Rejection, 2*base, base)},
		"429 for a day":                     {newResponseResult(429, 24*time.Hour), 0, 0.5, newRetryDecision(store.Rejection, base, time.Hour)},
		"503 for a second":                  {newResponseResult(503, time.Second), 0, 0.5, newRetryDecision(store.Outage, base, time.Second)},
		"500 with Retry-After":              {newResponseResult(500, time.Minute), 0, 0.5, newRetryDecision(store.Outage, time.Minute, 0)},
		"proxy failure on the last attempt": {newFaultResult(ProxyFailed), 99, 0.5, store.RetryDecision{Outcome: store.LocalFailure, Wait: base, Hold: base}},
		"shutdown":                          {newFaultResult(Interrupted), 99, 0, store.RetryDecision{Outcome: store.Interrupted}},
	} {
		if got := decideRetry(&c.result, policy, c.failures, func() float64 { return c.jitter }); got != c.expected {
			t.Errorf("%s: got %+v, expected %+v", name, got, c.expected)
		}
	}
}

func TestLocalFailureDelayIsCapped(t *testing.T) {
	t.Parallel()
	week := webhook.Duration(168 * time.Hour)
	result := Result{Attempt: webhook.Attempt{Error: "no"}, Fault: ProxyFailed}
	got := decideRetry(&result, webhook.RetryPolicy{Base: week, Cap: week, MaxAttempts: 2}, 0, func() float64 { return 1 })
	if got.Wait != 5*time.Second || got.Hold != 5*time.Second {
		t.Errorf("got %+v, expected a wait and a hold of 5s", got)
	}
}
