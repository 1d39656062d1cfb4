package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
	"github.com/recapito/recapito/test/testutil/archivetest"
	"github.com/recapito/recapito/test/testutil/redistest"
)

func withData(data string) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.Data = []byte(data) }
}

// describeHistory returns the results of every kind of read.
func (f *fixture) describeHistory(since, until time.Time) (results []string) {
	ctx := f.t.Context()
	add := func(value any) {
		results = append(results, string(must(json.Marshal(value, json.Deterministic(true)))))
	}
	for _, filter := range []webhook.EventFilter{
		{}, {Tag: "even"}, {Type: "type1"}, {Since: since}, {Until: until}, {Since: since, Until: until, Tag: "even"},
		{Text: "E1"}, {Text: "ODD", Type: "type1", Since: since}, {Text: "even", Until: until},
	} {
		add(f.listEventIDs("acme", filter))
	}
	for _, filter := range []webhook.DeliveryFilter{
		{}, {Status: webhook.Pending}, {Status: webhook.Delivered}, {Status: webhook.Dead}, {Tag: "even"}, {EventID: "e7"},
		{EventID: "e7", Tag: "even"}, {EventID: "e8", Tag: "even"}, {SubscriptionID: "paused", Status: webhook.Pending}, {SubscriptionID: "active"},
		{Since: since, Until: until}, {EventType: "type1", Status: webhook.Dead}, {StatusCode: 500, Until: until}, {StatusCode: 200, Tag: "even"},
		{HasFailedAttempts: new(true), SubscriptionID: "active"}, {HasFailedAttempts: new(false)}, {Status: webhook.Pending, Since: since},
	} {
		add(f.listDeliveries("acme", filter))
	}
	for _, filter := range []webhook.DeadLetterFilter{
		{}, {Tenant: "acme"}, {Tenant: "acme", SubscriptionID: "active"}, {EventType: "type1"}, {Since: since}, {Tenant: "acme", Until: until},
	} {
		add(f.listDeadLetters(filter))
		add(must(f.RedriveDeadLetters(ctx, filter, "", true)))
	}
	for _, d := range f.listDeliveries("acme", webhook.DeliveryFilter{Tag: "even"}) {
		found := must(f.GetDelivery(ctx, "acme", d.ID))
		add([]any{found, string(found.Event.Data), found.Event.Tags})
	}
	for cursor, page := "", (webhook.Page[webhook.Event]{Items: make([]webhook.Event, 1)}); len(page.Items) > 0; cursor = page.Next {
		page = must(f.ReadFeed(ctx, "acme", cursor, 17, 0))
		add(page)
	}
	add(must(f.ReplayEvents(ctx, "acme", "active", webhook.ReplayRequest{OnlyMissing: true, DryRun: true})))
	// Eviction adds idempotency records, which also change the line count.
	export := regexp.MustCompile(`(?m)^{"(idempotency_record|end)":.*\n`).ReplaceAllString(f.export(ExportOptions{History: true}), "")
	tenant := must(f.GetTenant(ctx, "acme"))
	add([]any{tenant.Pending, tenant.Dead, tenant.HistorySince, strings.Split(export, "\n")[1:]})
	return results
}

func TestReadsGiveTheSameResultAfterEviction(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	f.subscribe("acme", "active")
	f.subscribe("acme", "paused", withOrdering, func(s *webhook.Subscription) { s.EventTypes = []string{"type2"} })
	f.subscribe("globex", "active")
	must(f.PauseSubscription(t.Context(), "acme", "paused"))
	var boundaries []time.Time
	for i := range 120 {
		f.publish("acme", newEvent(fmt.Sprint("e", i), withOrderingKey("k"), withData(unusualJSON+strings.Repeat(" ", 30*i)), func(e *webhook.Publication) {
			e.Type, e.Tags = fmt.Sprint("type", i%3), []string{[]string{"even", "odd\x00"}[i%2]}
		}))
		f.publishMany("globex", 1)
		// Some stay in Redis, so that pages alternate between the two stores.
		decision := []RetryDecision{{}, {Outcome: Exhausted}, {}, {Outcome: Retry, Wait: time.Hour}, {Outcome: Retry, Wait: 50 * time.Second}}[i%5]
		f.recordResults(decision, f.claim(defaultClaimOptions)...)
		if i%40 == 39 {
			boundaries = append(boundaries, f.waitForNextMillisecond())
		}
	}
	for must(f.Sweep(t.Context(), longRetention)) { // publishes the notices
		continue
	}
	before := f.describeHistory(boundaries[0], boundaries[1])
	f.evictAll()
	expectEqual(t, "events in Redis", f.countResidentEvents(), 2*24)
	for i, after := range f.describeHistory(boundaries[0], boundaries[1]) {
		expectEqual(t, fmt.Sprint("read ", i), after, before[i])
	}
	expectEqual(t, "events in Redis after the reads", f.countResidentEvents(), 2*24)
}

func TestBacklogWaitsInTheArchiveAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*fixture) (resume func()){
		"paused": func(f *fixture) func() {
			must(f.PauseSubscription(t.Context(), "acme", "a"))
			return func() { must(f.ResumeSubscription(t.Context(), "acme", "a")) }
		},
		"disabled": func(f *fixture) func() {
			f.publishMany("acme", 1)
			f.recordResults(RetryDecision{Outcome: Exhausted, FailureKind: Gone}, f.claim(defaultClaimOptions)...)
			must(f.PurgeDeadLetters(t.Context(), webhook.DeadLetterFilter{}, "", false))
			return func() {
				must(f.ResumeSubscription(t.Context(), "acme", "a"))
				for cursor, more := "", true; more; more = cursor != "" {
					cursor = must(f.RedriveDeadLetters(t.Context(), webhook.DeadLetterFilter{}, cursor, false)).Next
					f.evictAll()
				}
			}
		},
	} {
		f := newArchiveFixture(t, withPartitions(1))
		f.subscribe("acme", "a", withOrdering, func(s *webhook.Subscription) { s.MaxInFlight = 64 })
		resume := stop(f)
		const keyCount = 50
		keyOf, expected, actual := map[string]string{}, map[string][]string{}, map[string][]string{}
		publishRound := func(count int) {
			events := make([]*webhook.Publication, count)
			for i := range events {
				e := newEvent("", withOrderingKey(fmt.Sprint(i%keyCount)))
				events[i], keyOf[e.ID], expected[e.OrderingKey] = e, e.OrderingKey, append(expected[e.OrderingKey], e.ID)
			}
			f.publish("acme", events...)
		}
		publishRound(3*record.BacklogThreshold + 500)
		f.evictAll()
		expectEqual(t, name+": events in Redis", f.countResidentEvents(), 0)

		resume()
		f.evictAll()
		if count := f.countResidentEvents(); count > 3*record.BacklogThreshold {
			t.Fatalf("%s: %d events are in Redis; expected at most %d", name, count, 3*record.BacklogThreshold)
		}
		publishRound(keyCount) // these go behind the backlog
		for _, id := range f.drainWithArchive(Delivered) {
			actual[keyOf[id]] = append(actual[keyOf[id]], id)
		}
		for key := range expected {
			expectEqualLists(t, name+": key "+key, actual[key], expected[key])
		}
		expectEqual(t, name+": bytes in Redis at the end", must(f.GetTenant(t.Context(), "acme")).Bytes, 0)
	}
}

func TestRetryingDeliveriesDoNotBlockTheBacklog(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	f.publishMany("acme", 20) // widens the concurrency window, so that fewer rounds are needed
	f.drain(Delivered)
	published := f.publishMany("acme", record.BacklogThreshold+300)
	var attempted []string
	for range published {
		f.evictAll()
		claims := f.claim(defaultClaimOptions)
		if attempted = append(attempted, extractEventIDs(claims)...); len(claims) == 0 {
			break
		}
		f.recordResults(RetryDecision{Outcome: Retry, Wait: 50 * time.Second}, claims...)
	}
	expectEqual(t, "first attempts", len(attempted), len(published))
}

