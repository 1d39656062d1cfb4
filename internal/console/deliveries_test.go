package console_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func publishEvents(node *testbed.Node, tenant, eventType string, count int) {
	events := slices.Repeat([]object{{"type": eventType, "data": 1}}, count)
	node.Post("/v1/tenants/"+tenant+"/events/batch", object{"events": events}).ExpectStatus(202)
}

func waitForDeadLetters(node *testbed.Node, tenant string, count int) {
	node.WaitForValue("/v1/tenants/"+tenant, "dead", strconv.Itoa(count))
}

func TestDeliverySearch(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, object{"id": "shop", "event_types": []string{"order.*"}})
	const data = `{"z": 1.10,"a":"\u00e9"}`
	node.Post("/v1/tenants/acme/events", `{"id":"paid-42","type":"order.paid","tags":["order:42"],"data":`+data+`}`).ExpectStatus(202)
	node.Post("/v1/tenants/acme/events", object{"id": "unmatched", "type": "invoice.sent", "data": 1}).ExpectStatus(202)
	publishEvents(node, "acme", "order.shipped", 30)
	receiver.WaitForRequests(31)
	node.WaitForValue("/v1/tenants/acme", "pending", "0")

	list := signInToPortal(t, node, "acme").get("/portal/acme/deliveries?status=delivered")
	older := list.followLink("Older")
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(list.getRowLinks(), older.getRowLinks()))))
	if len(all) != 31 || len(list.getRowLinks()) != 25 || older.Request.URL.Query().Get("status") != "delivered" {
		t.Errorf("two pages contain %d deliveries, expected 31; second page URL is %s", len(all), older.Request.URL)
	}
	for _, query := range []string{"paid-42", " order:42 "} {
		if rows := list.submit("Filter", "q", query).expect(200, "order.paid").getRowLinks(); len(rows) != 1 {
			t.Errorf("search for %q returned %v, expected one row", query, rows)
		}
	}
	list.submit("Filter", "q", "unmatched", "status", "").expect(200, "No endpoint matched this event")
	list.submit("Filter", "q", "order:43").expect(200, "No results found")
	list.submit("Filter", "status", "lost").expect(422, "Status must be", "could not be loaded")
	list.get("/portal/acme/deliveries?cursor=nonsense").expect(422, "could not be loaded")
	list.get("/portal/acme/events?since=yesterday").expect(422, "must be a date and time")

	delivery := list.submit("Filter", "q", "paid-42").followLink("order.paid").expect(200, "200 OK", `"z": 1.10, "a": "\u00e9"`)
	if actual := delivery.followLink("Download").source; actual != data {
		t.Errorf("downloaded data is %s, expected the published bytes", actual)
	}
	delivery.submit("Resend").expect(200, "Queued")
	if id := receiver.WaitForRequests(32)[31].ID(); id != "paid-42" {
		t.Errorf("resent event %s, expected paid-42", id)
	}
}

func TestBulkJobs(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	receiver := addFailingEndpoint(t, node, "acme", "shop")
	addFailingEndpoint(t, node, "globex", "shop")
	publishEvents(node, "acme", "order.paid", 5)
	publishEvents(node, "acme", "order.shipped", 3)
	publishEvents(node, "globex", "order.paid", 2)
	node.WaitForValue("/v1/status", "dead", "10")
	deadLetters := signInToPortal(t, node, "acme").get("/portal/acme/dead-letters")

	deadLetters.submit("Discard selected").expect(422, "No dead letter is selected")
	deadLetters.post("/portal/acme/dead-letters/discard", "selection", "yes").expect(422)
	deadLetters.post("/portal/acme/dead-letters/discard", "since", "never").expect(422)
	waitForDeadLetters(node, "acme", 8)

	confirmation := deadLetters.submit("Discard all…", "event_type", "order.shipped", "until", "2999-01-01T23:59").completeBulkJob()
	confirmation.expect(200, "Discard 3 dead letters?", "Tenantacme", "EndpointAll endpoints", "Event typeorder.shipped", "FromThe earliest")
	if query := confirmation.followLink("Cancel").Request.URL.RawQuery; query != "event_type=order.shipped&until=2999-01-01T23%3A59" {
		t.Errorf("Cancel leads to the query %q; expected the filter", query)
	}
	publishEvents(node, "acme", "order.shipped", 1) // published after the count, so it must not be discarded
	waitForDeadLetters(node, "acme", 9)
	for range 2 {
		confirmation.submit("Discard 3 dead letters").completeBulkJob().expect(200, "Discarded 3 dead letters")
	}
	waitForDeadLetters(node, "acme", 6)

	receiver.SetStatus(200)
	selected := node.Get("/v1/tenants/acme/dead-letters?event_type=order.paid")
	deadLetters.submit("Redrive selected", "ids", selected.Text("items.1.id")).submit("Redrive 1 dead letter").completeBulkJob().expect(200, "Redrove 1 dead letter")
	if id := receiver.WaitForRequests(10)[9].ID(); id != selected.Text("items.1.event_id") {
		t.Errorf("redrove event %s, expected the selected one", id)
	}

	allTenants := signInToConsole(t, node, node.Key).get("/console/dead-letters").expect(200, "acme", "globex")
	allTenants.submit("Redrive all…").completeBulkJob().submit("Redrive 7 dead letters").completeBulkJob().expect(200, "Redrove 7 dead letters")
	receiver.WaitForRequests(15)

	newReceiver := testbed.NewReceiver(t)
	node.Subscribe("acme", newReceiver.URL, object{"id": "late", "event_types": []string{"order.paid"}})
	replay := deadLetters.get("/portal/acme/endpoints/late/replay")
	replay.submit("Count events", "until", "2020-01-01T00:00").expect(422, "To (UTC) must not be before From (UTC).", "Replay a time range")
	replay.submit("Count events").completeBulkJob().submit("Replay 5 events").completeBulkJob().expect(200, "Replayed 5 events")
	newReceiver.WaitForRequests(5)
	replay.submit("Count events").completeBulkJob().expect(200, "Nothing to replay")
}
