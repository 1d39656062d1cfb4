package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// maxFeedReadsPerTenant stops one tenant's readers from occupying the connections to Redis.
	maxFeedReadsPerTenant = 2
	// The readers of a shared page are released at this rate. Otherwise thousands of goroutines would become runnable
	// at once, and every other request would queue behind their responses.
	feedBytesPerSecond = 256 << 20
	// feedResponseOverheadBytes is the data that takes as long to write as an empty response.
	feedResponseOverheadBytes = 16 << 10
)

type feedQuery struct {
	after string
	limit int
}

// feedRead is one read of the feed, shared by all readers that joined it while it was queued.
type feedRead struct {
	query       feedQuery
	execute     func() (webhook.Page[webhook.Event], error)
	readerCount int // guarded by feedReads.mu

	done chan struct{}
	page webhook.Page[webhook.Event] // page and err are set before done is closed
	err  error

	releasedCount atomic.Int64
}

// reserveReleaseDelay returns how long the next reader of the finished read must wait; 0 for the first.
func (r *feedRead) reserveReleaseDelay() time.Duration {
	responseBytes := feedResponseOverheadBytes
	for i := range r.page.Items {
		responseBytes += len(r.page.Items[i].Data)
	}
	return time.Duration(r.releasedCount.Add(1)-1) * (time.Duration(responseBytes) * time.Second / feedBytesPerSecond)
}

type tenantFeedReads struct {
	queue       []*feedRead
	queued      map[feedQuery]*feedRead
	workerCount int
}

// feedReads coalesces equal reads. Unlike singleflight, it never adds a reader to a read that has started, which could
// miss an event that was stored before the reader's call. The zero value is ready to use.
type feedReads struct {
	mu       sync.Mutex
	byTenant map[string]*tenantFeedReads
}

// share returns the result of execute, or of another reader's execute with the same tenant and query.
func (f *feedReads) share(ctx context.Context, tenant string, query feedQuery, execute func() (webhook.Page[webhook.Event], error)) (webhook.Page[webhook.Event], error) {
	read := f.join(tenant, query, execute)
	select {
	case <-read.done:
		tick.Sleep(ctx, read.reserveReleaseDelay())
		return read.page, read.err
	case <-ctx.Done():
		f.mu.Lock()
		defer f.mu.Unlock()
		read.readerCount--
		return webhook.Page[webhook.Event]{}, ctx.Err()
	}
}

func (f *feedReads) join(tenant string, query feedQuery, execute func() (webhook.Page[webhook.Event], error)) *feedRead {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byTenant == nil {
		f.byTenant = map[string]*tenantFeedReads{}
	}
	reads := f.byTenant[tenant]
	if reads == nil {
		reads = &tenantFeedReads{queued: map[feedQuery]*feedRead{}}
		f.byTenant[tenant] = reads
	}
	read := reads.queued[query]
	if read == nil {
		read = &feedRead{query: query, execute: execute, done: make(chan struct{})}
		reads.queue, reads.queued[query] = append(reads.queue, read), read
		if reads.workerCount < maxFeedReadsPerTenant {
			reads.workerCount++
			go f.runWorker(tenant)
		}
	}
	read.readerCount++
	return read
}

func (f *feedReads) runWorker(tenant string) {
	for read := f.dequeue(tenant); read != nil; read = f.dequeue(tenant) {
		read.page, read.err = read.execute()
		close(read.done)
	}
}

// dequeue returns the oldest read that still has a reader. If it returns nil, the calling worker must exit.
func (f *feedReads) dequeue(tenant string) *feedRead {
	f.mu.Lock()
	defer f.mu.Unlock()
	reads := f.byTenant[tenant]
	for len(reads.queue) > 0 {
		read := reads.queue[0]
		reads.queue[0], reads.queue = nil, reads.queue[1:] // the array must not retain the page
		if delete(reads.queued, read.query); read.readerCount > 0 {
			return read
		}
	}
	if reads.workerCount--; reads.workerCount == 0 {
		delete(f.byTenant, tenant)
	}
	return nil
}