func TestScheduledDeliveriesAreRestoredWhenNeeded(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	dueAt := time.Now().Add(time.Hour)
	for _, tenant := range []string{"due", "resent", "disabled", "deleted"} {
		f.subscribe(tenant, "a")
		f.publish(tenant, newEvent(tenant, func(e *webhook.Publication) { e.DeliverAt = dueAt }))
	}
	f.evictAll()
	expectEqual(t, "events in Redis", f.countResidentEvents(), 0)
	getDelivery := func(tenant string) webhook.Delivery {
		return f.listDeliveries(tenant, webhook.DeliveryFilter{EventID: tenant})[0]
	}

	f.expectNoError(f.ResendDelivery(ctx, "resent", getDelivery("resent").ID))
	expectEqualLists(t, "resent", f.drainWithArchive(Delivered), []string{"resent"})
	f.expectNoError(f.DeleteSubscription(ctx, "deleted", "a"))
	f.publishMany("disabled", 1)
	f.recordResults(RetryDecision{Outcome: Exhausted, FailureKind: Gone}, f.claim(defaultClaimOptions)...)
	f.evictAll()
	expectEqual(t, "after disabling", getDelivery("disabled").DeadReason, webhook.SubscriptionDisabled)
	expectEqual(t, "pending", must(f.GetOverview(ctx)).Pending, 1)

	f.archivers[0].nextDueCheckAt = time.Time{}
	must(f.archivers[0].restoreDue(ctx, &archiveWork{now: dueAt.Add(-restoreLead - time.Second), generation: 1}))
	expectEqual(t, "restored too early", f.countResidentEvents(), 0)
	f.archivers[0].nextDueCheckAt = time.Time{}
	must(f.archivers[0].restoreDue(ctx, &archiveWork{now: dueAt.Add(-time.Second), generation: 1}))
	uid := must(f.readSubscription(ctx, "due", "a")).uid
	expectEqual(t, "queued shortly before it is due", f.redis.ZCard(ctx, f.partitions[0].prefix+"queue:"+uid).Val(), 1)
}

func TestRetentionAppliesToTheArchive(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t), t.Context()
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("dead"))
	f.drain(Exhausted)
	f.publishMany("acme", 20)
	f.drain(Delivered)
	cursor := must(f.ReadFeed(ctx, "acme", "", 1, 0)).Next
	f.evictAll()
	expectEqual(t, "feed after eviction", len(must(f.ReadFeed(ctx, "acme", cursor, 100, 0)).Items), 20)

	f.sweep(zeroRetention)
	expectEqualLists(t, "after expiry", f.listEventIDs("acme", webhook.EventFilter{}), []string{"dead"})
	_, err := f.ReadFeed(ctx, "acme", cursor, 100, 0)
	f.expectErrorCode(err, "feed_gap")

	f.waitForNextMillisecond()
	f.waitForNextMillisecond()
	f.sweep(Retention{Events: zeroRetention.Events, DeadLetters: time.Millisecond})
	expectEqual(t, "dead letters after their retention", must(f.GetOverview(ctx)).Dead, 0)
	expectEqualLists(t, "events", f.listEventIDs("acme", webhook.EventFilter{}), nil)
}

func TestErasedDataLeavesTheSQLiteFiles(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	f := newFixture(t, withArchive(t, archive.FormatSQLiteURL(filepath.Join(directory, "archive.db"))))
	isOnDisk := func(text string) bool {
		return slices.ContainsFunc(must(filepath.Glob(directory+"/*")), func(path string) bool {
			// Another process reads it: closing a descriptor here would release SQLite's locks.
			return exec.Command("grep", "-qF", text, path).Run() == nil
		})
	}
	// zstd stores a short random text as it is.
	secrets := map[string]string{"erased": rand.Text(), "deleted": rand.Text(), "kept": rand.Text()}
	for tenant, secret := range secrets {
		f.publish(tenant, newEvent("e", withData(`"`+secret+`"`), func(e *webhook.Publication) { e.Tags = []string{"tag of " + tenant} }))
	}
	f.evictAll()
	for tenant, secret := range secrets {
		expectEqual(t, tenant+" is on disk at first", isOnDisk(secret) && isOnDisk("tag of "+tenant), true)
	}
	f.expectNoError(f.EraseEvent(t.Context(), "erased", "e"))
	f.expectNoError(f.DeleteTenant(t.Context(), "deleted"))
	f.evictAll()
	for tenant, secret := range secrets {
		expectEqual(t, tenant+" is on disk", isOnDisk(secret) || isOnDisk("tag of "+tenant), tenant == "kept")
	}
	event, _, err := f.GetEvent(t.Context(), "erased", "e")
	f.expectNoError(err)
	expectEqual(t, "erased", event.Erased, true)
}

func TestImportSkipsArchivedEvents(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	seedExportData(f)
	export := f.export(ExportOptions{History: true})
	f.evictAll()
	counts := must(f.Import(t.Context(), strings.NewReader(export), ImportOptions{}))
	expectEqual(t, "events and deliveries added", counts.Events+counts.Deliveries, 0)
	f.evictAll()
	expectEqual(t, "a repeated id", f.publish("acme", newEvent("first"))[0].Duplicate, true)
	must(f.ResumeSubscription(t.Context(), "acme", "a"))
	expectEqualLists(t, "order", f.drainWithArchive(Delivered), []string{"first", "redriven", "last"})
}

