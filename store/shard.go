package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/recapito/recapito/store/internal/redisconn"
)

const defaultMemoryBudget = 1 << 30

// Memory is a primary's used memory and its budget, in bytes.
type Memory struct{ Used, Budget int64 }

// Shard is a primary and the partitions that it currently holds. The memory budget applies to each shard.
type Shard struct {
	store      *Store
	primary    redisconn.Primary
	partitions []*partition
}

// MissingShard is a cluster primary that cannot be read.
type MissingShard struct{ Address, Cause string }

// ListShards returns the primaries that hold partitions. If the cluster has marked some as failed, it returns
// the others and an error.
func (s *Store) ListShards(ctx context.Context) ([]*Shard, error) {
	shards, missing := s.findShards(ctx)
	if len(missing) > 0 {
		return shards, newMissingShardsError(missing)
	}
	return shards, nil
}

func (s *Store) findShards(ctx context.Context) (shards []*Shard, missing []MissingShard) {
	for _, p := range s.partitions {
		primary, err := s.conn.FindPrimary(ctx, p.prefix)
		if err != nil {
			var shard MissingShard
			if shard.Address, shard.Cause = redisconn.DescribeMissingPrimary(err); !slices.Contains(missing, shard) {
				missing = append(missing, shard)
			}
			continue
		}
		i := slices.IndexFunc(shards, func(shard *Shard) bool { return shard.primary == primary })
		if i < 0 {
			i, shards = len(shards), append(shards, &Shard{store: s, primary: primary})
		}
		shards[i].partitions = append(shards[i].partitions, p)
	}
	return shards, missing
}

// GetMemory reads the primary's used memory.
func (sh *Shard) GetMemory(ctx context.Context) (Memory, error) {
	memory, err := sh.store.readMemory(ctx, sh.primary)
	if err == nil {
		sh.recordMemory(memory)
	}
	return memory, err
}

func (s *Store) readMemory(ctx context.Context, primary redisconn.Primary) (Memory, error) {
	info, err := primary.ReadInfo(ctx, "memory")
	if err != nil {
		return Memory{}, err
	}
	budget := s.selectMemoryBudget(info.Int("maxmemory"))
	// Replication buffers are temporary, so history is not trimmed for them. Redis reports them in one sum with
	// the append-only file's buffer, which does count.
	replicationBytes := max(info.Int("mem_not_counted_for_evict")-info.Int("mem_aof_buffer"), 0)
	return Memory{Used: info.Int("used_memory") - replicationBytes, Budget: budget}, nil
}

// selectMemoryBudget stays below maxmemory, where Redis rejects publishes before any history would be trimmed.
func (s *Store) selectMemoryBudget(maxMemory int64) int64 {
	configured, limit := cmp.Or(s.config.MemoryBudget, s.serviceBudget.Load(), s.config.DefaultMemoryBudget), maxMemory/4*3
	if limit > 0 && configured > limit {
		s.budgetCapWarning.Do(func() {
			s.config.Logger.Warn().Int64("configured_bytes", configured).Int64("budget_bytes", limit).
				Msg("the memory budget is capped at 75% of Redis' maxmemory")
		})
		return limit
	}
	return cmp.Or(configured, limit, defaultMemoryBudget)
}
