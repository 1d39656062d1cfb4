package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestTenantRatesHoldAcrossNodes(t *testing.T) {
	t.Parallel()
	first, receiver := startNode(t), testbed.NewReceiver(t)
	nodes := []*testbed.Node{first, first.StartPeer()}
	const eventCount, subscriptionCount, interval = 10, 3, 20 * time.Millisecond
	for range subscriptionCount {
		first.Subscribe("acme", receiver.URL, nil)
	}
	first.Do(http.MethodPut, acme, testbed.Object{"limits": testbed.Object{
		"publish_rate":  testbed.Object{"count": eventCount, "per": "1h"},
		"delivery_rate": testbed.Object{"count": int(time.Second / interval), "per": "1s"},
	}}).ExpectStatus(http.StatusOK)

	startedAt := time.Now()
	for i := range eventCount {
		nodes[i%2].Publish("acme", "order.paid", `{}`)
	}
	for _, node := range nodes {
		node.Post(acme+"/events", `{"type": "order.paid", "data": {}}`).ExpectStatus(http.StatusTooManyRequests)
		expectContains(t, string(node.Get("/metrics").Body), `recapito_publish_refusals_total{reason="rate_limited"} 1`)
	}
	receiver.WaitForRequests(eventCount * subscriptionCount)
	if elapsed, minimum := time.Since(startedAt), (eventCount*subscriptionCount-2)*interval; elapsed < minimum {
		t.Errorf("all requests arrived within %v; expected at least %v", elapsed, minimum)
	}
}

func TestRequireEventTypes(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t, "--require-event-types"), testbed.NewReceiver(t)
	const event = `{"type": "order.paid", "data": {}}`
	for path, body := range map[string]any{
		acme + "/events": event, acme + "/events/batch": `{"events": [` + event + `]}`, "/v1/broadcasts": event,
		acme + "/subscriptions": testbed.Object{"url": receiver.URL, "event_types": []string{"invoice.*", "order.paid"}},
	} {
		expectContains(t, string(node.Post(path, body).ExpectStatus(http.StatusUnprocessableEntity).Body), "unknown_event_type", "order.paid")
	}
	const tenantBatch = `{"events": [{"tenant": "acme", "type": "order.paid", "data": {}}]}`
	peer := node.StartPeer()
	expectContains(t, node.Post("/v1/events/batch", tenantBatch).Text("items.0.error.code"), "unknown_event_type")

	// node has just cached the catalog without the type.
	peer.Do(http.MethodPut, "/v1/event-types/order.paid", `{}`).ExpectStatus(http.StatusOK)
	node.Post("/v1/events/batch", tenantBatch).ExpectStatus(http.StatusAccepted)
	subscription := node.Subscribe("acme", receiver.URL, testbed.Object{"event_types": []string{"order.paid"}})
	node.Subscribe("_system", receiver.URL, testbed.Object{"event_types": []string{"subscription.disabled"}})
	node.Do(http.MethodDelete, "/v1/event-types/order.paid", nil).ExpectStatus(http.StatusNoContent)
	node.Do(http.MethodPatch, subscription.Path, `{"description": "still editable"}`).ExpectStatus(http.StatusOK)
}