func TestAnEventThatChangesAfterItsCopyIsNotEvicted(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.subscribe("acme", "a")
	f.evictAll()
	f.publish("acme", newEvent("e"))
	f.drain(Exhausted)
	work := must(f.archivers[0].readWork(ctx))
	f.expectNoError(f.RedriveDeadLetter(ctx, "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID))
	must(f.archivers[0].evictEvents(ctx, work))
	expectEqualLists(t, "delivered", f.drainWithArchive(Delivered), []string{"e"})
	expectEqual(t, "dead letters", len(f.listDeadLetters(webhook.DeadLetterFilter{})), 0)
	expectEqual(t, "events in Redis", f.countResidentEvents(), 0)
}

func TestAnOutdatedCopyIsNotRestored(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("e"))
	f.drainWithArchive(Exhausted)
	p, key := f.partitions[0], eventKey{must(f.scanEvents(ctx, "acme", scanQuery{})).tenantUID, 1}
	checkedAt, evicted, err := f.findEvicted(ctx, p, []eventKey{key}, forRequest)
	f.expectNoError(err)
	args := []any{checkedAt.UnixMilli(), true}
	f.expectNoError(f.readArchivedEvents(ctx, p, evicted, true, func(key eventKey, records record.ArchivedEvent, data []byte) bool {
		args = append(args, key.field(), records.Event, records.IDEntry, data, records.Deliveries[0])
		return true
	}))

	f.expectNoError(f.RedriveDeadLetter(ctx, "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID))
	f.drainWithArchive(Delivered)
	_, err = f.run(ctx, p, script.RestoreArchived, args...)
	expectEqual(t, "the late restore is rejected", errors.Is(err, errEventEvicted), true)
}

func TestAStalledArchiverCannotWrite(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.publishMany("acme", 1)
	f.evictAll()
	f.publish("acme", newEvent("e"))
	stalled := f.archivers[0]
	work := must(stalled.readWork(ctx))

	f.redis.Del(ctx, f.partitions[0].prefix+"archiver-lease") // it expires
	f.archivers = nil
	f.expectNoError(f.EraseEvent(ctx, "acme", "e"))
	f.evictAll()
	_, err := stalled.evictEvents(ctx, work)
	expectEqual(t, "fenced", errors.Is(err, archive.ErrLeaseLost), true)
	event, _, err := f.GetEvent(ctx, "acme", "e")
	f.expectNoError(err)
	expectEqual(t, "still erased", event.Erased, true)
}

func TestWithTheArchiveDownOnlyItsReadsFail(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t), t.Context()
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("old"))
	f.drainWithArchive(Exhausted)
	f.expectNoError(f.config.Archive.Close())

	published := f.publishMany("acme", 3)
	expectEqualLists(t, "delivered", f.drain(Delivered), published)
	expectEqual(t, "a page from Redis", len(must(f.ListEvents(ctx, "acme", webhook.EventFilter{}, webhook.Paging{Limit: 2})).Items), 2)
	expectEqual(t, "a repeated id", f.publish("acme", newEvent("old"))[0].Duplicate, true)
	_, _, getErr := f.GetEvent(ctx, "acme", "old")
	_, listErr := f.ListEvents(ctx, "acme", webhook.EventFilter{}, webhook.Paging{})
	_, feedErr := f.ReadFeed(ctx, "acme", "", 10, 0)
	_, deadErr := f.ListDeadLetters(ctx, webhook.DeadLetterFilter{}, webhook.Paging{})
	for _, err := range []error{getErr, listErr, feedErr, deadErr, f.EraseEvent(ctx, "acme", "old")} {
		f.expectErrorCode(err, "archive_unavailable")
	}
}

func TestOpenRejectsAMismatchedArchive(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	ownArchive := func(c *Config) { c.Archive, c.Partitions = f.config.Archive, 1 }
	stateKey := f.partitions[0].prefix + "partition-state"
	oldState := f.redis.Dump(t.Context(), stateKey).Val()
	for range 2 {
		f.publishMany("acme", 1)
		f.evictAll()
	}
	openFixture(t, f.server, ownArchive)
	expectOpenError(t, testConfig(f.server.URL, withPartitions(1)), "keeps its history in an archive")
	expectOpenError(t, testConfig(f.server.URL, withPartitions(1), withArchive(t, archivetest.NewURL(t))), "another archive")
	expectOpenError(t, testConfig(redistest.Start(t).URL, ownArchive), "another Redis store")
	f.expectNoError(f.redis.RestoreReplace(t.Context(), stateKey, 0, oldState).Err())
	expectOpenError(t, testConfig(f.server.URL, ownArchive), "different times", "CheckOptions.Repair")
}
