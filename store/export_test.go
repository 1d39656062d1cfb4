package store

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

const unusualJSON = "{\"z\": 1,\n\"z\":[9007199254740993,1.10,-0],\"s\":\"<a>&\\u00e9é\\ud800\"}"

// seedExportData creates a dead letter, a delivered event, and an ordering queue with a redriven event in the middle.
func seedExportData(f *fixture) {
	f.subscribe("acme", "a", withOrdering)
	f.publish("acme", newEvent("done"))
	f.drain(Delivered)
	f.publish("acme", newEvent("dead", func(e *webhook.Publication) { e.Data = []byte(unusualJSON) }), newEvent("redriven", withOrderingKey("k")))
	f.drain(Exhausted)
	must(f.PauseSubscription(f.t.Context(), "acme", "a"))
	f.publish("acme", newEvent("first", withOrderingKey("k")))
	f.expectNoError(f.RedriveDeadLetter(f.t.Context(), "acme", f.listDeliveries("acme", webhook.DeliveryFilter{EventID: "redriven"})[0].ID))
	f.publish("acme", newEvent("last", withOrderingKey("k")))
	f.expectNoError(f.PutDocument(f.t.Context(), Document{Collection: "keys", ID: "k1", Body: []byte(`{"a":1}`), Owner: "acme"}))
}

// verifyExportData checks that a store holds what seedExportData created.
func verifyExportData(f *fixture) {
	t := f.t
	deadLetters := f.listDeadLetters(webhook.DeadLetterFilter{})
	expectEqual(t, "dead letters", len(deadLetters), 1)
	deadLetter := must(f.GetDelivery(t.Context(), "acme", deadLetters[0].ID))
	expectEqual(t, "data", string(deadLetter.Event.Data), unusualJSON)
	expectEqual(t, "response", deadLetter.Attempts[0].Response, "sorry")
	expectEqual(t, "document", string(must(f.GetDocument(t.Context(), "keys", "k1")).Body), `{"a":1}`)
	expectEqual(t, "a repeated id", f.publish("acme", newEvent("first"))[0].Duplicate, true)
	expectEqual(t, "status", f.getState("acme", "a").Status, webhook.Paused)
	must(f.ResumeSubscription(t.Context(), "acme", "a"))
	expectEqualLists(t, "order", f.drain(Delivered), []string{"first", "redriven", "last"})
}

func (f *fixture) export(options ExportOptions) string {
	var out bytes.Buffer
	must(f.Export(f.t.Context(), &out, options))
	return out.String()
}

func TestExportAndImport(t *testing.T) {
	t.Parallel()
	from := newFixture(t)
	seedExportData(from)
	for _, history := range []bool{false, true} {
		to := newFixture(t, withPartitions(3))
		export := from.export(ExportOptions{History: history})
		counts := must(to.Import(t.Context(), strings.NewReader(export), ImportOptions{}))
		again := must(to.Import(t.Context(), strings.NewReader(export), ImportOptions{}))
		expectEqual(t, "a repeated import", again, RecordCounts{Tenants: 1, Skipped: counts.Deliveries + 2})
		expectEqualLists(t, "dead letters", formatAll(to.listDeadLetters(webhook.DeadLetterFilter{})), formatAll(from.listDeadLetters(webhook.DeadLetterFilter{})))
		expectEqual(t, "history", slices.Contains(to.listEventIDs("acme", webhook.EventFilter{}), "done"), history)
		verifyExportData(to)
	}
}

func TestExportOfAnImportIsEquivalent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "other", func(s *webhook.Subscription) { s.EventTypes = []string{"none"} })
	seedExportData(f)
	for _, history := range []bool{true, false, false} {
		next := newFixture(t)
		must(next.Import(t.Context(), strings.NewReader(f.export(ExportOptions{History: history})), ImportOptions{}))
		f = next
	}
	verifyExportData(f)
}

func TestImportRestoresWhatWasJustDeleted(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*fixture) error{
		"tenant":       func(f *fixture) error { return f.DeleteTenant(t.Context(), "acme") },
		"subscription": func(f *fixture) error { return f.DeleteSubscription(t.Context(), "acme", "a") },
	} {
		f := newFixture(t)
		f.subscribe("acme", "a")
		expected := f.publishMany("acme", 700)
		export := f.export(ExportOptions{})
		f.expectNoError(remove(f))
		for f.redis.HLen(t.Context(), f.findPartition("acme").prefix+"subscriptions").Val() > 0 {
			must(f.Sweep(t.Context(), longRetention)) // its deliveries' records are still there after this
		}
		must(f.Import(t.Context(), strings.NewReader(export), ImportOptions{RestoreDeleted: true}))
		f.sweep(longRetention)
		must(f.ResumeSubscription(t.Context(), "acme", "a"))
		expectEqualLists(t, "delivered after deleting the "+name, f.drain(Delivered), expected)
	}
}

