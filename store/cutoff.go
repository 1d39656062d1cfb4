package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/script"
)

// GetCutoff returns a time that separates the tenant's existing events and dead letters from all that are stored after
// it returns. An empty tenant selects all tenants; the slowest of their partitions' clocks then applies.
func (s *Store) GetCutoff(ctx context.Context, tenant string) (time.Time, error) {
	replies, err := s.runOnEach(ctx, s.selectPartitions(tenant), script.ReadClock)
	if err != nil {
		return time.Time{}, err
	}
	earliest := replies[0].Time(0)
	for _, reply := range replies {
		if reply.Time(0).Before(earliest) {
			earliest = reply.Time(0)
		}
	}
	// Stored times are whole milliseconds, so the current one is included, and must end before the caller counts.
	tick.Sleep(ctx, time.Millisecond)
	return earliest.Add(time.Millisecond), ctx.Err()
}
