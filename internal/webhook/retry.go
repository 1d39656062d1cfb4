package webhook

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
)

// RetryPolicy configures the delays between a delivery's attempts, and their maximum number.
// The delays come either from Base and Cap, as exponential backoff, or from Schedule.
type RetryPolicy struct {
	Base        Duration   `json:"base,omitzero"`
	Cap         Duration   `json:"cap,omitzero"`
	Schedule    []Duration `json:"schedule,omitzero"` // the last delay repeats if MaxAttempts allows
	MaxAttempts int        `json:"max_attempts,omitzero"`
}

// WithDefaults fills the policy's unset fields from defaults. A schedule instead determines MaxAttempts by its length.
func (p RetryPolicy) WithDefaults(defaults RetryPolicy) RetryPolicy {
	if len(p.Schedule) > 0 {
		p.MaxAttempts = cmp.Or(p.MaxAttempts, len(p.Schedule)+1)
		return p
	}
	return RetryPolicy{
		Base:        cmp.Or(p.Base, defaults.Base),
		Cap:         cmp.Or(p.Cap, defaults.Cap),
		MaxAttempts: cmp.Or(p.MaxAttempts, defaults.MaxAttempts),
	}
}

// Equal reports whether p and other have the same fields.
func (p RetryPolicy) Equal(other RetryPolicy) bool {
	return p.Base == other.Base && p.Cap == other.Cap && p.MaxAttempts == other.MaxAttempts && slices.Equal(p.Schedule, other.Schedule)
}

// GetInitialDelay returns Base, or the schedule's first delay.
func (p RetryPolicy) GetInitialDelay() time.Duration {
	if len(p.Schedule) > 0 {
		return time.Duration(p.Schedule[0])
	}
	return time.Duration(p.Base)
}

// ComputeDelay returns the delay after the nth failure: min(cap, base × 2^(n−1)) × (0.5 + jitter), for a jitter in [0, 1).
// At the defaults the means are 5s, 10s, 20s, … 43m, and then an hour 25 times: about 27 hours in total.
// A schedule's delays vary by only ±20%, because publishers document them to their customers.
func (p RetryPolicy) ComputeDelay(failures int, jitter float64) time.Duration {
	if len(p.Schedule) > 0 {
		return time.Duration(float64(p.Schedule[min(failures, len(p.Schedule))-1]) * (1 + 0.4*(jitter-0.5)))
	}
	delay := p.Base
	for n := 1; n < failures && delay < p.Cap; n++ {
		delay *= 2
	}
	return time.Duration(float64(min(delay, p.Cap)) * (0.5 + jitter))
}

func (p RetryPolicy) validate() error {
	// Zero selects the server's default, which is in range.
	filled := p.WithDefaults(RetryPolicy{Base: Duration(MinRetryBase), Cap: Duration(MaxRetryWait), MaxAttempts: 1})
	attemptsErr := checkRange("retry.max_attempts", filled.MaxAttempts, 1, MaxAttempts)
	if p.Schedule != nil {
		return cmp.Or(p.checkSchedule(), attemptsErr)
	}
	return cmp.Or(
		checkRange("retry.base", filled.Base, Duration(MinRetryBase), Duration(MaxRetryWait)),
		checkRange("retry.cap", filled.Cap, filled.Base, Duration(MaxRetryWait)),
		attemptsErr,
	)
}

func (p RetryPolicy) checkSchedule() error {
	if count := len(p.Schedule); count == 0 || count >= MaxAttempts {
		return apperr.InvalidField("retry.schedule", "has %d delays; expected 1 to %d, or null for exponential backoff", count, MaxAttempts-1)
	}
	if p.Base != 0 || p.Cap != 0 {
		return apperr.InvalidField("retry.schedule", "cannot be combined with retry.base or retry.cap; remove either")
	}
	for i, delay := range p.Schedule {
		if delay < Duration(MinRetryBase) || delay > Duration(MaxRetryWait) {
			return apperr.InvalidField(fmt.Sprintf("retry.schedule[%d]", i), "is %v; expected %v to %v", delay, Duration(MinRetryBase), Duration(MaxRetryWait))
		}
	}
	return nil
}

// dropReplacedDelays lets a merge patch switch between a schedule and exponential backoff: of the two, it removes
// the one that is unchanged from before.
func (p *RetryPolicy) dropReplacedDelays(before RetryPolicy) {
	switch {
	case p.Schedule == nil || p.Base == 0 && p.Cap == 0:
	case p.Base == before.Base && p.Cap == before.Cap:
		p.Base, p.Cap = 0, 0
	case slices.Equal(p.Schedule, before.Schedule):
		p.Schedule = nil
	}
}
