package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestDryRunReturnsBound(t *testing.T) {
	t.Parallel()
	n, receiver := startNode(t), testbed.NewReceiver(t)
	n.startDispatcher()
	receiver.SetStatus(http.StatusBadRequest)
	subscription := n.Subscribe("acme", receiver.URL, object{"retry": object{"max_attempts": 1}})
	n.Publish("acme", "order.paid", "1")
	n.WaitForValue(subscription.Path, "health.dead", "1")

	const past, future = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
	purge, replay := "/v1/tenants/acme/dead-letters/purge", subscription.Path+"/replay"
	expectFields(t, n.Post(purge, object{"dry_run": true, "until": past}), "count", "0", "until", past)
	expectFields(t, n.Post(purge, object{"dry_run": true, "since": future}), "count", "0", "until", future)
	deadLetters := n.Post(purge, object{"dry_run": true, "until": future})
	events := n.Post(replay, object{"dry_run": true, "since": past})
	expectFields(t, deadLetters, "count", "1")
	expectFields(t, events, "queued", "1")

	n.Publish("acme", "order.paid", "2")
	n.WaitForValue(subscription.Path, "health.dead", "2")
	expectFields(t, n.Post(purge, object{"until": deadLetters.Text("until")}), "count", "1")
	expectFields(t, n.Post(replay, object{"since": past, "until": events.Text("until")}), "queued", "1")
}

func TestSendNowMakesOnlyRetriesDue(t *testing.T) {
	t.Parallel()
	n, receiver := startNode(t), testbed.NewReceiver(t)
	n.startDispatcher()
	receiver.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	subscription := n.Subscribe("acme", receiver.URL, object{"retry": object{"schedule": []string{"1h"}}})
	scheduled := object{"type": "order.paid", "data": 1, "deliver_at": time.Now().Add(time.Hour)}
	n.Post("/v1/tenants/acme/events", scheduled).ExpectStatus(202)
	id := n.Publish("acme", "order.paid", "2")
	n.WaitForValue("/v1/tenants/acme/deliveries", "items.0.attempt_count", "1")
	receiver.SetStatus(http.StatusOK)

	sendNow := subscription.Path + "/send-now"
	expectFields(t, n.Post(sendNow, object{"dry_run": true}), "count", "1")
	expectFields(t, n.Post(sendNow, object{"until": "2020-01-01T00:00:00Z"}), "count", "0")
	expectFields(t, n.Post(sendNow, nil), "count", "1")
	if actual := receiver.WaitForRequests(2)[1].ID(); actual != id {
		t.Errorf("sent event %s; expected %s", actual, id)
	}
	n.WaitForValue(subscription.Path, "health.pending", "1")
	n.Post("/v1/tenants/acme/subscriptions/missing/send-now", nil).ExpectStatus(404)
}
