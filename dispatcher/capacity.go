package dispatcher

import (
	"math"
	"sync/atomic"

	"github.com/recapito/recapito/store"
)

const (
	// MaxAttemptsInFlight limits a node's concurrent attempts, unless Config.MaxAttempts is lower.
	MaxAttemptsInFlight = 4096
	maxBytesInFlight    = 192 << 20 // of event data; a request uses about twice its event's size

	// These are fractions of the attempt limit.
	maxShare       = 1.0 / 4
	minShare       = 1.0 / 512
	shareOfOneCall = 1.0 / 16 // a call applies the free capacity at its start to all its claims
)

// capacity limits a node's sockets and memory, and stops unresponsive endpoints from using all of them.
type capacity struct {
	attemptLimit    int
	attempts, bytes atomic.Int64
}

func (c *capacity) acquire(claim *store.Claim) {
	c.attempts.Add(1)
	c.bytes.Add(int64(claim.DataSize()))
}

func (c *capacity) release(claim *store.Claim) {
	c.attempts.Add(-1)
	c.bytes.Add(-int64(claim.DataSize()))
}

// computeFree returns the free capacity. With an attemptLimit of 4,096, one subscription may have 1,024 attempts
// in flight when the node is idle, 64 when it is half full, and 8 from 70% full.
func (c *capacity) computeFree() store.ClaimOptions {
	slots, bytes := c.attemptLimit-int(c.attempts.Load()), maxBytesInFlight-int(c.bytes.Load())
	if slots <= 0 || bytes <= 0 {
		return store.ClaimOptions{}
	}
	limit := float64(c.attemptLimit)
	free := min(float64(slots)/limit, float64(bytes)/maxBytesInFlight)
	share := math.Ceil(limit * max(maxShare*math.Pow(free, 4), minShare))
	return store.ClaimOptions{
		Slots: slots, SlotsPerCall: int(math.Ceil(limit * shareOfOneCall)), Bytes: bytes, Share: int(share), PercentFree: int(100 * free),
	}
}
