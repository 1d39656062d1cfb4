package store

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/webhook"
)

func withType(eventType string) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.Type = eventType }
}

// checkBeforeAndAfterEviction runs check while Redis has the events, and again when the archive has them.
func (f *fixture) checkBeforeAndAfterEviction(check func(location string)) {
	check("Redis")
	f.evictAll()
	check("archive")
}

func TestSearchFindsTextInPayloadsIDsAndTags(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	const hexID = "0193a5002bcd7def8123456789abcdef"
	f.publish("acme", newEvent("payload", withData(`{"order":"ORD-A5002"}`)), newEvent("ord-a5002"), newEvent(hexID),
		newEvent("tag", withTags("Ord-A5002", "vip")), newEvent("escaped", withData(`"Jos\u00e9"`)), newEvent("type", withType("ord-a5002")))
	f.publish("globex", newEvent("other", withData(`"ORD-A5002"`)))
	f.checkBeforeAndAfterEviction(func(location string) {
		for filter, expected := range map[webhook.EventFilter][]string{
			{Text: "ord-A5002"}: {"payload", "ord-a5002", "tag"}, {Text: "A5002BC"}: {hexID}, {Text: "JOSÉ"}: {"escaped"},
			{Text: "ord-a5002", Tag: "vip"}: {"tag"}, {Text: "absent"}: nil, {ID: "tag"}: {"tag"},
		} {
			expectEqualLists(t, fmt.Sprint(location, filter), f.listEventIDs("acme", filter), expected)
		}
	})
}

func TestSearchOfDeliveriesReportsUnmatchedEvents(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	f.publish("acme", newEvent("unmatched", withData(`"needle"`)))
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	f.publish("acme", newEvent("needle"), newEvent("other"), newEvent("tagged", withTags("needle")))
	f.drain(Delivered)
	f.checkBeforeAndAfterEviction(func(location string) {
		var actual []string
		for paging, hasMore := (webhook.Paging{Limit: 1}), true; hasMore; hasMore = paging.Cursor != "" {
			page := must(f.ListDeliveries(t.Context(), "acme", webhook.DeliveryFilter{Text: "NEEDLE"}, paging))
			for _, d := range page.Items {
				actual = append(actual, d.EventID)
			}
			for _, e := range page.UnmatchedEvents {
				actual = append(actual, e.ID)
			}
			paging.Cursor = page.Next
		}
		expectEqualLists(t, location, actual, []string{"tagged", "tagged", "needle", "needle", "unmatched"})
	})
}

func TestSearchPagesThroughOverlappingBlocks(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	events, expected := make([]*webhook.Publication, 2300), []string{}
	for i := range events {
		events[i] = newEvent(fmt.Sprint("e", i), withData(`"`+strings.Repeat(rand.Text(), 8)+`"`))
		if i%190 == 0 {
			events[i].Type, events[i].Data, events[i].Tags = "rare.type", []byte(`"a needle"`), []string{"rare"}
			expected = append(expected, events[i].ID)
		}
	}
	f.publish("acme", events...)
	f.evictAll()
	// Erasure archives the events again, in a block whose range overlaps all others.
	expectEqual(t, "erased", must(f.EraseEvents(t.Context(), "acme", webhook.EventFilter{Tag: "rare"}, "", false)).Count, len(expected))
	f.checkBeforeAndAfterEviction(func(location string) {
		expectEqualLists(t, location+": by type", f.listEventIDs("acme", webhook.EventFilter{Type: "rare.*"}), expected)
		page := must(f.ListEvents(t.Context(), "acme", webhook.EventFilter{Text: "a needle"}, webhook.Paging{}))
		expectEqual(t, location+": erased matches", len(page.Items), 0)
		if page.Next == "" {
			expectEqual(t, location+": scanned", page.ScannedCount, len(events))
		}
	})
	var expectedByID []string
	for _, e := range slices.Backward(events) {
		if strings.HasPrefix(e.ID, "e19") {
			expectedByID = append(expectedByID, e.ID)
		}
	}
	var actual []string
	for paging, hasMore := (webhook.Paging{Limit: 7}), true; hasMore; hasMore = paging.Cursor != "" {
		page := must(f.ListEvents(t.Context(), "acme", webhook.EventFilter{Text: "e19"}, paging))
		for _, e := range page.Items {
			actual = append(actual, e.ID)
		}
		paging.Cursor = page.Next
	}
	expectEqualLists(t, "by id", actual, expectedByID)
}