func TestImportSkipsRevokedDocuments(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	for _, d := range []Document{
		{Collection: "keys", ID: "revoked"},
		{Collection: "keys", ID: "of a deleted tenant", Owner: "gone"},
		{Collection: "links", ID: "revoked", Owner: "acme", ExpiresAt: time.Now().Add(time.Hour)},
		{Collection: "types", ID: "deleted"},
	} {
		f.expectNoError(f.PutDocument(ctx, d))
	}
	export := f.export(ExportOptions{})
	f.expectNoError(f.RevokeDocument(ctx, "keys", "revoked"))
	f.expectNoError(f.DeleteTenant(ctx, "gone"))
	f.expectNoError(f.RevokeOwnedDocuments(ctx, "links", "acme"))
	f.expectNoError(f.DeleteDocument(ctx, "types", "deleted"))

	expectEqual(t, "imported", must(f.Import(ctx, strings.NewReader(export), ImportOptions{})), RecordCounts{Documents: 1, Skipped: 3})
	expectEqual(t, "restored", must(f.GetDocument(ctx, "types", "deleted")).ID, "deleted")
}

func TestExportDistinguishesADeletedSubscriptionWithTheSameID(t *testing.T) {
	t.Parallel()
	from, to := newFixture(t), newFixture(t)
	from.subscribe("acme", "a")
	expected := from.publishMany("acme", 1)
	from.expectNoError(from.DeleteSubscription(t.Context(), "acme", "a"))
	from.subscribe("acme", "a")
	must(from.ReplayEvents(t.Context(), "acme", "a", webhook.ReplayRequest{}))
	must(to.Import(t.Context(), strings.NewReader(from.export(ExportOptions{})), ImportOptions{}))
	expectEqualLists(t, "delivered", to.drain(Delivered), expected)
}

func formatAll[T any](items []T) (texts []string) {
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

func TestImportErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	seedExportData(f)
	export := f.export(ExportOptions{})
	lines := strings.SplitAfter(export, "\n")
	with := func(old, replacement string) string { return strings.Replace(export, old, replacement, 1) }
	for file, expected := range map[string]string{
		"":                                     "empty",
		`{"type":"order.paid"}`:                "not a Recapito export",
		export[:len(export)/2]:                 "truncated",
		strings.Join(lines[:3], ""):            "truncated",
		lines[0] + strings.Join(lines[2:], ""): "lines before its end",
		export + export:                        "more after the end",
		lines[0] + `{"event":x}`:               "line 2: the export is corrupt: this line is not valid JSON at byte 10",
		lines[0] + `[]`:                        "not a JSON object",

		with(`"format":2`, `"format":3`):                          "newer Recapito",
		with(`"status":"dead"`, `"status":"odd"`):                 `deliveries[0].status is "odd"`,
		with(`"attempt_count":1`, `"attempt_count":"1"`):          "event.deliveries[0].attempt_count has the wrong type",
		with(`"attempt_count":1`, `"attempt_count":16777216`):     "attempt_count is 16777216",
		with(`"failures":1`, `"failures":256`):                    "deliveries[0].failures is 256; expected 0 to 255",
		with(`"error":"`, `"error":"`+strings.Repeat("x", 1<<24)): "total error length",
	} {
		if _, err := f.Import(t.Context(), strings.NewReader(file), ImportOptions{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error about %q", err, expected)
		}
	}
}

var writeSamples = flag.Bool("write-samples", false, "write the samples of the present format into testdata")

// What a release stored must open in every later one. The samples are an export and a dump of Redis for each format.
func TestEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	if *writeSamples {
		f := newFixture(t, withSampleKey)
		seedExportData(f)
		f.expectNoError(os.WriteFile(fmt.Sprintf("testdata/format%d.jsonl", FormatVersion), []byte(f.export(ExportOptions{})), 0o644))
		var dump record.Encoder
		for _, key := range f.redis.Keys(t.Context(), "*").Val() {
			if f.redis.TTL(t.Context(), key).Val() == -1 {
				dump = dump.VarText(key).VarText(f.redis.Dump(t.Context(), key).Val())
			}
		}
		f.expectNoError(os.WriteFile(fmt.Sprintf("testdata/format%d.dump", FormatVersion), dump, 0o644))
	}
	for version := 1; version <= FormatVersion; version++ {
		f := newFixture(t, withSampleKey)
		must(f.Import(t.Context(), bytes.NewReader(must(os.ReadFile(fmt.Sprintf("testdata/format%d.jsonl", version)))), ImportOptions{}))
		verifyExportData(f)

		f.expectNoError(f.redis.FlushAll(t.Context()).Err())
		restoreSample(t, f.redis, version)
		verifyExportData(openFixture(t, f.server, withSampleKey))
	}
}
