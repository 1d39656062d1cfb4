package store

import "time"

// revocationCutoff prevents a worker from revoking an expired lease whose result it has not recorded yet. After a Redis
// outage, all leases have expired, and recording their results takes several calls.
//
// An attempt ends before its lease expires. So when a reply reports the Redis time T, the worker has the result of each
// of its leases that expired by T. Once those results are recorded, T is a safe cutoff.
type revocationCutoff struct {
	lastReplyAt     time.Time // Redis' time in the latest reply
	candidate       time.Time
	unrecordedCount int // of the results that were queued when candidate was chosen
}

// computeCutoff returns the cutoff for a call that records the first resultCount of queuedCount results.
// The zero time means that the call must revoke no lease.
func (c *revocationCutoff) computeCutoff(queuedCount, resultCount int) time.Time {
	if c.unrecordedCount == 0 {
		c.candidate, c.unrecordedCount = c.lastReplyAt, queuedCount
	}
	if c.unrecordedCount > resultCount {
		return time.Time{}
	}
	return c.candidate
}

// recordReply is called after a successful call that recorded resultCount results.
func (c *revocationCutoff) recordReply(redisTime time.Time, resultCount int) {
	c.lastReplyAt, c.unrecordedCount = redisTime, max(c.unrecordedCount-resultCount, 0)
}
