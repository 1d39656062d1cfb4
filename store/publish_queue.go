package store

import (
	"context"
	"slices"
	"sync"

	"github.com/recapito/recapito/store/internal/redisconn"
)

// publishRequest is one caller's part of a batchCall.
type publishRequest struct {
	ctx    context.Context
	tenant string
	events []outgoingEvent
	size   batchSize

	done     chan error
	outcomes redisconn.Reply // one for each event
	throttle *throttle       // at the time of the call
}

// commitMode is the path by which queued requests reach Redis.
type commitMode int

const (
	// viaWorker adds them to the partition worker's call, which can also claim their deliveries.
	viaWorker commitMode = iota
	// direct uses separate calls. It applies without a worker and after a failure, so that a full Redis or a missing
	// replica does not block deliveries, and a failure to claim does not block publishes.
	direct
)

// publishQueue holds a partition's publish requests for group commit.
type publishQueue struct {
	sync.Mutex
	requests      []*publishRequest
	lastBatchSize int

	workerReady      bool // a worker is running, and its last call succeeded
	lastCommitFailed bool // the last call with events failed
	directRunning    bool // commitDirectly is running
}

func (q *publishQueue) mode() commitMode {
	if q.workerReady && !q.lastCommitFailed {
		return viaWorker
	}
	return direct
}

// updatePublishQueue calls update under the lock. If requests remain, it wakes the worker or starts commitDirectly.
func (s *Store) updatePublishQueue(p *partition, update func(*publishQueue)) {
	q := &p.publishQueue
	q.Lock()
	defer q.Unlock()
	update(q)
	switch {
	case len(q.requests) == 0:
	case q.mode() == viaWorker:
		p.wakeWorker()
	case !q.directRunning:
		q.directRunning = true
		go s.commitDirectly(p)
	}
}

func (s *Store) enqueuePublishRequest(r *publishRequest) {
	s.updatePublishQueue(s.findPartition(r.tenant), func(q *publishQueue) { q.requests = append(q.requests, r) })
}

func (s *Store) setWorkerReady(p *partition, ready bool) {
	s.updatePublishQueue(p, func(q *publishQueue) { q.workerReady = ready })
}

// requeuePublishRequests returns the requests of a failed call to the front of the queue.
func (s *Store) requeuePublishRequests(p *partition, requests []*publishRequest) {
	if len(requests) > 0 {
		s.updatePublishQueue(p, func(q *publishQueue) { q.requests, q.lastCommitFailed = slices.Concat(requests, q.requests), true })
	}
}

// takePublishRequests removes the requests for one call from the queue, or none if the queue is in another mode.
func (s *Store) takePublishRequests(p *partition, mode commitMode) (requests []*publishRequest) {
	s.updatePublishQueue(p, func(q *publishQueue) {
		var size batchSize
		maxCount := balanceBatchSize(q.lastBatchSize, len(q.requests))
		for q.mode() == mode && len(q.requests) > 0 && len(requests) < maxCount && !size.isFull() {
			r := q.requests[0]
			q.requests[0], q.requests = nil, q.requests[1:]
			if err := r.ctx.Err(); err != nil {
				r.done <- redisconn.UnavailableError{Cause: err}
				continue
			}
			requests = append(requests, r)
			size.add(r.size)
		}
		q.lastBatchSize = len(requests)
		if mode == direct {
			q.directRunning = len(requests) > 0
		}
	})
	return requests
}

func (s *Store) commitDirectly(p *partition) {
	for requests := s.takePublishRequests(p, direct); len(requests) > 0; requests = s.takePublishRequests(p, direct) {
		batch := &batchCall{token: newToken(), requests: requests}
		c := batch.buildCall(p)
		s.runAll(context.Background(), []*call{c})
		s.updatePublishQueue(p, func(q *publishQueue) { q.lastCommitFailed = c.Err != nil })
		if c.Err != nil {
			for _, r := range requests {
				r.done <- c.Err
			}
			continue
		}
		p.wakeWorker()
		batch.readReply(c.Reply)
		s.completeBatch(batch)
	}
}
