package store

import (
	"context"
	"errors"

	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// The columns of the reply of script.ReadSizes.
const (
	largestTenantColumn = iota
	largestTrimmableColumn
	largestUntrimmableColumn
	reservedBytesColumn
)

// MemoryUsage is a shard's memory, and the approximate sizes of its largest tenants, in bytes.
type MemoryUsage struct {
	Memory
	// Reserved is what the pending deliveries will add if they become dead letters.
	Reserved int64

	LargestTenant      int64
	LargestTrimmable   int64 // among the tenants that have events which trimming has not checked
	LargestUntrimmable int64 // among the largest tenants that have little history left to trim
}

// GetMemoryUsage reads the shard's used memory and tenant sizes. A size is 0 if there is no such tenant.
func (sh *Shard) GetMemoryUsage(ctx context.Context) (MemoryUsage, error) {
	memory, err := sh.GetMemory(ctx)
	if err != nil {
		return MemoryUsage{}, err
	}
	sizes, err := sh.readSizes(ctx)
	usage := MemoryUsage{
		Memory:             memory,
		LargestTenant:      max(findColumnMax(sizes, largestTenantColumn), 0),
		LargestTrimmable:   max(findColumnMax(sizes, largestTrimmableColumn), 0),
		LargestUntrimmable: max(findColumnMax(sizes, largestUntrimmableColumn), 0),
	}
	for _, row := range sizes {
		usage.Reserved += int64(row.Int(reservedBytesColumn))
	}
	return usage, err
}

func (sh *Shard) readSizes(ctx context.Context) ([]redisconn.Reply, error) {
	return sh.store.runOnEach(ctx, sh.partitions, script.ReadSizes)
}

func findColumnMax(rows []redisconn.Reply, column int) int64 {
	largest := -1
	for _, row := range rows {
		largest = max(largest, row.Int(column))
	}
	return int64(largest)
}

// TrimHistory removes some of the oldest finished events of the largest tenants, but of none below minTenantSize
// bytes. It reports whether any tenant had history to examine, which none has with an archive.
func (sh *Shard) TrimHistory(ctx context.Context, minTenantSize int64, retention Retention) (bool, error) {
	sizes, err := sh.readSizes(ctx)
	largest := findColumnMax(sizes, largestTrimmableColumn)
	if err != nil || largest < minTenantSize {
		return false, err
	}
	minSize, isEarly := max(largest*3/4, minTenantSize), false
	for i, p := range sh.partitions { // not pipelined, so that other calls can run in between
		if int64(sizes[i].Int(largestTrimmableColumn)) >= minSize && err == nil {
			var trimmed redisconn.Reply
			trimmed, err = sh.store.run(ctx, p, script.TrimHistory, minSize, retention.IDs.Milliseconds(), retention.Events.Milliseconds())
			isEarly = isEarly || err == nil && trimmed.Bool(0)
		}
	}
	if isEarly {
		return err == nil, errors.Join(err, sh.store.ReportEarlyTrim(ctx, TrimForMemory, retention.Events))
	}
	return err == nil, err
}
