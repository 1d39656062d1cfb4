package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
)

// rollBackRedis restarts Redis with the data of backUpRedis, as after a lossy failover.
func (f *pairFixture) rollBackRedis(restore func()) {
	restore()
	f.server.Restart()
}

func (f *pairFixture) expectUnavailable() {
	f.t.Helper()
	ctx := f.t.Context()
	readyErr := f.CheckReady(ctx)
	_, publishErr := f.Publish(ctx, "acme", []*webhook.Publication{newEvent("rejected")})
	_, _, getErr := f.GetEvent(ctx, "acme", "old1")
	_, sweepErr := f.Sweep(ctx, longRetention)
	for _, err := range []error{readyErr, publishErr, getErr, sweepErr} {
		f.expectErrorCode(err, "store_unavailable")
	}
}

func (f *pairFixture) reconcilePartition() error {
	return f.newArchiver(f.partitions[0], ArchiverConfig{Retention: longRetention}).reconcile(f.t.Context(), time.Nanosecond)
}

func TestRunningNodesReconcileARedisThatRolledBack(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.seedOldState()
	// This node has not seen the last generation, so only the archive can show it the rollback.
	other := &pairFixture{fixture: openFixture(t, f.server, f.configure(t))}
	restore := f.backUpRedis()
	f.publishIDs("archived")
	f.evictAll() // one batch, which a crash between saving and evicting would leave too
	f.rollBackRedis(restore)

	f.expectUnavailable()
	other.expectUnavailable()
	_, err := f.archivers[0].step(ctx)
	f.expectErrorCode(err, "store_unavailable")

	f.expectNoError(f.reconcilePartition())
	f.expectNoError(other.reconcilePartition()) // finds nothing to do
	f.expectNoError(other.CheckReady(ctx))
	other.publishIDs("later")
	f.archivers = nil
	f.expectDrainedBacklog("a", "old1", "old2", "archived", "later")
}

func TestARollbackIsDetectedWhileTheArchiveIsDown(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	restore := f.backUpRedis()
	f.seedOldState()
	f.expectNoError(f.config.Archive.Close())
	f.server.Restart()
	f.publishIDs("accepted")
	f.rollBackRedis(restore)
	f.expectUnavailable()
}

func TestAnEvictionAfterARollbackDoesNotHideIt(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.seedOldState()
	a, leaseKey := f.archivers[0], f.partitions[0].prefix+"archiver-lease"
	restore := f.backUpRedis()
	f.publishIDs("archived")
	work := must(a.readWork(ctx))
	restore()
	f.redis.Set(ctx, leaseKey, a.token, time.Minute)
	_, err := a.evictEvents(ctx, work)
	expectEqual(t, "the eviction is rejected", errors.Is(err, errLeaseLost), true)
	_, err = a.step(ctx)
	f.expectErrorCode(err, "store_unavailable")
}

func TestRunningNodesReconcileARedisThatRestartedEmpty(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	id := formatRecoveredID(must(f.readSubscription(t.Context(), "acme", "a")).uid)
	f.server.RestartEmpty()
	f.expectUnavailable()
	f.expectNoError(f.reconcilePartition())
	f.archivers = nil
	f.expectDrainedBacklog(id, "old1", "old2")
	openFixture(t, f.server, f.configure(t))
}

func TestRecordFormatRestoresThePairing(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.server.RestartEmpty()
	f.expectNoError(f.RecordFormat(t.Context()))
	f.publishIDs("e")
	f.evictAll()
	openFixture(t, f.server, f.configure(t))
	expectOpenError(t, testConfig(f.server.URL, withPartitions(1)), "keeps its history in an archive")
}

func TestReconciliationKeepsACorruptBlock(t *testing.T) {
	t.Parallel()
	f := newPairFixture(t)
	f.seedOldState()
	f.executeSQL("UPDATE blocks SET payloads = 'damaged'")
	f.server.RestartEmpty()
	for range 2 {
		if err := f.reconcilePartition(); err == nil || !strings.Contains(err.Error(), "corrupt") {
			t.Fatalf("the reconciliation returned %v; expected an error about a corrupt block", err)
		}
	}
	f.expectUnavailable()
}

func TestAnArchiveThatRolledBackIsUnavailable(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.seedOldState()
	f.executeSQL("UPDATE partitions SET generation = generation - 1")
	_, err := f.archivers[0].step(ctx)
	_, isMismatch := errors.AsType[*archive.GenerationError](err)
	expectEqual(t, "the archiver reports the mismatch", isMismatch, true)
	_, _, err = f.GetEvent(ctx, "acme", "old1")
	f.expectErrorCode(err, "archive_unavailable")
	f.publishIDs("accepted")
}

func TestDeletionsAndRevocationsSurviveAnOlderRedis(t *testing.T) {
	t.Parallel()
	for name, recoverStore := range map[string]func(*pairFixture){
		"running node": func(f *pairFixture) { f.server.Restart() },
		"start":        func(f *pairFixture) { f.fixture = openFixture(f.t, f.server, f.configure(f.t)) },
		"repair": func(f *pairFixture) {
			f.fixture = openFixture(f.t, f.server, f.configure(f.t), func(c *Config) { c.SkipsPairing = true })
			f.expectFaults(must(f.Check(f.t.Context(), repairOptions)), "deleted_record")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, ctx := newPairFixture(t), t.Context()
			for _, id := range []string{"deleted", "kept"} {
				f.subscribe("acme", id)
				f.expectNoError(f.PutDocument(ctx, Document{Collection: "keys", ID: id, Body: []byte("{}")}))
			}
			export, restore := f.export(ExportOptions{}), f.backUpRedis()
			f.expectNoError(f.DeleteSubscription(ctx, "acme", "deleted"))
			f.expectNoError(f.RevokeDocument(ctx, "keys", "deleted"))
			f.evictAll()
			restore()
			recoverStore(f)

			for range 2 { // an import must not restore them either
				_, err := f.GetDocument(ctx, "keys", "deleted")
				f.expectErrorCode(err, "document_not_found")
				_, err = f.GetSubscription(ctx, "acme", "deleted")
				f.expectErrorCode(err, "subscription_not_found")
				must(f.Import(ctx, strings.NewReader(export), ImportOptions{}))
			}
			must(f.GetDocument(ctx, "keys", "kept"))
			expectEqual(t, "deliveries", f.publish("acme", newEvent("e"))[0].Deliveries, 1)
		})
	}
}

func TestArchivingADeletionSparesARestoredSubscription(t *testing.T) {
	t.Parallel()
	f, ctx := newPairFixture(t), t.Context()
	f.subscribe("acme", "a")
	export := f.export(ExportOptions{})
	f.expectNoError(f.DeleteSubscription(ctx, "acme", "a"))
	must(f.Sweep(ctx, longRetention))
	must(f.Import(ctx, strings.NewReader(export), ImportOptions{RestoreDeleted: true}))
	f.evictAll()
	expectEqual(t, "status", f.getState("acme", "a").Status, webhook.Paused)
}

func TestArchiverKeepsDeferringWorkAfterAMismatch(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	a := f.newArchiver(f.partitions[0], ArchiverConfig{})
	a.defersWork = true
	a.partition.pairing.knownGeneration.Store(5)
	if err := a.checkGenerations(t.Context()); !errors.Is(err, errRedisBehind) || !a.defersWork {
		t.Errorf("error = %v, defersWork = %t; expected errRedisBehind and true", err, a.defersWork)
	}
}
