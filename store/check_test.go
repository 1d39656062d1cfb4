package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

var repairOptions = CheckOptions{Repair: true, IdempotencyWindow: time.Hour, idleWait: time.Nanosecond}

func (f *fixture) expectNoFaults() {
	f.t.Helper()
	if report := must(f.Check(f.t.Context(), CheckOptions{})); len(report.Faults) > 0 || report.BusyCount > 0 {
		f.t.Fatalf("the check reports %+v; expected no fault", report)
	}
}

func (f *fixture) expectFaults(report CheckReport, kinds ...string) {
	f.t.Helper()
	for _, kind := range kinds {
		if !slices.ContainsFunc(report.Faults, func(fault Fault) bool { return fault.Kind == kind }) {
			f.t.Fatalf("the check reports %+v; expected a fault of kind %s", report, kind)
		}
	}
}

func (f *fixture) findKey(pattern string) string {
	return f.redis.Keys(f.t.Context(), f.partitions[0].prefix+pattern).Val()[0]
}

func TestRepairCorrectsEachKindOfDamage(t *testing.T) {
	t.Parallel()
	deleteKey := func(pattern string) func(*fixture) {
		return func(f *fixture) { f.redis.Del(f.t.Context(), f.findKey(pattern)) }
	}
	for name, test := range map[string]struct {
		damage func(*fixture)
		kinds  []string
	}{
		"queue":          {deleteKey("queue:*"), []string{"stranded"}},
		"ordering queue": {deleteKey("ordering-queue:*"), []string{"stranded"}},
		"leases":         {deleteKey("leases"), []string{"stranded", "counter"}},
		"dead letters":   {deleteKey("dead-letters"), []string{"dead_letter_index"}},
		"schedule":       {deleteKey("ready-subscriptions"), []string{"schedule"}},
		"partition":      {deleteKey("partition-state"), []string{"counter", "schedule"}},
		"outdated entry": {func(f *fixture) {
			f.redis.ZIncrBy(f.t.Context(), f.findKey("queue:*"), 0, strings.Repeat("\x00", 11)+"\x01")
		}, []string{"queue"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, ctx := newFixture(t, withPartitions(1)), t.Context()
			f.subscribe("acme", "a", withOrdering)
			f.publish("acme", newEvent("dead"))
			f.drain(Exhausted)
			f.publish("acme", newEvent("leased"))
			claims := f.claim(defaultClaimOptions)
			ordered := f.publishMany("acme", 3, withOrderingKey("k"))
			f.expectNoFaults()

			test.damage(f)
			f.expectFaults(must(f.Check(ctx, CheckOptions{})), test.kinds...)
			f.expectFaults(must(f.Check(ctx, repairOptions)), test.kinds...)
			f.expectNoFaults()
			f.recordResults(RetryDecision{Outcome: Interrupted}, claims...)
			delivered := f.drain(Delivered)
			expectEqual(t, "deliveries", len(delivered), 4)
			expectEqualLists(t, "order", slices.DeleteFunc(delivered, func(id string) bool { return id == "leased" }), ordered)
			expectEqual(t, "dead letters", len(f.listDeadLetters(webhook.DeadLetterFilter{})), 1)
			expectEqual(t, "pending", must(f.GetOverview(ctx)).Pending, 0)
		})
	}
}

func TestCheckFindsNoFaultInABusyStore(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	f.subscribe("acme", "a", withOrdering)
	f.subscribe("acme", "b")
	ctx, stop := context.WithCancel(t.Context())
	var checks sync.WaitGroup
	defer checks.Wait()
	defer stop()
	checks.Go(func() {
		for ctx.Err() == nil {
			if report, err := f.Check(ctx, CheckOptions{}); len(report.Faults) > 0 || err != nil && ctx.Err() == nil {
				t.Errorf("the check reports %+v, error %v; expected no fault", report, err)
			}
		}
	})
	for round := range 12 {
		ids := f.publishMany("acme", 4, withOrderingKey("k"))
		f.publishMany("deleted", 1)
		f.drainWithArchive([]Outcome{Delivered, Exhausted}[round%2])
		f.expectNoError(f.EraseEvent(ctx, "acme", ids[0]))
		f.expectNoError(f.DeleteTenant(ctx, "deleted"))
		must(f.RedriveDeadLetters(ctx, webhook.DeadLetterFilter{}, "", false))
	}
}

