package store

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/script"
	"github.com/recapito/recapito/test/testutil/redistest"
)

var idsOnlyRetention = Retention{Events: zeroRetention.Events, IDs: time.Hour}

func newNumberedEvents(count int, change func(e *webhook.Publication, id string)) []*webhook.Publication {
	events := make([]*webhook.Publication, count)
	for i := range events {
		events[i] = newEvent("")
		events[i].Timestamp = webhook.FormatTimestamp(time.Now().Truncate(time.Millisecond))
		change(events[i], fmt.Sprintf("order-%036d", i))
	}
	return events
}

func setCallerID(e *webhook.Publication, id string)       { e.ID, e.HasCallerID = id, true }
func setIdempotencyKey(e *webhook.Publication, id string) { e.IdempotencyKey = id }

// expectDuplicates repeats the events, with new timestamps and generated ids, and expects their original receipts.
func (f *fixture) expectDuplicates(tenant string, events []*webhook.Publication, original []webhook.Receipt) {
	f.t.Helper()
	repeats := make([]*webhook.Publication, len(events))
	for i, e := range events {
		repeats[i] = new(*e)
		if repeats[i].Timestamp = "2030-01-01T00:00:00.000Z"; !e.HasCallerID {
			repeats[i].ID = webhook.NewID()
		}
	}
	for i, receipt := range f.publish(tenant, repeats...) {
		expected := original[i]
		expected.Duplicate = true
		expectEqual(f.t, "the receipt of a repeat", receipt, expected)
	}
}

func (f *fixture) listIdempotencyBuckets() []string {
	return f.redis.Keys(f.t.Context(), "*:idempotency-records:*").Val()
}

func TestIdempotencyRecordSize(t *testing.T) {
	t.Parallel()
	const recordCount = 4000
	f := openFixture(t, redistest.Start(t, "--hash-max-listpack-entries", "128", "--hash-max-listpack-value", "64"))
	for _, c := range []struct {
		name     string
		change   func(e *webhook.Publication, id string)
		maxBytes float64
	}{
		{"an id", setCallerID, 40},
		{"an id and a timestamp in nanoseconds", func(e *webhook.Publication, id string) {
			setCallerID(e, id)
			e.Timestamp = "2027-01-02T03:04:05.123456789Z"
		}, 40},
		{"an idempotency key, with its generated id", setIdempotencyKey, 40},
		{"an idempotency key and a timestamp from the caller", func(e *webhook.Publication, id string) {
			e.IdempotencyKey, e.Timestamp = id, "2027-01-02T03:04:05.123Z"
		}, 58},
	} {
		events := newNumberedEvents(recordCount, c.change)
		receipts := f.publish("acme", events...)
		f.sweep(idsOnlyRetention)
		var usedBytes int64
		for _, key := range f.listIdempotencyBuckets() {
			usedBytes += f.redis.MemoryUsage(t.Context(), key, 0).Val()
		}
		recordBytes := float64(usedBytes) / recordCount
		t.Logf("the record of %s takes %.1f bytes", c.name, recordBytes)
		if recordBytes > c.maxBytes {
			t.Errorf("the record of %s takes %.1f bytes; expected at most %.0f", c.name, recordBytes, c.maxBytes)
		}
		expectEqual(t, "event id hashes", len(f.redis.Keys(t.Context(), "*:event-ids").Val()), 0)
		f.expectDuplicates("acme", events, receipts)

		f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
		f.sweep(longRetention)
		expectEqualLists(t, "keys after the tenant's deletion", f.listPersistentKeys(), nil)
	}
}

func TestIdempotencyRecordDetectsOtherContent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, change := range []func(*webhook.Publication, string){setCallerID, setIdempotencyKey} {
		f.publish("acme", newNumberedEvents(1, change)...)
		f.sweep(idsOnlyRetention)
		repeat := newNumberedEvents(1, change)
		repeat[0].Data = []byte(`{"n": 2}`)
		_, err := f.Publish(t.Context(), "acme", repeat)
		f.expectErrorCode(err, "idempotency_conflict")
	}
}

