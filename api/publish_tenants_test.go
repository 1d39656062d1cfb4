package api_test

import (
	"strings"
	"testing"
)

func TestPublishAcrossTenants(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Subscribe("acme", n.receiver.URL, nil)
	const data = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é"}`
	response := n.Post("/v1/events/batch", `{"events": [
		{"tenant": "acme", "id": "one", "type": "a", "data": `+data+`},
		{"tenant": "other", "id": "one", "type": "b", "data": 2},
		{"tenant": "acme", "id": "one", "type": "conflict", "data": 3},
		{"tenant": "acme", "type": "a", "data": 4, "tag": "x"},
		{"type": "a", "data": 5},
		{"tenant": "_system", "type": "a", "data": 6},
		null,
		{"tenant": "acme", "id": "two", "type": "a", "data": 8},
		{"tenant": "acme", "id": "two", "type": "a", "data": 8}]}`).ExpectStatus(207)
	expectFields(t, response, "failed", "5", "items.0.status", "202", "items.0.deliveries", "1", "items.1.status", "202", "items.1.deliveries", "0",
		"items.2.status", "409", "items.2.error.code", "idempotency_conflict", "items.3.error.code", "unknown_field", "items.3.error.field", "tag",
		"items.4.error.field", "tenant", "items.5.error.field", "tenant", "items.6.status", "422",
		"items.7.status", "202", "items.8.status", "200", "items.8.duplicate", "true")
	expectFields(t, n.Get(acme+"/feed"), "items.#", "2", "items.0.id", "one", "items.1.id", "two")
	if stored, _, err := n.store.GetEvent(t.Context(), "acme", "one"); err != nil || string(stored.Data) != data {
		t.Errorf("got %+v, %v; expected the data %s", stored, err, data)
	}

	expectFields(t, n.Post("/v1/events/batch", `{"events": [{"tenant": "acme", "type": "a", "data": 1}]}`).ExpectStatus(202), "failed", "0")
	n.expectErrors(post, "/v1/events/batch",
		errorCase{`{"events": []}`, 422, "events", "at least one"},
		errorCase{`{"events": [{"tenant": "acme", "type": "a", "data": 1}, {`, 400, "", "not valid"},
		errorCase{`{"events": [` + strings.Repeat("{},", 500) + `{}]}`, 413, "events", "500"},
		errorCase{`{"events": [` + strings.Repeat("1,", 500) + `1]}`, 413, "events", "500"},
	)
}

func TestBroadcastWithIdempotencyKey(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publisher := n.newKeyClient("publish", "").WithHeader("Idempotency-Key", "terms: v2")
	id := publisher.Post("/v1/broadcasts", `{"type": "a", "data": 1}`).ExpectStatus(202).Text("id")
	expectFields(t, publisher.Post("/v1/broadcasts", `{"type": "a", "data": 1}`).ExpectStatus(200), "id", id, "duplicate", "true")
	publisher.Post("/v1/broadcasts", `{"type": "a", "data": 2}`).ExpectStatus(409)
	expectFields(t, publisher.Post("/v1/broadcasts/"+id+"/cancel", nil).ExpectStatus(200), "status", "cancelled")
	expectFields(t, publisher.Get("/v1/broadcasts").ExpectStatus(200), "items.#", "1", "items.0.status", "cancelled", "items.0.duplicate", "")
}