func TestRepairStopsWhenANodeSweeps(t *testing.T) {
	t.Parallel()
	f, options := newFixture(t), repairOptions
	f.publishMany("acme", 1)
	options.Progress = func(int, int) { f.sweep(longRetention) }
	_, err := f.Check(t.Context(), options)
	expectEqual(t, "refused", errors.Is(err, ErrServiceRunning), true)
}

// pairFixture has a Redis and a SQLite archive that can be backed up and restored separately.
type pairFixture struct {
	*fixture
	archivePath string
}

func newPairFixture(t *testing.T) *pairFixture {
	f := &pairFixture{archivePath: filepath.Join(t.TempDir(), "archive.db")}
	f.fixture = newFixture(t, f.configure(t))
	return f
}

func (f *pairFixture) configure(t *testing.T) func(*Config) {
	return func(c *Config) {
		c.Partitions = 1
		withArchive(t, archive.FormatSQLiteURL(f.archivePath))(c)
	}
}

func (f *pairFixture) executeSQL(statement string, args ...any) {
	db := must(sql.Open("sqlite", f.archivePath))
	defer db.Close()
	must(db.ExecContext(f.t.Context(), statement, args...))
}

func (f *pairFixture) backUpArchive() (path string) {
	path = filepath.Join(f.t.TempDir(), "backup.db")
	f.executeSQL("VACUUM INTO $1", path)
	f.expectNoError(os.Chmod(path, 0o600))
	return path
}

func (f *pairFixture) backUpRedis() (restore func()) {
	ctx, client, dumps := f.t.Context(), f.redis, map[string]string{}
	for _, key := range client.Keys(ctx, "*").Val() {
		if client.TTL(ctx, key).Val() == -1 {
			dumps[key] = client.Dump(ctx, key).Val()
		}
	}
	return func() {
		client.FlushAll(ctx)
		for key, dump := range dumps {
			f.expectNoError(client.Restore(ctx, key, 0, dump).Err())
		}
	}
}

// repairPair expects that Open rejects the pair and names the remedy, repairs it, and opens it.
func (f *pairFixture) repairPair(lost string) CheckReport {
	f.t.Helper()
	expectOpenError(f.t, testConfig(f.server.URL, f.configure(f.t)), strings.TrimSuffix("CheckOptions.Repair and CheckOptions.Lost "+lost, " and CheckOptions.Lost "))
	options := repairOptions
	options.Lost = lost
	report := must(openFixture(f.t, f.server, f.configure(f.t), func(c *Config) { c.SkipsPairing = true }).Check(f.t.Context(), options))
	f.fixture = openFixture(f.t, f.server, f.configure(f.t))
	f.expectNoFaults()
	return report
}

func (f *pairFixture) publishIDs(ids ...string) {
	for _, id := range ids {
		f.publish("acme", newEvent(id, withOrderingKey("k")))
	}
}

// seedOldState leaves dead letters in the archive, and a backlog.
func (f *pairFixture) seedOldState() {
	f.subscribe("acme", "a", withOrdering)
	f.publishIDs("dead", "erased")
	f.publishMany("deleted", 1)
	f.drainWithArchive(Exhausted)
	must(f.PauseSubscription(f.t.Context(), "acme", "a"))
	f.publishIDs("old1", "old2")
	f.evictAll()
}

func (f *pairFixture) makeLaterChanges() {
	f.expectNoError(f.EraseEvent(f.t.Context(), "acme", "erased"))
	f.expectNoError(f.DeleteTenant(f.t.Context(), "deleted"))
	f.publishIDs("new1", "new2")
	f.evictAll()
}

