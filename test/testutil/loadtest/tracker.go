package loadtest

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// TrackerOptions describes the deliveries that a Tracker expects.
type TrackerOptions struct {
	Endpoints int // number of endpoints; the default is 1
	Events    int // number of events to preallocate for
	// IsRouted reports whether an event is sent to an endpoint. If nil, every event is sent to every endpoint.
	IsRouted func(index, endpoint int) bool
	// GetOrderingKey returns ok if the delivery must arrive in index order within key. If nil, order is not checked.
	GetOrderingKey func(index, endpoint int) (key int, ok bool)
}

// Counts is a snapshot of a Tracker's counters.
type Counts struct {
	Accepted        int // events
	FailedPublishes int // requests that ended in a transport error or a 503
	Expected        int // deliveries of the accepted events
	Delivered       int // distinct deliveries
	Duplicates      int
	OutOfOrder      int
	Invalid         int // requests that failed validation
}

// Backlog estimates the number of outstanding deliveries. A delivery can arrive before its event is acknowledged.
func (c Counts) Backlog() int { return max(c.Expected-c.Delivered, 0) }

// Tracker records which events of a sequence were accepted and delivered. It is safe for concurrent use.
type Tracker struct {
	options   TrackerOptions
	createdAt time.Time

	mu              sync.Mutex
	counts          Counts
	accepted        []int
	deliveredAfter  []time.Duration // first delivery since createdAt, at index*Endpoints+endpoint; 0 if none
	lastIndexByKey  map[int]int
	lastDeliveredAt time.Time
	firstErr        error
}

// NewTracker returns an empty tracker.
func NewTracker(options TrackerOptions) *Tracker {
	options.Endpoints = max(1, options.Endpoints)
	return &Tracker{
		options: options, createdAt: time.Now(), lastIndexByKey: map[int]int{},
		deliveredAfter: make([]time.Duration, options.Events*options.Endpoints),
	}
}

// RecordAccepted records that events first to end-1 were acknowledged. Stream calls it; Generator does not.
func (t *Tracker) RecordAccepted(first, end int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for index := first; index < end; index++ {
		t.accepted = append(t.accepted, index)
		t.counts.Accepted++
		for endpoint := range t.options.Endpoints {
			if t.isRouted(index, endpoint) {
				t.counts.Expected++
			}
		}
	}
}

func (t *Tracker) recordFailedPublish() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.FailedPublishes++
}

// RecordDelivery records a successful delivery, which may precede RecordAccepted.
func (t *Tracker) RecordDelivery(at time.Time, index, endpoint int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isDelivered(index, endpoint) {
		t.counts.Duplicates++
		return
	}
	offset := t.getOffset(index, endpoint)
	if growth := offset + 1 - len(t.deliveredAfter); growth > 0 {
		t.deliveredAfter = append(t.deliveredAfter, make([]time.Duration, growth)...)
	}
	t.deliveredAfter[offset] = max(1, at.Sub(t.createdAt))
	t.counts.Delivered++
	if at.After(t.lastDeliveredAt) {
		t.lastDeliveredAt = at
	}
	if t.options.GetOrderingKey == nil {
		return
	}
	if key, ok := t.options.GetOrderingKey(index, endpoint); ok {
		if index < t.lastIndexByKey[key] {
			t.counts.OutOfOrder++
		}
		t.lastIndexByKey[key] = max(t.lastIndexByKey[key], index)
	}
}

// RecordInvalid records a request that failed validation. WaitForDeliveries returns the first such error.
func (t *Tracker) RecordInvalid(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Invalid++
	t.firstErr = cmp.Or(t.firstErr, err)
}

// WaitForDeliveries waits for count distinct deliveries, and returns the time of the last one.
// It reports the remainder as lost once nothing has arrived for idleTimeout.
func (t *Tracker) WaitForDeliveries(count int, idleTimeout time.Duration) (time.Time, error) {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		t.mu.Lock()
		missing, last, err := count-t.counts.Delivered, t.lastDeliveredAt, t.firstErr
		t.mu.Unlock()
		if err != nil || missing <= 0 {
			return last, err
		}
		if min(time.Since(start), time.Since(last)) > idleTimeout {
			return last, fmt.Errorf("%d of %d deliveries were lost: nothing has arrived for %v", missing, count, idleTimeout)
		}
	}
}

// ComputeLatencies returns the seconds from sentAt[index] to each event's delivery to endpoint 0.
func (t *Tracker) ComputeLatencies(sentAt []time.Time) []float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	latencies := make([]float64, len(sentAt))
	for index, at := range sentAt {
		latencies[index] = t.createdAt.Add(t.deliveredAfter[t.getOffset(index, 0)]).Sub(at).Seconds()
	}
	return latencies
}

// IsDelivered reports whether the event has been delivered to the endpoint.
func (t *Tracker) IsDelivered(index, endpoint int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isDelivered(index, endpoint)
}

// ListAccepted returns the indexes of the accepted events.
func (t *Tracker) ListAccepted() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.accepted)
}

// CountMissing returns the exact number of deliveries of accepted events that have not arrived.
func (t *Tracker) CountMissing() (missing int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, index := range t.accepted {
		for endpoint := range t.options.Endpoints {
			if !t.isDelivered(index, endpoint) && t.isRouted(index, endpoint) {
				missing++
			}
		}
	}
	return missing
}

// SumCounts returns the total of the trackers' counters.
func SumCounts(trackers ...*Tracker) (total Counts) {
	for _, t := range trackers {
		t.mu.Lock()
		total.Accepted += t.counts.Accepted
		total.FailedPublishes += t.counts.FailedPublishes
		total.Expected += t.counts.Expected
		total.Delivered += t.counts.Delivered
		total.Duplicates += t.counts.Duplicates
		total.OutOfOrder += t.counts.OutOfOrder
		total.Invalid += t.counts.Invalid
		t.mu.Unlock()
	}
	return total
}

func (t *Tracker) getOffset(index, endpoint int) int { return index*t.options.Endpoints + endpoint }

func (t *Tracker) isDelivered(index, endpoint int) bool {
	offset := t.getOffset(index, endpoint)
	return offset < len(t.deliveredAfter) && t.deliveredAfter[offset] != 0
}

func (t *Tracker) isRouted(index, endpoint int) bool {
	return t.options.IsRouted == nil || t.options.IsRouted(index, endpoint)
}
