package api_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPutTenant(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const settings = `{"display_name": "Acme Inc.", "metadata": {"plan": "pro"}, "limits": {"delivery_rate": {"count": 5, "per": "1m"}, "subscriptions": 0}}`
	created := n.Do(put, acme, settings).ExpectStatus(201)
	expectFields(t, created, "display_name", "Acme Inc.", "metadata.plan", "pro", "limits.subscriptions", "0", "limits.delivery_rate.count", "5")
	expectFields(t, n.Do(put, acme, string(created.Body)).ExpectStatus(200), "updated_at", created.Text("updated_at"))
	expectFields(t, n.Get("/v1/tenants?q=inc."), "items.0.name", "acme", "items.0.metadata.plan", "pro")

	n.expectErrors(put, acme,
		errorCase{`{"displayName": "x"}`, 422, "displayName", ""},
		errorCase{`{"name": "other"}`, 422, "name", `expected "acme"`},
		errorCase{`{"display_name": "a\nb"}`, 422, "display_name", "control characters"},
		errorCase{`{"display_name": "` + strings.Repeat("é", 257) + `"}`, 422, "display_name", "257 characters"},
		errorCase{`{"metadata": {"": "x"}}`, 422, "metadata", "keys"},
		errorCase{`{"limits": {"publish_rate": {"count": 0, "per": "1s"}}}`, 422, "limits.publish_rate.count", "is 0; expected 1 to"},
		errorCase{`{"limits": {"delivery_rate": {"count": 1}}}`, 422, "limits.delivery_rate.per", "is missing or zero; expected 1s to"},
		errorCase{`{"limits": {"subscriptions": -1}}`, 422, "limits.subscriptions", "is -1"},
	)
	n.expectErrors(put, "/v1/tenants/_system", errorCase{`{}`, 422, "tenant", "reserved"})

	subscriber, tenantAdmin := n.newKeyClient("subscriber", "acme"), n.newKeyClient("admin", "acme")
	expectFields(t, subscriber.Get(acme), "display_name", "Acme Inc.", "limits.subscriptions", "0", "metadata.plan", "")
	subscriber.Do(put, acme, `{}`).ExpectStatus(403)
	expectFields(t, subscriber.Post(acme+"/subscriptions", object{"url": n.receiver.URL}).ExpectStatus(422), "code", "too_many_subscriptions")
	expectFields(t, tenantAdmin.Do(put, acme, `{}`).ExpectStatus(403), "field", "limits")
	tenantAdmin.Do(remove, acme, nil).ExpectStatus(403) // it would be created again without limits
	tenantAdmin.Do(put, acme, strings.Replace(settings, "Acme Inc.", "Renamed", 1)).ExpectStatus(200)

	expectFields(t, n.Get("/v1/audit?action=tenant.created"), "items.#", "1")
	expectFields(t, n.Get("/v1/audit?action=tenant.updated"), "items.#", "1", "items.0.changes.0.field", "display_name", "items.0.changes.0.after", "Renamed")
	expectFields(t, n.Do(put, acme, `{}`).ExpectStatus(200), "display_name", "", "metadata.plan", "", "limits.subscriptions", "")
	tenantAdmin.Do(remove, acme, nil).ExpectStatus(204)
}

func TestPublishRateAppliesToEveryRoute(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Do(put, acme, `{"limits": {"publish_rate": {"count": 2, "per": "1h"}}}`).ExpectStatus(201)
	const event = `{"type": "order.paid", "data": {}}`
	batch := n.Post(acme+"/events/batch", `{"events": [`+event+`,`+event+`,`+event+`]}`).ExpectStatus(429)
	expectFields(t, batch, "code", "publish_rate_exceeded", "stored", "2")
	for _, response := range []*testbed.Response{batch, n.Post(acme+"/events", event).ExpectStatus(429)} {
		if seconds := response.Header.Get("Retry-After"); len(seconds) != 4 || seconds < "1700" || seconds > "1800" {
			t.Errorf("Retry-After is %q; expected about 1800", seconds)
		}
	}
	results := n.Post("/v1/events/batch", `{"events": [{"tenant": "acme", "type": "a", "data": 1}, {"tenant": "other", "type": "a", "data": 1}]}`)
	expectFields(t, results.ExpectStatus(207), "items.0.status", "429", "items.0.error.code", "publish_rate_exceeded", "items.1.status", "202")
	expectFields(t, n.Get(acme+"/events"), "items.#", "2")
}

