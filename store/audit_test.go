package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/webhook"
)

// runWithAndWithoutArchive runs test in parallel on both kinds of store.
func runWithAndWithoutArchive(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, ...func(*Config)) *fixture{"redis": newFixture, "archive": newArchiveFixture} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func (f *fixture) runAudited(action string, timeout time.Duration, change func() error) error {
	return f.RunAudited(f.t.Context(), &audit.Entry{Action: action}, timeout, func(context.Context) error { return change() })
}

func (f *fixture) listAuditEntries(filter audit.Filter) []audit.Entry {
	return listAll(f.t, 7, func(p webhook.Paging) (webhook.Page[audit.Entry], error) {
		return f.ListAuditEntries(f.t.Context(), filter, p)
	})
}

// relayAndListOutcomes returns "action outcome" for each entry, oldest first.
func (f *fixture) relayAndListOutcomes() (outcomes []string) {
	must(f.RelayAuditEntries(f.t.Context()))
	for _, entry := range slices.Backward(f.listAuditEntries(audit.Filter{})) {
		outcomes = append(outcomes, entry.Action+" "+string(entry.Outcome))
	}
	return outcomes
}

func TestInterruptedChangeHasAnAuditEntry(t *testing.T) {
	runWithAndWithoutArchive(t, func(t *testing.T, f *fixture) {
		f.expectNoError(f.runAudited("done", 0, func() error { return nil }))
		f.settledAuditIDs.takeAll() // a crash before its removal from the outbox
		f.evictAll()
		expectEqualLists(t, "after a late crash", f.relayAndListOutcomes(), []string{"done succeeded"})

		f.expectErrorCode(f.runAudited("rejected", 0, func() error { return apperr.InvalidField("url", "is empty") }), "invalid_field")
		errCrash := errors.New("crash")
		expectEqual(t, "error", f.runAudited("interrupted", 0, func() error { return errCrash }), errCrash)
		expectEqual(t, "error", f.runAudited("running", time.Hour, func() error { return errCrash }), errCrash)
		f.expectNoError(f.runAudited("slow", 0, func() error {
			_, err := f.RelayAuditEntries(t.Context())
			return err
		}))
		expectEqualLists(t, "outcomes", f.relayAndListOutcomes(), []string{"done succeeded", "interrupted unknown", "slow unknown", "slow succeeded"})
		expectEqual(t, "entries in the outbox", len(must(f.readAuditOutbox(t.Context(), false, 0))), 1)
	})
}

func TestAuditEntrySurvivesFullRedisAndRestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "shop")
	f.expectNoError(f.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	f.expectNoError(f.runAudited("subscription.deleted", time.Hour, func() error { return f.DeleteSubscription(t.Context(), "acme", "shop") }))
	expectEqual(t, "entries above maxmemory", len(f.listAuditEntries(audit.Filter{})), 0)
	expectEqual(t, "delayed entries", must(f.CountDelayedAuditEntries(t.Context())), 1)
	expected := []string{"subscription.deleted succeeded"}

	imported := newFixture(t)
	must(imported.Import(t.Context(), strings.NewReader(f.export(ExportOptions{})), ImportOptions{}))
	expectEqualLists(t, "after an import", imported.relayAndListOutcomes(), expected)

	f.server.Kill()
	f.server.Restart()
	expectEqualLists(t, "after a restart", openFixture(t, f.server).relayAndListOutcomes(), expected)
}

func TestAuditFiltersAndPagination(t *testing.T) {
	runWithAndWithoutArchive(t, func(t *testing.T, f *fixture) {
		longName := strings.Repeat("é", 125) // its tags are truncated
		for i := range 60 {
			f.expectNoError(f.RecordAuditEntry(t.Context(), &audit.Entry{
				Action: []string{"subscription.updated", "api_key.created"}[i%2], Tenant: []string{"a", "b", "_system"}[i%3],
				ResourceID: fmt.Sprint("id", i%4), Actor: audit.Actor{ID: fmt.Sprint("key", i%5), Name: fmt.Sprint(longName, i%10)},
			}))
			if i == 40 {
				f.evictAll()
			}
		}
		all := f.listAuditEntries(audit.Filter{})
		for filter, count := range map[audit.Filter]int{
			{}: 60, {Tenant: "a"}: 20, {Tenant: "none"}: 0, {HideReserved: true}: 40, {Action: "api_key.*"}: 30, {Action: "api_key"}: 0,
			{Actor: "key1"}: 12, {Actor: longName + "3"}: 6, {Tenant: "a", Actor: "key0", Action: "subscription.updated"}: 2,
			{Tenant: "a", SubscriptionID: "id0"}: 5, {Tenant: "a", SubscriptionID: "id1"}: 0,
		} {
			expectEqual(t, fmt.Sprintf("%+v", filter), len(f.listAuditEntries(filter)), count)
		}
		middle := all[30].RecordedAt
		newer, older := f.listAuditEntries(audit.Filter{Since: middle}), f.listAuditEntries(audit.Filter{Until: middle})
		expectEqualLists(t, "since and until", formatAll(slices.Concat(newer, older)), formatAll(all))
		expectEqual(t, "the last page's cursor", must(f.ListAuditEntries(t.Context(), audit.Filter{}, webhook.Paging{Limit: 60})).Next, "")
	})
}

