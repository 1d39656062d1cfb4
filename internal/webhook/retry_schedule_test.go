package webhook

import (
	"testing"
	"time"
)

func TestScheduleDelays(t *testing.T) {
	t.Parallel()
	policy := RetryPolicy{Schedule: []Duration{Duration(5 * time.Second), Duration(5 * time.Minute)}}
	for _, test := range []struct {
		failures int
		jitter   float64
		expected time.Duration
	}{{1, 0, 4 * time.Second}, {1, 1, 6 * time.Second}, {2, 0.5, 5 * time.Minute}, {99, 0.5, 5 * time.Minute}} {
		if got := policy.ComputeDelay(test.failures, test.jitter).Round(time.Millisecond); got != test.expected {
			t.Errorf("failure %d with jitter %v: got %v, expected %v", test.failures, test.jitter, got, test.expected)
		}
	}
}
