package store

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

var deletions = map[string]func(*fixture) error{
	"tenant":       func(f *fixture) error { return f.DeleteTenant(f.t.Context(), "acme") },
	"subscription": func(f *fixture) error { return f.DeleteSubscription(f.t.Context(), "acme", "orders") },
}

// forEachDeletion runs test on a store that deleted a subscription or its tenant after export was written.
func forEachDeletion(t *testing.T, test func(f *fixture, export string)) {
	t.Helper()
	for name, remove := range deletions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.subscribe("acme", "orders")
			f.publish("acme", newEvent("old"), newEvent("erased", withTags("private-tag")))
			export := f.export(ExportOptions{})
			f.expectNoError(f.EraseEvent(t.Context(), "acme", "erased"))
			f.expectNoError(remove(f))
			f.sweep(zeroRetention)
			test(f, export)
		})
	}
}

func (f *fixture) importDeleted(export string) {
	must(f.Import(f.t.Context(), strings.NewReader(export), ImportOptions{RestoreDeleted: true}))
}

func TestImportSkipsWhatWasDeleted(t *testing.T) {
	t.Parallel()
	forEachDeletion(t, func(f *fixture, export string) {
		t, migrated := f.t, newFixture(f.t, withPartitions(3))
		migrated.importText(f.export(ExportOptions{}))
		_, errBefore := f.GetTenant(t.Context(), "acme")
		for _, target := range []*fixture{f, migrated} {
			counts := target.importText(export)
			expectEqual(t, "subscriptions and deliveries added", counts.Subscriptions+counts.Deliveries, 0)
			expectEqual(t, "skipped as deleted", counts.Deleted, 3-counts.Events)
			expectEqualLists(t, "delivered", target.drain(Delivered), nil)
			_, _, err := target.GetEvent(t.Context(), "acme", "erased")
			target.expectErrorCode(err, "event_not_found")
			_, err = target.GetTenant(t.Context(), "acme")
			expectEqual(t, "the tenant is missing", isNotFound(err), isNotFound(errBefore))
		}
	})
}

func TestRestoreDeletedPausesAndKeepsErasures(t *testing.T) {
	t.Parallel()
	forEachDeletion(t, func(f *fixture, export string) {
		t, migrated := f.t, newFixture(f.t)
		f.importDeleted(export)
		migrated.importText(f.export(ExportOptions{}))
		for _, target := range []*fixture{f, migrated} {
			expectEqual(t, "status", target.getState("acme", "orders").Status, webhook.Paused)
			expectEqualLists(t, "delivered while paused", target.drain(Delivered), nil)
			must(target.ResumeSubscription(t.Context(), "acme", "orders"))
			expectEqualLists(t, "delivered", target.drain(Delivered), []string{"old"})
		}
	})
}

func TestRecreatedNameGetsOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	forEachDeletion(t, func(f *fixture, export string) {
		t, migrated := f.t, newFixture(f.t)
		migrated.importText(f.export(ExportOptions{}))
		f.subscribe("acme", "orders")
		f.publish("acme", newEvent("new"))
		migrated.importText(f.export(ExportOptions{}))
		for _, target := range []*fixture{f, migrated} {
			target.importText(export)
			target.importDeleted(export)
			expectEqualLists(t, "delivered", target.drain(Delivered), []string{"new"})
		}
	})
}

func TestTombstonesAllowForClockSkew(t *testing.T) {
	t.Parallel()
	for name, remove := range deletions {
		f, migrated := newFixture(t), newFixture(t)
		sub := &webhook.Subscription{ID: "orders", Tenant: "acme", Settings: webhook.DefaultSettings(), CreatedAt: time.Now().Add(time.Minute)}
		must(f.saveSubscription(t.Context(), sub, saveTarget{uid: newSubscriptionUID()}))
		export := f.export(ExportOptions{})
		f.expectNoError(remove(f))
		expectEqual(t, "skipped after deleting the "+name, f.importText(export).Deleted, 1)

		migrated.importText(f.export(ExportOptions{}))
		f.subscribe("acme", "orders")
		f.publish("acme", newEvent("new"))
		migrated.importText(f.export(ExportOptions{}))
		expectEqualLists(t, "delivered after deleting the "+name, migrated.drain(Delivered), []string{"new"})
	}
}

func TestTombstonesHoldNoNames(t *testing.T) {
	t.Parallel()
	forEachDeletion(t, func(f *fixture, _ string) {
		stored := f.redis.HGetAll(f.t.Context(), f.findPartition("acme").prefix+"tombstones").Val()
		expectEqual(f.t, "tombstones", len(stored), 2)
		// Usage is a billing record, which outlives its tenant and has only that name.
		text := fmt.Sprint(stored) + strings.ReplaceAll(f.export(ExportOptions{History: true}), `{"usage":{"tenant":"acme"`, "")
		expectEqual(f.t, "name found", regexp.MustCompile("acme|orders|erased|private-tag").FindString(text), "")
	})
}

func TestImportRejectsInvalidTombstones(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "orders")
	f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
	export := f.export(ExportOptions{})
	for field, value := range map[string]string{
		"fingerprint": strings.Repeat("x", record.FingerprintSize), "tenant_hash": "00", "deleted_at": "2999-01-01T00:00:00Z",
	} {
		file := regexp.MustCompile(`"`+field+`":"[^"]*"`).ReplaceAllString(export, `"`+field+`":"`+value+`"`)
		if _, err := f.Import(t.Context(), strings.NewReader(file), ImportOptions{}); err == nil || !strings.Contains(err.Error(), field+" is ") {
			t.Errorf("got %v, expected an error about %s", err, field)
		}
	}
}