func TestOnlyAuditRetentionRemovesEntries(t *testing.T) {
	runWithAndWithoutArchive(t, func(t *testing.T, f *fixture) {
		const entryCount = 40 // together over the memory that is reserved for a system tenant
		for range entryCount {
			f.expectNoError(f.RecordAuditEntry(t.Context(), &audit.Entry{Action: "a.b", Details: audit.Details{"padding": newRandomText(16 << 10)}}))
		}
		expectCounts := func(label string, events, entries int) {
			t.Helper()
			expectEqual(t, "events "+label, len(f.listEventIDs("acme", webhook.EventFilter{})), events)
			expectEqual(t, "entries "+label, len(f.listAuditEntries(audit.Filter{})), entries)
		}
		f.publishMany("acme", 5)
		f.sweep(Retention{Events: zeroRetention.Events, Audit: time.Hour})
		expectCounts("after the events' retention", 0, entryCount)

		f.publishMany("acme", 5)
		if f.config.Archive != nil {
			f.evictAll()
			f.config.DiskBudget, f.archivers = 1, nil
			f.redis.Del(t.Context(), f.findPartition("acme").prefix+"archiver-lease", f.findPartition(webhook.AuditTenant).prefix+"archiver-lease")
			f.evictAll()
			f.config.DiskBudget = 0
		}
		for shard := must(f.ListShards(t.Context()))[0]; must(shard.TrimHistory(t.Context(), 0, longRetention)); {
			continue
		}
		expectCounts("after the budget is exceeded", 0, entryCount)

		f.publishMany("acme", 5)
		f.sweep(Retention{Events: time.Hour, Audit: time.Millisecond})
		expectCounts("after the audit retention", 5, 0)
		expectEqual(t, "faults", len(must(f.Check(t.Context(), CheckOptions{})).Faults), 0)
	})
}

func newRandomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(newToken())
	}
	return text.String()
}

func TestImportRestoresAuditEntriesAndCannotEraseThem(t *testing.T) {
	runWithAndWithoutArchive(t, func(t *testing.T, f *fixture) {
		f.expectNoError(f.RecordAuditEntry(t.Context(), &audit.Entry{Action: "a.b", Tenant: "acme", Actor: audit.Actor{Name: "jane"}}))
		f.evictAll()
		entries, export := formatAll(f.listAuditEntries(audit.Filter{})), f.export(ExportOptions{})
		importInto := func(target *fixture, export string) (RecordCounts, error) {
			return target.Import(t.Context(), strings.NewReader(export), ImportOptions{})
		}

		// The service rejects these operations, so such files can only be edited ones.
		edited := newFixture(t)
		must(importInto(edited, export))
		edited.expectNoError(edited.EraseEvent(t.Context(), webhook.AuditTenant, f.listAuditEntries(audit.Filter{})[0].ID))
		withErasure := edited.export(ExportOptions{})
		edited.expectNoError(edited.DeleteTenant(t.Context(), webhook.AuditTenant))
		withTombstones := edited.export(ExportOptions{})

		target := newFixture(t, withPartitions(3))
		for _, store := range []*fixture{f, target} {
			if _, err := importInto(store, withErasure); err == nil || !strings.Contains(err.Error(), "expected an audit entry") {
				t.Errorf("importing an erased entry returned %v; expected a rejection", err)
			}
			must(importInto(store, withTombstones))
			must(importInto(store, export))
			must(importInto(store, strings.ReplaceAll(export, "jane", "john")))
			expectEqualLists(t, "entries", formatAll(store.listAuditEntries(audit.Filter{Tenant: "acme"})), entries)
		}
		expectEqual(t, "counts", must(importInto(newFixture(t), export)), RecordCounts{AuditEntries: 1})
	})
}
