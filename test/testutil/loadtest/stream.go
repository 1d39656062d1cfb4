package loadtest

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// Stream publishes one tenant's events in index order, one request at a time, while faults are injected.
// After a transport error or a 503 it fails over to the next node. Any other unexpected status stops it.
type Stream struct {
	Tenant      string
	AppendEvent EventEncoder
	Nodes       []testbed.Client
	Tracker     *Tracker
	Rate        float64 // maximum events per second
	// Retry resends a failed request until it is accepted, and treats 200 (duplicate) as accepted.
	// Without it, the events of a failed request are skipped.
	Retry bool

	NextBatchSize func() int  // optional; the default is 1
	IsThrottled   func() bool // optional; nothing is published while it returns true

	nodeIndex int
}

// StartStreams runs the streams until stop is called or t is cleaned up. stop fails t if a stream had an error.
func StartStreams(t testbed.T, streams []*Stream) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var group errgroup.Group
	for _, stream := range streams {
		group.Go(func() error {
			err := stream.run(ctx)
			if err != nil {
				t.Logf("stream stopped: %v", err) // The caller may time out before it calls stop.
			}
			return err
		})
	}
	t.Cleanup(func() {
		cancel()
		_ = group.Wait() // logged above
	})
	return func() {
		t.Helper()
		cancel()
		if err := group.Wait(); err != nil {
			t.Fatalf("%v", err)
		}
	}
}

func (s *Stream) run(ctx context.Context) error {
	for next := 0; ctx.Err() == nil; {
		if s.IsThrottled != nil && s.IsThrottled() {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		count := 1
		if s.NextBatchSize != nil {
			count = s.NextBatchSize()
		}
		due := time.Now().Add(time.Duration(float64(count) / s.Rate * float64(time.Second)))
		if err := s.publishRange(ctx, next, next+count); err != nil {
			return err
		}
		next += count
		time.Sleep(time.Until(due))
	}
	return nil
}

// publishRange publishes events first to end-1 in one request.
func (s *Stream) publishRange(ctx context.Context, first, end int) error {
	path, body := formatEventsPath(s.Tenant), s.AppendEvent(nil, first)
	if end-first > 1 {
		path, body = formatBatchPath(s.Tenant), s.AppendEvent.appendBatch(nil, first, end)
	}
	for ctx.Err() == nil {
		err := postEvents(s.Nodes[s.nodeIndex], path, body)
		status := GetStatus(err)
		if err == nil || s.Retry && status == http.StatusOK {
			s.Tracker.RecordAccepted(first, end)
			return nil
		}
		if status != 0 && status != http.StatusServiceUnavailable {
			return fmt.Errorf("publish event %d to %s: %w", first, path, err)
		}
		s.Tracker.recordFailedPublish()
		s.nodeIndex = (s.nodeIndex + 1) % len(s.Nodes)
		if !s.Retry {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}
