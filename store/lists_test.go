package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// nextMillisecond returns a time after everything stored so far, and not after anything stored later.
func (f *fixture) waitForNextMillisecond() time.Time {
	next := f.redis.Time(f.t.Context()).Val().Truncate(time.Millisecond).Add(time.Millisecond)
	redistest.WaitUntil(f.t, func() error {
		if f.redis.Time(f.t.Context()).Val().Before(next) {
			return errors.New("Redis' clock has not advanced")
		}
		return nil
	})
	return next
}

func TestEventListsIncludePinnedEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", func(s *webhook.Subscription) { s.EventTypes = []string{"order.*"} })
	tagged := func(e *webhook.Publication) { e.Tags = []string{"order:42"} }
	unmatched := func(e *webhook.Publication) { e.Type = "user.created" }

	oldPinned := f.publishMany("acme", 10)
	f.publishMany("acme", 10, unmatched, tagged)
	between := f.waitForNextMillisecond()
	newPinned := f.publishMany("acme", 10, tagged)
	start := must(f.ReadFeed(t.Context(), "acme", "", 1, 0)).Next
	f.sweep(zeroRetention)
	afterTrim := f.waitForNextMillisecond()
	fresh := f.publishMany("acme", 10, unmatched, tagged)

	expectEqualLists(t, "all", f.listEventIDs("acme", webhook.EventFilter{}), slices.Concat(oldPinned, newPinned, fresh))
	expectEqualLists(t, "by tag", f.listEventIDs("acme", webhook.EventFilter{Tag: "order:42"}), slices.Concat(newPinned, fresh))
	expectEqualLists(t, "by a tag's prefix", f.listEventIDs("acme", webhook.EventFilter{Tag: "order:4"}), nil)
	expectEqualLists(t, "by type", f.listEventIDs("acme", webhook.EventFilter{Type: "user.created"}), fresh)
	expectEqualLists(t, "until", f.listEventIDs("acme", webhook.EventFilter{Until: between}), oldPinned)
	expectEqualLists(t, "since and until", f.listEventIDs("acme", webhook.EventFilter{Since: between, Until: afterTrim}), newPinned)
	expectEqualLists(t, "before any", f.listEventIDs("acme", webhook.EventFilter{Until: time.Unix(0, 0)}), nil)

	var feed []string
	for _, e := range must(f.ReadFeed(t.Context(), "acme", "", 100, 0)).Items {
		feed = append(feed, e.ID)
	}
	expectEqualLists(t, "the feed from its floor", feed, slices.Concat(newPinned, fresh))
	_, err := f.ReadFeed(t.Context(), "acme", start, 100, 0)
	f.expectErrorCode(err, "feed_gap")
}

func TestAnOldPendingDeliveryIsOnTheFirstPage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withOrdering)
	f.publish("acme", newEvent("erased"), newEvent("in-flight"), newEvent("retrying", withOrderingKey("k")), newEvent("in-line", withOrderingKey("k")))
	f.recordResults(RetryDecision{Outcome: Retry, Wait: time.Hour}, f.claim(defaultClaimOptions)[2])
	f.expectNoError(f.EraseEvent(t.Context(), "acme", "erased"))
	f.sweep(zeroRetention)
	f.publishMany("acme", 1500)
	f.drain(Delivered)
	for _, subscription := range []string{"", "a"} {
		filter := webhook.DeliveryFilter{SubscriptionID: subscription, Status: webhook.Pending}
		page := must(f.ListDeliveries(t.Context(), "acme", filter, webhook.Paging{Limit: 2}))
		rest := must(f.ListDeliveries(t.Context(), "acme", filter, webhook.Paging{Limit: 2, Cursor: page.Next}))
		var got []string
		for _, d := range append(page.Items, rest.Items...) {
			got = append(got, d.EventID)
		}
		expectEqualLists(t, "pending", got, []string{"in-line", "retrying", "in-flight"})
		expectEqual(t, "last cursor", rest.Next, "")
	}
}

func TestFeedCursorBelongsToItsTenant(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	early := must(f.ReadFeed(t.Context(), "acme", "now", 10, 0)).Next
	f.publishMany("acme", 2)
	page := must(f.ReadFeed(t.Context(), "acme", early, 10, time.Minute))
	expectEqual(t, "events", len(page.Items), 2)
	expectEqual(t, "the cursor at the end", must(f.ReadFeed(t.Context(), "acme", page.Next, 10, 0)).Next, page.Next)

	f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
	f.publishMany("acme", 5)
	_, err := f.ReadFeed(t.Context(), "acme", page.Next, 10, 0)
	f.expectErrorCode(err, "feed_gap")
}

func TestADeliveryIsNotFoundThroughAnotherTenant(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("same"))
	f.publish("globex", newEvent("same"))
	f.drain(Exhausted)
	id := f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID
	_, err := f.GetDelivery(t.Context(), "globex", id)
	f.expectErrorCode(err, "delivery_not_found")
	f.expectErrorCode(f.RedriveDeadLetter(t.Context(), "globex", id), "dead_letter_not_found")
	expectEqual(t, "purged", must(f.PurgeDeadLetters(t.Context(), webhook.DeadLetterFilter{Tenant: "globex", IDs: []string{id}}, "", false)).Count, 0)
	expectEqual(t, "purged across tenants", must(f.PurgeDeadLetters(t.Context(), webhook.DeadLetterFilter{IDs: []string{id, id}}, "", false)).Count, 1)
}

func TestBulkRedriveProcessesEachDeadLetterOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range 4 {
		f.subscribe(fmt.Sprint("t", i), "a")
		f.publishMany(fmt.Sprint("t", i), 300, func(e *webhook.Publication) { e.Type = fmt.Sprint("type", i%2) })
	}
	f.drain(Exhausted)
	expectEqual(t, "by type", len(f.listDeadLetters(webhook.DeadLetterFilter{EventType: "type1"})), 600)
	expectEqual(t, "since now", len(f.listDeadLetters(webhook.DeadLetterFilter{Since: f.waitForNextMillisecond()})), 0)

	for _, dryRun := range []bool{true, false} {
		count, attempts := 0, 0
		for cursor, more := "", true; more; more = cursor != "" {
			progress := must(f.RedriveDeadLetters(t.Context(), webhook.DeadLetterFilter{}, cursor, dryRun))
			count, cursor = count+progress.Count, progress.Next
			attempts += len(f.drain(Exhausted)) // they fail again meanwhile
		}
		expectEqual(t, "count", count, 1200)
		expectEqual(t, "attempts made", attempts > 0, !dryRun)
	}
	for _, d := range f.listDeadLetters(webhook.DeadLetterFilter{}) {
		expectEqual(t, "attempts", d.AttemptCount, 2)
	}
	f.sweep(Retention{Events: longRetention.Events, DeadLetters: time.Hour})
	expectEqual(t, "within their retention", must(f.GetOverview(t.Context())).Dead, 1200)
	f.waitForNextMillisecond()
	f.waitForNextMillisecond()
	f.sweep(Retention{Events: longRetention.Events, DeadLetters: time.Millisecond})
	expectEqual(t, "after it", must(f.GetOverview(t.Context())).Dead, 0)
}

func TestReplayQueuesWhatIsMissing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	earlier := f.publishMany("acme", replaysPerScan+10)
	f.subscribe("acme", "a")
	f.publishMany("acme", 1)
	f.drain(Delivered)
	pending := f.publishMany("acme", 1)
	replayAll := func(request webhook.ReplayRequest) (count int) {
		for more := true; more; more = request.Cursor != "" {
			progress := must(f.ReplayEvents(t.Context(), "acme", "a", request))
			count, request.Cursor = count+progress.Count, progress.Next
		}
		return count
	}
	expectEqual(t, "all but the pending one", replayAll(webhook.ReplayRequest{DryRun: true}), len(earlier)+1)
	expectEqual(t, "the missing", replayAll(webhook.ReplayRequest{OnlyMissing: true}), len(earlier))
	expectEqualLists(t, "delivered", slices.Sorted(slices.Values(f.drain(Delivered))), slices.Concat(earlier, pending))
	expectEqual(t, "listed", len(f.listDeliveries("acme", webhook.DeliveryFilter{SubscriptionID: "a", Status: webhook.Delivered})), len(earlier)+2)
}

func TestLongJobsRunInBoundedSteps(t *testing.T) {
	t.Parallel()
	const backlog = 5000
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a", withOrdering)
	f.publishMany("acme", backlog, withOrderingKey("one long line"))
	f.recordResults(RetryDecision{Outcome: Retry, FailureKind: Gone}, f.claim(defaultClaimOptions)...)

	for _, job := range []struct {
		name  string
		start func()
		keep  Retention
		left  func() int
	}{
		{"disabling", func() {}, longRetention, func() int { return must(f.GetOverview(t.Context())).Pending }},
		{"deleting", func() { f.expectNoError(f.DeleteSubscription(t.Context(), "acme", "a")) }, longRetention, func() int { return must(f.GetOverview(t.Context())).Dead }},
		{"expiring", func() {}, zeroRetention, func() int { return int(f.redis.HLen(t.Context(), f.partitions[0].prefix+"deliveries").Val()) }},
	} {
		job.start()
		must(f.Sweep(t.Context(), job.keep))
		if left := job.left(); left == backlog || left < backlog-1000 {
			t.Fatalf("%s: one step left %d of %d", job.name, left, backlog)
		}
		f.sweep(job.keep)
		expectEqual(t, job.name, job.left(), 0)
	}
}

func TestTrimmingKeepsTheLatestNotices(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.expectNoError(f.PublishNotice(t.Context(), "notice", "memory.pressure", time.Now(), nil))
	expectEqual(t, "something to trim", must(must(f.ListShards(t.Context()))[0].TrimHistory(t.Context(), 0, longRetention)), false)
	expectEqualLists(t, "notices", f.listEventIDs(webhook.SystemTenant, webhook.EventFilter{}), []string{"notice"})
}

func TestTrimmingTakesFromTheLargestTenant(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	small, big := f.publishMany("small", 20), f.publishMany("big", 1000)
	shard := must(f.ListShards(t.Context()))[0]
	for range 5 {
		expectEqual(t, "trimmed", must(shard.TrimHistory(t.Context(), 0, longRetention)), true)
	}
	expectEqualLists(t, "the small tenant's history", f.listEventIDs("small", webhook.EventFilter{}), small)
	left := f.listEventIDs("big", webhook.EventFilter{})
	if len(left) > 600 || !slices.Equal(left, big[len(big)-len(left):]) {
		t.Fatalf("the big tenant has %d events left; expected at most its newest 600", len(left))
	}
	for must(shard.TrimHistory(t.Context(), 0, longRetention)) {
		continue
	}
	expectEqualLists(t, "in the end", f.listEventIDs("small", webhook.EventFilter{}), nil)
}
