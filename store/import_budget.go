package store

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recapito/recapito/internal/tick"
)

const (
	// importRatio is the fraction of the memory budget that an import may fill. It is above the level at which a
	// running service trims history, and below the one at which it rejects publishes to healthy endpoints.
	importRatio      = 0.88
	importCheckBytes = 256 << 10
	// A running service checks its memory once per second, and may then trim or archive events.
	trimTimeout, evictionTimeout = 3 * time.Second, 30 * time.Second
	capacityPollInterval         = 100 * time.Millisecond

	// budgetField holds the service's Config.MemoryBudget in the format record, for imports that have none.
	budgetField = "memory-budget"
)

// recordMemoryBudget updates budgetField if it differs from this node's budget.
func (s *Store) recordMemoryBudget(ctx context.Context, format map[string]string) (err error) {
	var budget string
	if s.config.MemoryBudget != 0 {
		budget = strconv.FormatInt(s.config.MemoryBudget, 10)
	}
	if format[budgetField] != budget {
		_, err = s.updateFormat(ctx, budgetField, "", budgetField, budget)
	}
	return err
}

// reserveMemory returns when every shard has capacity for byteCount more bytes, or with an error after a timeout.
func (m *importer) reserveMemory(ctx context.Context, byteCount int) error {
	if m.uncheckedBytesLeft -= byteCount; byteCount == 0 || m.uncheckedBytesLeft >= 0 {
		return nil
	}
	format, err := m.store.updateFormat(ctx)
	if err != nil {
		return err
	}
	recordedBudget, _ := strconv.ParseInt(format[budgetField], 10, 64) // 0 if absent
	m.store.serviceBudget.Store(recordedBudget)
	// Redis' allocator rounds a value up by as much as a quarter, and importCheckBytes more follow without a check.
	requiredBytes := int64(byteCount+importCheckBytes) * 5 / 4
	shards, err := m.store.ListShards(ctx)
	for i := 0; i < len(shards) && err == nil; i++ {
		err = shards[i].waitForCapacity(ctx, requiredBytes)
	}
	if err == nil {
		m.uncheckedBytesLeft = importCheckBytes
	}
	return err
}

func (sh *Shard) waitForCapacity(ctx context.Context, byteCount int64) error {
	timeout, remedy := trimTimeout, "import again after the backlog has drained"
	if sh.store.config.Archive != nil {
		timeout, remedy = evictionTimeout, "import while the service is running, so that it moves events to the archive"
	}
	for deadline := time.Now().Add(timeout); ; {
		usage, err := sh.GetMemoryUsage(ctx)
		committed := usage.Used + usage.Reserved
		if err != nil || float64(committed+byteCount) <= importRatio*float64(usage.Budget) {
			return err
		}
		if time.Now().After(deadline) {
			return sh.store.translateSettingNamesInError(fmt.Errorf(
				"the export does not fit in the memory budget: %s of %s is used or reserved, and an import may fill %.0f%%; raise Config.MemoryBudget, or %s",
				humanize.IBytes(uint64(committed)), humanize.IBytes(uint64(usage.Budget)), 100*importRatio, remedy))
		}
		if !tick.Sleep(ctx, capacityPollInterval) {
			return ctx.Err()
		}
	}
}
