// Package loadtest has the load generators, delivery tracker and receiver of the benchmarks, chaos runs and e2e tests.
//
// A Generator publishes a fixed number of events, and a Stream publishes until it is stopped. A Receiver records
// deliveries in a Tracker, which identifies events by index and stores no payloads.
package loadtest

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// Generator publishes events 0 to Events-1. Any status other than 202 is an error.
type Generator struct {
	Events       int
	AppendEvent  EventEncoder
	EventSize    int      // capacity to preallocate per event, in bytes
	Tenants      []string // requests are distributed round-robin
	NamesTenants bool     // each event has a tenant field, so batches use the cross-tenant route
	BatchSize    int      // events per request; 0 uses the single-event route
	Publishers   int      // concurrent requests in Publish
}

// CountRequests returns the number of requests needed to publish all events.
func (g *Generator) CountRequests() int {
	size := max(1, g.BatchSize)
	return (g.Events + size - 1) / size
}

// BuildRequest returns the path and body of request n.
func (g *Generator) BuildRequest(n int) (path string, body []byte) {
	tenant, size := g.Tenants[n%len(g.Tenants)], max(1, g.BatchSize)
	body = make([]byte, 0, size*g.EventSize)
	if g.BatchSize == 0 {
		return formatEventsPath(tenant), g.AppendEvent(body, n)
	}
	if path = formatBatchPath(tenant); g.NamesTenants {
		path = "/v1/events/batch"
	}
	return path, g.AppendEvent.appendBatch(body, n*size, min((n+1)*size, g.Events))
}

// SendRequest sends request n once. An unexpected status is returned as a *StatusError.
func (g *Generator) SendRequest(client testbed.Client, n int) error {
	path, body := g.BuildRequest(n)
	if err := postEvents(client, path, body); err != nil {
		return fmt.Errorf("request %d of %d, to %s: %w", n+1, g.CountRequests(), path, err)
	}
	return nil
}

// Publish runs a closed loop: each publisher waits for a response before it sends its next request.
func (g *Generator) Publish(client testbed.Client) error {
	return RunParallel(g.CountRequests(), g.Publishers, func(n int) error { return g.SendRequest(client, n) })
}

// PublishAtRate sends rate requests per second until all are sent or ctx is done, and returns their send times.
// The loop is open, so a stall counts against every request scheduled during it (no coordinated omission).
func (g *Generator) PublishAtRate(ctx context.Context, client testbed.Client, rate int) (sentAt []time.Time, err error) {
	const maxInFlight, timerTolerance = 2000, 5 * time.Millisecond
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	start := time.Now()
	for n := 0; n < g.CountRequests() && (n == 0 || ctx.Err() == nil); n++ {
		due := start.Add(time.Duration(n) * time.Second / time.Duration(rate))
		if time.Sleep(time.Until(due)); time.Since(due) < timerTolerance {
			due = time.Now() // Normal timer jitter is not the service's latency.
		}
		sentAt = append(sentAt, due)
		group.Go(func() error { return g.SendRequest(client, n) })
	}
	return sentAt, group.Wait()
}

// RunParallel runs jobs 0 to jobCount-1 on workerCount goroutines, and stops at the first error.
func RunParallel(jobCount, workerCount int, runJob func(job int) error) error {
	group, ctx := errgroup.WithContext(context.Background())
	var next atomic.Int64
	for range workerCount {
		group.Go(func() error {
			for job := int(next.Add(1)) - 1; job < jobCount && ctx.Err() == nil; job = int(next.Add(1)) - 1 {
				if err := runJob(job); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