func (f *pairFixture) expectErased(id string) {
	f.t.Helper()
	event, deliveries, err := f.GetEvent(f.t.Context(), "acme", id)
	f.expectNoError(err)
	if !event.Erased || len(event.Data) > 0 || event.OrderingKey != "" || deliveries[0].Status != webhook.Cancelled {
		f.t.Fatalf("event %+v has deliveries %+v; expected it erased", event, deliveries)
	}
}

func (f *pairFixture) expectDrainedBacklog(subscriptionID string, ids ...string) {
	f.t.Helper()
	must(f.ResumeSubscription(f.t.Context(), "acme", subscriptionID))
	expectEqualLists(f.t, "delivered", f.drainWithArchive(Delivered), ids)
	expectEqual(f.t, "pending", f.getState("acme", subscriptionID).Health.Pending, 0)
	f.expectNoFaults()
}

func (f *pairFixture) expectDeletedTenantGone() {
	f.t.Helper()
	f.evictAll()
	_, err := f.GetTenant(f.t.Context(), "deleted")
	f.expectErrorCode(err, "tenant_not_found")
	for _, tenant := range must(f.config.Archive.ListTenants(f.t.Context(), 0, 0, 10)) {
		expectEqual(f.t, "the archive has the deleted tenant", tenant.Name == "deleted", false)
	}
}

func TestRepairReconcilesAnOlderRedis(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.seedOldState()
	f.publishIDs("resident")
	restoreRedis := f.backUpRedis()
	f.expectNoError(f.EraseEvent(ctx, "acme", "resident"))
	f.makeLaterChanges()
	f.publishIDs("gone")
	cursor := must(f.ReadFeed(ctx, "acme", "now", 0, 0)).Next
	restoreRedis()

	f.expectFaults(f.repairPair(""), "generation", "sequence", "erased_event", "deleted_tenant", "counter")
	f.expectErased("erased")
	f.expectErased("resident")
	f.expectDeletedTenantGone()
	expectEqual(t, "a repeated id", f.publish("acme", newEvent("new1"))[0].Duplicate, true)
	f.publishIDs("later1", "later2")
	_, err := f.ReadFeed(ctx, "acme", cursor, 10, 0)
	f.expectErrorCode(err, "feed_gap")
	expectEqual(t, "events in the feed", len(must(f.ReadFeed(ctx, "acme", "", 10, 0)).Items), 2)
	f.expectDrainedBacklog("a", "old1", "old2", "new1", "new2", "later1", "later2")
	expectEqual(t, "dead letters", len(f.listDeadLetters(webhook.DeadLetterFilter{})), 1)
}

func TestRepairKeepsBothEventsOfAReusedSequenceNumber(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	restoreRedis := f.backUpRedis()
	f.publishIDs("archived")
	f.evictAll() // one batch, as after a crash between saving and evicting
	restoreRedis()
	f.waitForNextMillisecond()
	f.publishIDs("reused")

	f.expectFaults(f.repairPair(""), "sequence")
	f.expectDrainedBacklog("a", "old1", "old2", "archived", "reused")
}

func TestRepairReconcilesAnOlderArchive(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	backup := f.backUpArchive()
	must(f.ResumeSubscription(t.Context(), "acme", "a"))
	f.drainWithArchive(Delivered)
	f.makeLaterChanges() // new1 and new2 are queued, so they stay in Redis
	f.publish("acme", newEvent("gone", func(e *webhook.Publication) { e.DeliverAt = time.Now().Add(time.Hour) }))
	f.evictAll()
	f.archivePath = backup

	f.expectFaults(f.repairPair(""), "generation", "lost_events", "erased_event", "deleted_tenant", "counter")
	f.expectErased("erased")
	f.expectDeletedTenantGone()
	f.expectDrainedBacklog("a", "new1", "new2", "old1", "old2")
	expectEqualLists(t, "events", f.listEventIDs("acme", webhook.EventFilter{}), []string{"dead", "erased", "old1", "old2", "new1", "new2"})
}

