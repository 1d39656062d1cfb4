package store

import (
	"strconv"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/recapito/recapito/store/internal/redisconn"
)

// partition is a set of keys in one hash slot.
type partition struct {
	index        int
	prefix       string
	wakeups      chan struct{}            // signals the worker that a delivery may be due or a publish is queued
	throttle     atomic.Pointer[throttle] // nil means noThrottle
	publishQueue publishQueue

	pairing         pairingState
	archiverWakeups chan struct{}
	archiverErr     atomic.Pointer[error] // of this node's last step
	memoryPermille  atomic.Int64          // of its shard's budget that is used
	lastEvictionAt  atomic.Int64          // by any node, in milliseconds
}

// newPartitions gives each partition the hash tag whose slot is in the middle of an equal share of all slots,
// so that the primaries of a cluster get similar numbers of partitions.
func newPartitions(prefix string, count int) []*partition {
	indexBySlot := make(map[int]int, count)
	for i := range count {
		indexBySlot[(2*i+1)*redisconn.SlotCount/(2*count)] = i
	}
	partitions := make([]*partition, count)
	for n := 0; len(indexBySlot) > 0; n++ {
		tag := strconv.Itoa(n)
		slot := redisconn.HashSlot(tag)
		if i, ok := indexBySlot[slot]; ok {
			partitions[i] = &partition{
				index: i, prefix: prefix + ":{" + tag + "}:", wakeups: make(chan struct{}, 1), archiverWakeups: make(chan struct{}, 1),
			}
			delete(indexBySlot, slot)
		}
	}
	return partitions
}

func hashTenant(tenant string) uint64 { return xxhash.Sum64String(tenant) }

func (s *Store) findPartition(tenant string) *partition {
	return s.findPartitionByHash(hashTenant(tenant))
}

func (s *Store) findPartitionByHash(tenantHash uint64) *partition {
	return s.partitions[tenantHash%uint64(len(s.partitions))]
}

// selectPartitions returns the tenant's partition, or all partitions if tenant is empty.
func (s *Store) selectPartitions(tenant string) []*partition {
	if tenant == "" {
		return s.partitions
	}
	return []*partition{s.findPartition(tenant)}
}

func (p *partition) wakeWorker() { trySignal(p.wakeups) }