func TestRareDeliveriesAreOnTheFirstPage(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	f.subscribe("acme", "rare", func(s *webhook.Subscription) { s.EventTypes = []string{"refund.*"} })
	f.publish("acme", newEvent("recovered", withType("order.failed")))
	f.drain(Exhausted)
	f.evictAll()
	f.redriveAll(webhook.DeadLetterFilter{})
	f.publish("acme", newEvent("refund", withType("refund.created")))
	f.publishMany("acme", 1300, withType("order.paid"))
	f.drainWithArchive(Delivered)
	f.evictAll()
	hasFailed, hasNotFailed := true, false
	for filter, expected := range map[webhook.DeliveryFilter][]string{
		{HasFailedAttempts: &hasFailed}: {"recovered"}, {StatusCode: 500, Status: webhook.Delivered}: {"recovered"},
		{StatusCode: 200, EventType: "order.failed"}: {"recovered"}, {SubscriptionID: "rare"}: {"refund"},
		{EventType: "refund.*", HasFailedAttempts: &hasNotFailed}: {"refund", "refund"},
		{StatusCode: 500, EventType: "order.paid"}:                nil, {Status: webhook.Dead, EventType: "*"}: nil, {StatusCode: 404}: nil,
	} {
		page := must(f.ListDeliveries(t.Context(), "acme", filter, webhook.Paging{}))
		var eventIDs []string
		for _, d := range page.Items {
			eventIDs = append(eventIDs, d.EventID)
			expectEqual(t, "attempts in a list", len(d.Attempts), 0)
		}
		expectEqualLists(t, fmt.Sprintf("%+v", filter), eventIDs, expected)
		expectEqual(t, fmt.Sprintf("cursor of %+v", filter), page.Next, "")
	}
}

func TestSearchAcrossTenants(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	for _, tenant := range []string{"Acme-EU", "globex", "acme-us"} {
		f.publish(tenant, newEvent("first", withTags("shared")), newEvent(tenant, withTags("shared")))
		f.waitForNextMillisecond()
	}
	f.checkBeforeAndAfterEviction(func(location string) {
		for filter, expected := range map[webhook.EventFilter]string{
			{ID: "globex"}: "globex/globex ", {ID: "first"}: "acme-us/first globex/first Acme-EU/first ", {Tag: "absent"}: "",
			{Tag: "shared"}: "acme-us/acme-us acme-us/first globex/globex globex/first Acme-EU/Acme-EU Acme-EU/first ",
		} {
			for limit := 1; limit <= 3; limit++ {
				var actual strings.Builder
				for paging, hasMore := (webhook.Paging{Limit: limit}), true; hasMore; hasMore = paging.Cursor != "" {
					page := must(f.ListEventsOfAllTenants(t.Context(), filter, true, paging))
					for _, e := range page.Items {
						fmt.Fprintf(&actual, "%s/%s ", e.Tenant, e.ID)
					}
					paging.Cursor = page.Next
				}
				expectEqual(t, fmt.Sprint(location, filter, limit), actual.String(), expected)
			}
		}
	})
	first := must(f.ListTenants(t.Context(), webhook.TenantFilter{NameContains: "CME-"}, webhook.Paging{Limit: 1}))
	second := must(f.ListTenants(t.Context(), webhook.TenantFilter{NameContains: "CME-"}, webhook.Paging{Limit: 1, Cursor: first.Next}))
	expectEqualLists(t, "by name", []string{first.Items[0].Name, second.Items[0].Name, second.Next}, []string{"acme-us", "Acme-EU", ""})
}

func TestEraseEventsByText(t *testing.T) {
	t.Parallel()
	f := newArchiveFixture(t)
	f.subscribe("acme", "a")
	f.publishMany("acme", actionsPerCall+5, withData(`"Jane@example.com"`))
	f.publish("acme", newEvent("kept"))
	f.drain(Exhausted)
	f.evictAll()
	f.publishMany("acme", 1, withTags("jane@example.com"))
	erase := func(dryRun bool) (count int) {
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			progress := must(f.EraseEvents(t.Context(), "acme", webhook.EventFilter{Text: "jane@"}, cursor, dryRun))
			count, cursor = count+progress.Count, progress.Next
		}
		return count
	}
	expectEqual(t, "counted", erase(true), actionsPerCall+6)
	expectEqual(t, "erased", erase(false), actionsPerCall+6)
	f.checkBeforeAndAfterEviction(func(location string) { expectEqual(t, location+": remaining", erase(true), 0) })
	tenant := must(f.GetTenant(t.Context(), "acme"))
	expectEqual(t, "open deliveries", tenant.Pending+tenant.Dead, 1)
}
