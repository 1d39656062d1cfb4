package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/record"
)

// The archiver's thresholds, as fractions of the memory budget. All are below those at which publishes are rejected.
const (
	evictionRatio   = 0.50 // finished events are evicted early
	lowBacklogRatio = 0.62 // queues are kept short
	slowdownRatio   = 0.66 // publishes are delayed while the archiver catches up

	slowdownPerEvent = time.Millisecond // at 10 points above slowdownRatio
	maxSlowdown      = 2 * time.Second
)

func (p *partition) memoryRatio() float64 { return float64(p.memoryPermille.Load()) / 1000 }

// recordMemory passes a reading of the shard's memory to its partitions' archivers.
func (sh *Shard) recordMemory(memory Memory) {
	for _, p := range sh.partitions {
		p.memoryPermille.Store(1000 * memory.Used / memory.Budget)
		if p.memoryRatio() >= evictionRatio {
			trySignal(p.archiverWakeups)
		}
	}
}

// refreshMemoryRatio reads the memory again if it was high, since the last eviction has lowered it. Otherwise
// the janitor's readings suffice.
func (s *Store) refreshMemoryRatio(ctx context.Context, p *partition) error {
	if p.memoryRatio() < evictionRatio {
		return nil
	}
	primary, err := s.conn.FindPrimary(ctx, p.prefix)
	if err != nil {
		return err
	}
	memory, err := s.readMemory(ctx, primary)
	if err == nil {
		p.memoryPermille.Store(1000 * memory.Used / memory.Budget)
	}
	return err
}

func (p *partition) chooseBacklogThreshold() int {
	if p.memoryRatio() >= lowBacklogRatio {
		return record.LowBacklogThreshold
	}
	return record.BacklogThreshold
}

// waitForArchiver delays a publish while events arrive faster than they are archived, so that a burst is slowed
// to the disk's rate instead of rejected. It does not delay while nothing is being evicted, since that would not help.
func (s *Store) waitForArchiver(ctx context.Context, p *partition, size batchSize) {
	overshoot := (p.memoryRatio() - slowdownRatio) * 10
	if overshoot <= 0 || time.Since(time.UnixMilli(p.lastEvictionAt.Load())) > 2*pollInterval {
		return
	}
	const typicalEventBytes = 2000 // in Redis, with one delivery
	eventCount := float64(size.estimateMemory()) / typicalEventBytes
	factor := overshoot * overshoot
	factor *= max(factor, 1) // it rises steeply toward the rejection threshold, in case the archive is very slow
	tick.Sleep(ctx, min(time.Duration(factor*eventCount*float64(slowdownPerEvent)), maxSlowdown))
}
