package store

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/internal/tick"
)

const (
	// notificationInterval is the minimum time between a node's pub/sub messages. The first one is sent at once.
	notificationInterval = 25 * time.Millisecond
	// memoryCheckBytes is how much a node may store between two checks of Redis' memory.
	memoryCheckBytes = 512 << 10
)

// signals notifies goroutines of changes, within this process and, through pub/sub, on other nodes.
// A notification can be lost, so every receiver also polls.
type signals struct {
	nodeID                                           string
	sweepRequests, memoryCheckRequests, sendRequests chan struct{}
	broadcastRequests                                chan struct{}
	feedReads                                        feedReads // coalesces the reads of the watchers that a change wakes

	mu             sync.Mutex
	changedTenants map[string]struct{} // not yet sent to other nodes
	watchers       map[string]map[chan struct{}]struct{}

	bytesSinceCheck atomic.Int64
}

func newSignals() *signals {
	return &signals{
		nodeID:              newToken(),
		sweepRequests:       make(chan struct{}, 1),
		memoryCheckRequests: make(chan struct{}, 1),
		sendRequests:        make(chan struct{}, 1),
		broadcastRequests:   make(chan struct{}, 1),
		changedTenants:      map[string]struct{}{},
		watchers:            map[string]map[chan struct{}]struct{}{},
	}
}

// trySignal sends on a channel of capacity 1, unless a signal is already pending.
func trySignal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// SweepRequests signals that this node has created work for Sweep.
func (s *Store) SweepRequests() <-chan struct{} { return s.signals.sweepRequests }

// MemoryCheckRequests signals that this node has stored memoryCheckBytes since the last signal.
func (s *Store) MemoryCheckRequests() <-chan struct{} { return s.signals.memoryCheckRequests }

// signalChange wakes the tenant's partition worker and calls broadcastChange.
func (s *Store) signalChange(tenant string, addedBytes int) {
	s.findPartition(tenant).wakeWorker()
	s.signals.broadcastChange(tenant, addedBytes)
}

// broadcastChange notifies feed readers and other nodes that the tenant has new events or deliveries.
func (s *signals) broadcastChange(tenant string, addedBytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeWatchersLocked(tenant)
	if len(s.changedTenants) == 0 {
		trySignal(s.sendRequests)
	}
	s.changedTenants[tenant] = struct{}{}
	s.recordGrowth(addedBytes)
}

// recordGrowth requests a memory check for every memoryCheckBytes.
func (s *signals) recordGrowth(addedBytes int) {
	if s.bytesSinceCheck.Add(int64(addedBytes)) >= memoryCheckBytes {
		s.bytesSinceCheck.Store(0)
		trySignal(s.memoryCheckRequests)
	}
}

func (s *signals) wakeWatchersLocked(tenant string) {
	for watcher := range s.watchers[tenant] {
		trySignal(watcher)
	}
}

// watchTenant signals the tenant's changes until stop is called.
func (s *signals) watchTenant(tenant string) (changes <-chan struct{}, stop func()) {
	watcher := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers[tenant] == nil {
		s.watchers[tenant] = map[chan struct{}]struct{}{}
	}
	s.watchers[tenant][watcher] = struct{}{}
	return watcher, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.watchers[tenant], watcher); len(s.watchers[tenant]) == 0 {
			delete(s.watchers, tenant)
		}
	}
}

func (s *Store) notificationChannel() string { return s.config.Prefix + ":news" }

// sendNotifications publishes messages that hold the node's id and then tenant names, separated by spaces.
func (s *Store) sendNotifications(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.signals.sendRequests:
		}
		message := []byte(s.signals.nodeID)
		s.signals.mu.Lock()
		for tenant := range s.signals.changedTenants {
			message = append(append(message, ' '), tenant...)
		}
		clear(s.signals.changedTenants)
		s.signals.mu.Unlock()

		s.conn.Publish(ctx, s.notificationChannel(), message)
		tick.Sleep(ctx, notificationInterval)
	}
}

func (s *Store) handleNotification(message string) {
	nodeID, tenants, _ := strings.Cut(message, " ")
	if nodeID == s.signals.nodeID {
		return
	}
	s.signals.mu.Lock()
	defer s.signals.mu.Unlock()
	for tenant := range strings.FieldsSeq(tenants) {
		s.findPartition(tenant).wakeWorker()
		s.signals.wakeWatchersLocked(tenant)
	}
}