func TestRepairReplacesALostArchive(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	f.publishIDs("resident")
	f.archivePath = filepath.Join(t.TempDir(), "new.db")

	f.expectFaults(f.repairPair("archive"), "lost_events", "counter")
	expectEqual(t, "dead letters", must(f.GetOverview(t.Context())).Dead, 0)
	f.expectDrainedBacklog("a", "resident")
}

func TestRepairReplacesALostRedis(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	f.makeLaterChanges()
	id := formatRecoveredID(must(f.readSubscription(t.Context(), "acme", "a")).uid)
	f.server = redistest.Start(t)

	report := f.repairPair("redis")
	expectEqual(t, "the notes name the new subscription", strings.Contains(fmt.Sprint(report.Notes), id), true)
	f.expectErased("erased")
	f.expectDeletedTenantGone()
	expectEqual(t, "dead letters", len(f.listDeadLetters(webhook.DeadLetterFilter{Tenant: "acme", SubscriptionID: id})), 1)
	f.expectDrainedBacklog(id, "old1", "old2", "new1", "new2")
}

func TestRepairCorrectsADamagedArchive(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	f.executeSQL("UPDATE blocks SET payloads = 'damaged' WHERE id IN (SELECT block_id FROM events WHERE id = 'dead')")
	f.executeSQL("DELETE FROM deliveries WHERE status = 'pending'")

	f.expectFaults(must(f.Check(t.Context(), CheckOptions{})), "corrupt_block", "archive_index")
	f.expectFaults(must(f.Check(t.Context(), repairOptions)), "corrupt_block", "archive_index", "lost_events")
	f.archivers = nil // as after a restart
	f.expectDrainedBacklog("a", "old1", "old2")
}

func TestAnArchiverThatStallsBeforeItsFirstWriteCannotWrite(t *testing.T) {
	t.Parallel()
	f, ctx := newArchiveFixture(t, withPartitions(1)), t.Context()
	f.publish("acme", newEvent("e"))
	stalled := f.newArchiver(f.partitions[0], ArchiverConfig{})
	work := must(stalled.readWork(ctx))

	f.redis.Del(ctx, f.partitions[0].prefix+"archiver-lease") // it expires
	f.expectNoError(f.EraseEvent(ctx, "acme", "e"))
	f.evictAll()
	_, stalledErr := stalled.evictEvents(ctx, work)
	event, _, err := f.GetEvent(ctx, "acme", "e")
	f.expectNoError(err)
	expectEqual(t, "still erased", event.Erased, true)
	expectEqual(t, "fenced", errors.Is(stalledErr, errLeaseLost), true)
}

func TestErasingALostEventSparesTheEventThatReusesItsNumber(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.publishIDs("first")
	f.evictAll()
	restoreRedis := f.backUpRedis()
	f.publishIDs("lost")
	f.evictAll()
	restoreRedis() // as after a lossy failover
	f.publishIDs("reused")

	eraseErr := f.EraseEvent(ctx, "acme", "lost")
	event, _, err := f.GetEvent(ctx, "acme", "reused")
	f.expectNoError(err)
	expectEqual(t, "erased", event.Erased, false)
	f.expectErrorCode(eraseErr, "event_not_found")
}

func TestRepairCoversALogOfSeveralSteps(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.subscribe("acme", "a", withOrdering)
	must(f.PauseSubscription(t.Context(), "acme", "a"))
	for range 2 {
		f.publishMany("acme", archivedEventsPerStep+20, withOrderingKey("k"))
		f.evictAll()
	}
	f.publishMany("acme", archivedEventsPerStep+20, withOrderingKey("k"))
	restoreRedis := f.backUpRedis()
	f.publishMany("acme", archivedEventsPerStep+20, withOrderingKey("k"))
	f.evictAll()
	f.expectNoFaults()
	restoreRedis()

	expectEqual(t, "events", f.repairPair("").EventCount, 4*(archivedEventsPerStep+20))
	expectEqual(t, "pending", f.getState("acme", "a").Health.Pending, 4*(archivedEventsPerStep+20))
}
