package store

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

func (f *fixture) importText(export string) RecordCounts {
	return must(f.Import(f.t.Context(), strings.NewReader(export), ImportOptions{}))
}

func TestImportSkipsSubscriptionsCreatedConcurrently(t *testing.T) {
	t.Parallel()
	const subscriptionCount = 60
	from, to := newFixture(t), newFixture(t)
	for range subscriptionCount {
		from.subscribe("acme", webhook.NewID())
	}
	export := from.export(ExportOptions{})
	var imports sync.WaitGroup
	for range 4 {
		imports.Go(func() {
			if _, err := to.Import(t.Context(), strings.NewReader(export), ImportOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	imports.Wait()
	expectEqual(t, "subscriptions", must(to.GetTenant(t.Context(), "acme")).Subscriptions, subscriptionCount)
}

func TestImportKeepsAcceptedAtBehindNewerEvents(t *testing.T) {
	t.Parallel()
	from, to, third := newFixture(t), newFixture(t), newFixture(t)
	from.publish("acme", newEvent("old1", withTags("t")))
	beforeOld2 := from.waitForNextMillisecond()
	from.publish("acme", newEvent("old2"))
	beforeNew := from.waitForNextMillisecond()
	to.publish("acme", newEvent("new1", withTags("t")))
	to.importText(from.export(ExportOptions{History: true}))
	beforeNew2 := to.waitForNextMillisecond()
	to.publish("acme", newEvent("new2"))
	third.importText(to.export(ExportOptions{History: true}))

	getAcceptedAt := func(f *fixture, id string) time.Time {
		event, _, err := f.GetEvent(t.Context(), "acme", id)
		f.expectNoError(err)
		return event.AcceptedAt
	}
	for _, f := range []*fixture{to, third} {
		for _, id := range []string{"old1", "old2"} {
			expectEqual(t, "accepted_at of "+id, getAcceptedAt(f, id), getAcceptedAt(from, id))
		}
		for expected, filter := range map[string]webhook.EventFilter{
			"old1":           {Until: beforeNew, Tag: "t"},
			"old1 old2":      {Until: beforeNew},
			"old2":           {Since: beforeOld2, Until: beforeNew},
			"new1 new2":      {Since: beforeNew},
			"new1 old1 old2": {Until: beforeNew2},
		} {
			expectEqual(t, "events in the time range", strings.Join(f.listEventIDs("acme", filter), " "), expected)
		}
		f.subscribe("acme", "a")
		must(f.ReplayEvents(t.Context(), "acme", "a", webhook.ReplayRequest{Since: beforeOld2, Until: beforeNew}))
		expectEqualLists(t, "replayed", f.drain(Delivered), []string{"old2"})
		f.sweep(zeroRetention)
		expectEqual(t, "bytes after trimming", must(f.GetTenant(t.Context(), "acme")).Bytes, 0)
	}
}
