package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// Pressure says which tenants cannot publish because memory is low.
type Pressure string

// The levels of memory pressure.
const (
	NoPressure Pressure = "none"
	Throttling Pressure = "throttling" // the largest tenants
	Rejecting  Pressure = "refusing"   // all tenants
)

// NoLimit disables a field of MemoryLimits.
const NoLimit = -1

// MemoryLimits holds the tenant sizes from which new data is rejected.
type MemoryLimits = record.MemoryLimits

// MemoryConsumer is a kind of data that takes Redis' memory.
type MemoryConsumer = record.MemoryConsumer

// throttle is the back-pressure that this node applies to a partition.
type throttle struct {
	MemoryLimits
	consumer MemoryConsumer // the largest in the partition's shard
}

var noThrottle = &throttle{MemoryLimits: MemoryLimits{TenantSize: NoLimit, Backlog: NoLimit}}

func (p *partition) getThrottle() *throttle { return cmp.Or(p.throttle.Load(), noThrottle) }

func (t *throttle) getPressure() Pressure {
	switch {
	case t.TenantSize == 0:
		return Rejecting
	case t.TenantSize != NoLimit || t.Backlog != NoLimit:
		return Throttling
	}
	return NoPressure
}

// Throttle makes this node apply the limits to the shard. Rejections name consumer, which may be empty.
func (sh *Shard) Throttle(limits MemoryLimits, consumer MemoryConsumer) {
	for _, p := range sh.partitions {
		p.throttle.Store(&throttle{limits, consumer})
	}
}

// IsThrottling reports whether a limit from Throttle applies.
func (sh *Shard) IsThrottling() bool {
	return sh.partitions[0].getThrottle().getPressure() != NoPressure
}

// ClearThrottle removes the limits.
func (sh *Shard) ClearThrottle() { sh.Throttle(noThrottle.MemoryLimits, "") }

// Pressure returns the highest level that this node applies to any shard.
func (s *Store) Pressure() Pressure {
	highest := NoPressure
	for _, p := range s.partitions {
		if pressure := p.getThrottle().getPressure(); pressure == Rejecting || highest == NoPressure {
			highest = pressure
		}
	}
	return highest
}

// FindLargestConsumer estimates which kind of data takes most of usedBytes.
func (sh *Shard) FindLargestConsumer(ctx context.Context, usedBytes int64) (MemoryConsumer, error) {
	estimates, err := sh.store.runOnEach(ctx, sh.partitions, script.EstimateMemoryUsage)
	if err != nil {
		return "", err
	}
	totals := make([]int64, len(record.MemoryConsumers))
	otherData := &totals[len(totals)-1]
	*otherData = usedBytes
	for _, estimate := range estimates {
		for i := range estimate {
			totals[i] += int64(estimate.Int(i))
			*otherData -= int64(estimate.Int(i)) * 3 / 2 // the estimates omit the allocator's rounding and Redis' buffers
		}
	}
	return record.MemoryConsumers[slices.Index(totals, slices.Max(totals))], nil
}

var consumerDescriptions = map[MemoryConsumer]struct{ name, remedy string }{
	record.PendingDeliveries:       {"pending deliveries", "fix, resume or delete their subscriptions"},
	record.DeadLetters:             {"dead letters", "redrive or purge them"},
	record.IdempotencyRecords:      {"idempotency records", "shorten Retention.IDs"},
	record.History:                 {"finished events", "retry after they have been trimmed or archived"},
	record.TenantsAndSubscriptions: {"tenants and subscriptions", "delete unused ones"},
	record.UsageRecords:            {"usage records", "wait for them to expire"},
	record.OtherData:               {"Redis' own overhead and other applications' data", "move that data to another Redis"},
}

// DescribeConsumer returns a clause that names the largest memory consumer, and how to free memory.
func (s *Store) DescribeConsumer(consumer MemoryConsumer) string {
	return s.translateSettingNames(describeConsumer(consumer))
}

func describeConsumer(consumer MemoryConsumer) string {
	description := consumerDescriptions[consumer]
	return fmt.Sprintf("%s take the most memory; %s, or raise Config.MemoryBudget", description.name, description.remedy)
}

// newRejection returns the error for data that backpressure.checkAdmission rejected, from that function's result.
func (t *throttle) newRejection(consumerIndex int, subscriptionID string) error {
	if t.TenantSize == 0 {
		return t.newExhaustedError()
	}
	detail := "memory is low and this tenant is over its share"
	if subscriptionID != "" {
		detail += ", so it cannot add to the backlog of subscription " + subscriptionID
	}
	cause := "its " + describeConsumer(record.MemoryConsumers[consumerIndex])
	if t.consumer == record.TenantsAndSubscriptions || t.consumer == record.UsageRecords || t.consumer == record.OtherData {
		cause += ". In Redis as a whole, " + describeConsumer(t.consumer)
	}
	return apperr.New(apperr.Throttled, "memory_pressure", "%s: %s", detail, cause)
}

// newExhaustedError returns the error for data that no tenant may add.
func (t *throttle) newExhaustedError() error {
	if t.consumer == "" || t.TenantSize != 0 {
		return errStoreFull
	}
	return apperr.New(errStoreFull.Kind, errStoreFull.Code, "the memory budget is full: %s", describeConsumer(t.consumer))
}
