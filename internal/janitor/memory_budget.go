package janitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recapito/recapito/store"
)

// Thresholds, as fractions of the memory budget. The margins between them absorb the data written between two checks.
// The first five apply to committed memory, which includes the reserve for pending deliveries.
const (
	// releaseRatio ends throttling. It is below trimRatio, so that throttling does not flap.
	releaseRatio = 0.78
	// From trimRatio the largest tenants lose history, and those that have none left cannot add to a backlog.
	trimRatio = 0.80
	// From strictRatio the largest tenants cannot add to a backlog even if they have history left.
	strictRatio = 0.85
	// Below trimAllRatio, a throttled tenant's backlog causes no smaller tenant to lose history.
	trimAllRatio = 0.88
	// From backlogStopRatio no tenant can add to a backlog.
	backlogStopRatio = 0.95

	// From forceThrottleRatio the largest tenants cannot publish at all, and from rejectRatio none can.
	forceThrottleRatio = 0.92
	rejectRatio        = 0.97

	// inFlightBytes is the memory that one call and its buffers can add before the next check. It exceeds the margins of a small budget.
	inFlightBytes = 2 << 20

	noticeInterval = 5 * time.Minute
)

// memoryState is a shard's usage, as fractions of its budget.
type memoryState struct {
	store.MemoryUsage
	usedRatio      float64
	projectedRatio float64 // with inFlightBytes
	committedRatio float64 // with the reserve too
}

func newMemoryState(usage store.MemoryUsage) memoryState {
	budget := float64(usage.Budget)
	state := memoryState{MemoryUsage: usage, usedRatio: float64(usage.Used) / budget}
	state.projectedRatio = state.usedRatio + min(inFlightBytes/budget, 0.1)
	state.committedRatio = state.projectedRatio + float64(usage.Reserved)/budget
	return state
}

// computeShare returns the size from which a tenant is among the largest: it is not much smaller than those that lose history.
func (m memoryState) computeShare() int64 { return max(m.LargestTenant/2, m.LargestTrimmable*3/4, 1) }

// hasTenantOverShare reports whether one of the largest tenants cannot be shrunk by trimming.
func (m memoryState) hasTenantOverShare() bool { return m.LargestUntrimmable >= m.computeShare() }

// computeMinTrimSize returns the size below which a tenant keeps its history.
func (m memoryState) computeMinTrimSize() int64 {
	switch {
	case !m.hasTenantOverShare() || m.usedRatio >= backlogStopRatio:
		return 0
	case m.committedRatio < trimAllRatio:
		return m.LargestUntrimmable * 3 / 4
	}
	return m.LargestUntrimmable / 64 // a burst can pass trimAllRatio, and trimming a tiny tenant frees next to nothing
}

func (m memoryState) computeLimits(wasThrottling, isTrimming bool) store.MemoryLimits {
	limits := store.MemoryLimits{TenantSize: store.NoLimit, Backlog: store.NoLimit, IsStrict: m.committedRatio >= strictRatio}
	switch {
	case limits.IsStrict:
		limits.Backlog = max(scaleDown(m.LargestTenant/2, m.committedRatio, trimAllRatio, backlogStopRatio), 1)
	case m.hasTenantOverShare() && (m.committedRatio >= trimRatio || wasThrottling && m.committedRatio >= releaseRatio),
		wasThrottling && isTrimming: // new events of its healthy endpoints make a tenant trimmable for a moment
		limits.Backlog = m.computeShare()
	}
	if m.usedRatio >= rejectRatio {
		limits.TenantSize = 0
	} else if m.projectedRatio >= forceThrottleRatio {
		limits.TenantSize = max(scaleDown(m.LargestTenant/2, m.usedRatio, trimAllRatio, rejectRatio), 1)
	}
	return limits
}

// scaleDown returns a value that falls linearly from size at startRatio to 0 at endRatio.
func scaleDown(size int64, ratio, startRatio, endRatio float64) int64 {
	return int64(float64(size) * min((endRatio-ratio)/(endRatio-startRatio), 1))
}

func (j *Janitor) enforceMemoryBudget(ctx context.Context) (hasMore bool, err error) {
	shards, err := j.config.Store.ListShards(ctx)
	for _, shard := range shards {
		isTrimming, shardErr := j.enforceShardBudget(ctx, shard)
		hasMore, err = hasMore || isTrimming, errors.Join(err, shardErr)
	}
	return hasMore, err
}

func (j *Janitor) enforceShardBudget(ctx context.Context, shard *store.Shard) (isTrimming bool, err error) {
	usage, err := shard.GetMemoryUsage(ctx)
	if err != nil {
		return false, err
	}
	state := newMemoryState(usage)
	var trimErr error // must not prevent back-pressure
	if state.committedRatio >= trimRatio {
		isTrimming, trimErr = shard.TrimHistory(ctx, state.computeMinTrimSize(), j.getRetention())
	}
	limits := state.computeLimits(shard.IsThrottling(), isTrimming)
	if limits.Backlog == store.NoLimit {
		shard.ClearThrottle()
		return isTrimming, trimErr
	}
	consumer, err := shard.FindLargestConsumer(ctx, usage.Used)
	shard.Throttle(limits, consumer)
	if err == nil {
		err = j.reportPressure(ctx, usage.Memory, consumer)
	}
	return isTrimming, errors.Join(trimErr, err)
}

// reportPressure derives the notice's id from the period, so that the notices of all nodes are deduplicated to one.
func (j *Janitor) reportPressure(ctx context.Context, memory store.Memory, consumer store.MemoryConsumer) error {
	now := time.Now()
	period := now.Truncate(noticeInterval)
	if period.Equal(j.reportedPeriod) {
		return nil
	}
	pressure := j.config.Store.Pressure()
	err := j.config.Store.PublishNotice(ctx, fmt.Sprintf("%032x", period.Unix()), "memory.pressure", now,
		map[string]any{"used_bytes": memory.Used, "budget_bytes": memory.Budget, "pressure": pressure, "largest_consumer": consumer})
	if err == nil {
		j.reportedPeriod = period
		j.config.Logger.Warn().Int64("used_bytes", memory.Used).Int64("budget_bytes", memory.Budget).Str("pressure", string(pressure)).
			Msg("memory is low, so some publishes are rejected: " + j.config.Store.DescribeConsumer(consumer))
	}
	return err
}
