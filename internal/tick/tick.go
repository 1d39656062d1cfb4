// Package tick aligns the periodic work of a process. An idle process spends most of its CPU time on waking threads,
// so loops that wake at the same instant cost little more than one. Each process has its own phase, so nodes do not
// synchronize.
package tick

import "time"

var startedAt = time.Now()

// ComputeDelay returns the time until the next multiple of interval since the process started. It is at most interval.
func ComputeDelay(interval time.Duration) time.Duration {
	return interval - time.Since(startedAt)%interval
}

// After is time.After(ComputeDelay(interval)).
func After(interval time.Duration) <-chan time.Time { return time.After(ComputeDelay(interval)) }
