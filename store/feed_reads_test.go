package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

func TestFeedReadersShareOnlyReadsThatHaveNotStarted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var reads feedReads
		var finishedCount atomic.Int64
		results := make(chan string)
		execute := func() (webhook.Page[webhook.Event], error) { return webhook.Page[webhook.Event]{Next: <-results}, nil }
		startReader := func(expected string) {
			go func() {
				defer finishedCount.Add(1)
				if page, _ := reads.share(t.Context(), "acme", feedQuery{}, execute); page.Next != expected {
					t.Errorf("got the result %q, expected %q", page.Next, expected)
				}
			}()
			synctest.Wait()
		}
		for range maxFeedReadsPerTenant {
			startReader("stale")
		}
		for range 100 {
			startReader("fresh")
		}
		cancelledCtx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := reads.share(cancelledCtx, "acme", feedQuery{limit: 1}, execute)
		expectEqual(t, "a cancelled reader returns", errors.Is(err, context.Canceled), true)
		_, err = reads.share(t.Context(), "other", feedQuery{}, func() (page webhook.Page[webhook.Event], err error) { return page, nil })
		expectEqual(t, "another tenant does not wait", err, nil)

		for range maxFeedReadsPerTenant {
			results <- "stale"
		}
		results <- "fresh"
		synctest.Wait()
		expectEqual(t, "readers released at once", finishedCount.Load(), maxFeedReadsPerTenant+1)
		time.Sleep(time.Second) // on the bubble's clock
		expectEqual(t, "readers released in total", finishedCount.Load(), maxFeedReadsPerTenant+100)
		expectEqual(t, "tenants with reads", len(reads.byTenant), 0)
	})
}

func TestLongPollReadersShareTheRead(t *testing.T) {
	t.Parallel()
	const readerCount, eventBytes = 500, 50_000
	f := newFixture(t)
	cursor := must(f.ReadFeed(t.Context(), "acme", "now", 0, 0)).Next
	var readers sync.WaitGroup
	for range readerCount {
		readers.Go(func() {
			if page, err := f.ReadFeed(t.Context(), "acme", cursor, 0, time.Minute); err != nil || len(page.Items) != 1 {
				t.Errorf("got %d events and the error %v, expected 1 event", len(page.Items), err)
			}
		})
	}
	data := []byte(`"`)
	for len(data) < eventBytes {
		data = append(data, newToken()...) // incompressible
	}
	f.publish("acme", newEvent("", func(e *webhook.Publication) { e.Data = slices.Concat(data, []byte(`"`)) }))
	readers.Wait()
	if sent := must(strconv.Atoi(f.readInfoField("stats", "total_net_output_bytes"))); sent > readerCount*eventBytes/4 {
		t.Errorf("Redis sent the event about %d times for %d readers", sent/eventBytes, readerCount)
	}
}