func TestShorterWindowReleasesOnlyOlderRecords(t *testing.T) {
	t.Parallel()
	source, f := newFixture(t), newFixture(t)
	events := newNumberedEvents(3000, setCallerID)
	oldEvents, recentEvents := events[:2700], events[2700:]
	source.publish("acme", oldEvents...)
	lines := strings.SplitAfter(source.export(ExportOptions{}), "\n")
	for i, line := range lines {
		if before, after, ok := strings.Cut(line, `"accepted_at":"`); ok {
			lines[i] = before + `"accepted_at":"` + time.Now().Add(-10*time.Hour).UTC().Format(time.RFC3339) + `"` + strings.SplitN(after, `"`, 2)[1]
		}
	}
	expectEqual(t, "imported", must(f.Import(t.Context(), strings.NewReader(strings.Join(lines, "")), ImportOptions{})).IdempotencyRecords, len(oldEvents))
	receipts := f.publish("acme", recentEvents...)
	f.sweep(Retention{Events: zeroRetention.Events, IDs: 24 * time.Hour})
	expectEqual(t, "an old id within the window", f.publish("acme", oldEvents[0])[0].Duplicate, true)

	f.sweep(idsOnlyRetention)
	expectEqual(t, "the tenant's bytes", must(f.GetTenant(t.Context(), "acme")).Bytes, int64(40*len(recentEvents)))
	if count := len(f.listIdempotencyBuckets()); count > 10 {
		t.Errorf("%d records take %d buckets; expected at most 10", len(recentEvents), count)
	}
	f.expectDuplicates("acme", recentEvents, receipts)
	expectEqual(t, "an old id after the window", f.publish("acme", oldEvents[0])[0].Duplicate, false)
}

func TestDefaultExportRestoresIdempotency(t *testing.T) {
	t.Parallel()
	source, target := newFixture(t), newFixture(t, withPartitions(3))
	source.subscribe("acme", "a")
	trimmed := append(newNumberedEvents(300, setCallerID), newNumberedEvents(3, setIdempotencyKey)...)
	receipts := source.publish("acme", trimmed...)
	source.drain(Delivered)
	source.sweep(idsOnlyRetention)
	finished := []*webhook.Publication{newEvent("finished"), newEvent("", func(e *webhook.Publication) { e.IdempotencyKey = "finished key" })}
	receipts = append(receipts, source.publish("acme", finished...)...)
	source.drain(Delivered)

	export := source.export(ExportOptions{})
	counts := must(target.Import(t.Context(), strings.NewReader(export), ImportOptions{}))
	expectEqual(t, "imported", counts, RecordCounts{Tenants: 1, Subscriptions: 1, IdempotencyRecords: len(receipts), UsageDays: 1})
	target.expectDuplicates("acme", append(trimmed, finished...), receipts)

	target.expectNoError(target.DeleteTenant(t.Context(), "acme"))
	expectEqual(t, "imported after a deletion", must(target.Import(t.Context(), strings.NewReader(export), ImportOptions{})).IdempotencyRecords, 0)

	for old, expected := range map[string]string{
		`"fingerprint":"`: "expected 18 hex digits", `"content_hash":"`: "expected 8 hex digits", `"timestamp":"`: "expected an RFC 3339 time",
	} {
		_, err := target.Import(t.Context(), strings.NewReader(strings.Replace(export, old, old+"x", 1)), ImportOptions{})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("an invalid %s returned %v; expected an error about %q", old, err, expected)
		}
	}
}

func TestIdempotencyScanSurvivesGrowth(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	events := newNumberedEvents(5000, setCallerID)
	f.publish("acme", events[:2000]...)
	f.sweep(idsOnlyRetention)
	scanPage := func(cursor int, fingerprints map[string]string) int {
		page := must(f.run(t.Context(), f.findPartition("acme"), script.ReadIdempotencyRecords, "acme", strconv.Itoa(cursor)))
		maps.Copy(fingerprints, page.List(1).Map())
		return page.Int(0)
	}
	expected, found := map[string]string{}, map[string]string{}
	for cursor := scanPage(0, expected); cursor != 0; {
		cursor = scanPage(cursor, expected)
	}
	expectEqual(t, "records", len(expected), 2000)

	cursor := scanPage(0, found)
	f.publish("acme", events[2000:]...)
	f.sweep(idsOnlyRetention)
	for cursor != 0 {
		cursor = scanPage(cursor, found)
	}
	for fingerprint, packed := range expected {
		expectEqual(t, "a record that existed throughout the scan", found[fingerprint], packed)
	}
}