func TestPutSubscriptionKeepsSecretAndQueue(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const path = acme + "/subscriptions/shop"
	n.Do(put, "/v1/subscription-defaults", `{"headers": {"X-Team": "a"}}`).ExpectStatus(200)
	settings := object{"url": n.receiver.URL, "description": "first", "headers": object{"Authorization": "token"}, "retry": object{"max_attempts": 3}}
	n.WithHeader("If-Match", "*").Do(put, path, settings).ExpectStatus(412)
	created := n.Do(put, path, settings).ExpectStatus(201)
	secret, etag := created.Text("secret"), created.Text("etag")
	n.Post(path+"/pause", nil).ExpectStatus(200)
	n.Publish("acme", "order.paid", `{}`)

	settings["secret"] = secret
	for _, body := range []any{settings, string(n.Get(path).Body)} {
		expectFields(t, n.Do(put, path, body).ExpectStatus(200), "etag", etag, "secret", "")
	}
	expectFields(t, n.Get("/v1/audit?action=subscription.updated"), "items.#", "0")
	n.expectErrors(put, path,
		errorCase{`{"url": "https://example.com", "secret": "a-different-long-secret"}`, 422, "secret", "/secret/rotate"},
		errorCase{`{"url": "https://example.com", "id": "other"}`, 422, "id", "cannot change"},
		errorCase{`{"url": "https://example.com", "status": "active"}`, 422, "status", "read-only"},
		errorCase{`{"url": "https://example.com", "timeot": "1s"}`, 422, "timeot", ""},
		errorCase{`{}`, 422, "url", ""},
	)

	subscriber := n.newKeyClient("subscriber", "acme")
	subscriber.Do(put, path, object{"url": n.receiver.URL, "max_in_flight": 1000}).ExpectStatus(403)
	moved := subscriber.Do(put, path, object{"url": "https://example.com", "headers": object{"Authorization": created.Text("headers.Authorization")}})
	expectFields(t, moved.ExpectStatus(422), "code", "masked_value_moved")
	expectFields(t, subscriber.Do(put, path, object{"url": n.receiver.URL}).ExpectStatus(200), "description", "", "retry.max_attempts", "3")
	n.WithHeader("If-Match", etag).Do(put, path, settings).ExpectStatus(412)
	expectFields(t, n.Do(put, path, object{"url": n.receiver.URL + "/v2"}).ExpectStatus(200), "retry.max_attempts", "36", "status", "paused", "health.pending", "1")
	expectFields(t, n.Get(path+"/secret"), "secret", secret)

	n.startDispatcher()
	n.Post(path+"/resume", nil).ExpectStatus(200)
	if header := n.receiver.WaitForRequests(1)[0].Header; header.Get("X-Team") != "a" || header.Get("Authorization") != "" {
		t.Errorf("the request has the headers %v; expected X-Team and no Authorization", header)
	}
}

func TestConcurrentPutsCreateOneSubscription(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const requestCount = 8
	statuses := make(chan int)
	for i := range requestCount {
		go func() {
			response, err := n.TryRequest(put, acme+"/subscriptions/shop", object{"url": n.receiver.URL, "max_in_flight": i + 1})
			if err != nil {
				response = new(testbed.Response)
			}
			statuses <- response.Status
		}()
	}
	countByStatus := map[int]int{}
	for range requestCount {
		countByStatus[<-statuses]++
	}
	if countByStatus[201] != 1 || countByStatus[200] != requestCount-1 {
		t.Errorf("responses by status are %v; expected one 201, and 200 for the others", countByStatus)
	}
}
