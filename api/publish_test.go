package api_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPublishGeneratesIDAndTimestamp(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Subscribe("acme", n.receiver.URL, object{"event_types": []string{"order.*"}})
	receipt := n.Post(acme+"/events", `{"type": "order.paid", "data": null, "id": null, "tags": null}`).ExpectStatus(202)
	expectFields(t, receipt, "type", "order.paid", "deliveries", "1", "duplicate", "")
	if text := receipt.Text("id") + " " + receipt.Text("timestamp"); !regexp.MustCompile(`^[0-9a-f]{32} \S{19}\.\d{3}Z$`).MatchString(text) {
		t.Errorf("id and timestamp = %s, expected 32 hex digits and a UTC time with milliseconds", text)
	}

	n.Post(acme+"/events", `{"id": "own", "type": "user\/new", "data": 1, "timestamp": "2027-01-02T20:00:00+02:00", "tags": ["b", "é", "b"], "ordering_key": "k"}`).ExpectStatus(202)
	expectFields(t, n.Get(acme+"/events/own").ExpectStatus(200),
		"type", "user/new", "timestamp", "2027-01-02T18:00:00.000Z", "tags.#", "2", "tags.1", "é", "ordering_key", "k", "deliveries.#", "0")
}

func TestDataIsReturnedByteForByte(t *testing.T) {
	t.Parallel()
	const data = "{\"z\": 1,\"a\":[9007199254740993,1.10,-0],\r\n\t\"s\":\"<a>&\\u00e9é\\/\", \"z\": \"\\ud83d\"}"
	n := startNode(t)
	_, deadLetterIDs := n.createDeadLetters("acme", 1, data)
	single := n.Get(acme + "/deliveries/" + deadLetterIDs[0]).ExpectStatus(200)
	n.Post(acme+"/events/batch", `{"events": [{"data": `+data+` , "type": "other", "id": "batched"}]}`).ExpectStatus(202)

	event, _, _ := strings.Cut(deadLetterIDs[0], "-")
	for _, response := range []*testbed.Response{single, n.Get(acme + "/dead-letters/" + deadLetterIDs[0]), n.Get(acme + "/events/" + event), n.Get(acme + "/events/batched")} {
		if !bytes.Contains(response.Body, []byte(`"data":`+data+`}`)) {
			t.Errorf("the data changed: %s", response.Body)
		}
	}
	if feed := n.Get(acme + "/feed").ExpectStatus(200); bytes.Count(feed.Body, []byte(data)) != 2 {
		t.Errorf("the feed's data changed: %s", feed.Body)
	}
}

func TestPublishIsIdempotent(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for client, fields := range map[*testbed.Client]string{&n.Client: `"id": "once",`, new(n.WithHeader("Idempotency-Key", "order 42")): ""} {
		first := client.Post(acme+"/events", `{`+fields+`"type": "a", "data": [1]}`).ExpectStatus(202)
		repeated := client.Post(acme+"/events", "\uFEFF{\r\n"+fields+`"data": [1], "type": "a"}`).ExpectStatus(200)
		expectFields(t, repeated, "id", first.Text("id"), "timestamp", first.Text("timestamp"), "duplicate", "true")
		client.Post(acme+"/events", `{`+fields+`"type": "a", "data": [ 1]}`).ExpectStatus(409)
	}
	n.Post(acme+"/events", `{"idempotency_key": "order 42", "type": "a", "data": [1]}`).ExpectStatus(200)
	keyed := n.WithHeader("Idempotency-Key", "k")
	errorCase{"", 422, "id", "not both"}.check(t, keyed.Post(acme+"/events", `{"id": "other", "type": "a", "data": 1}`))
	errorCase{"", 422, "idempotency_key", "differs"}.check(t, keyed.Post(acme+"/events", `{"idempotency_key": "other", "type": "a", "data": 1}`))
	errorCase{"", 422, "Idempotency-Key", "each event"}.check(t, keyed.Post(acme+"/events/batch", `{"events": [{"type": "a", "data": 1}]}`))
	expectFields(t, n.Get(acme+"/events"), "items.#", "2")
}

func newNestedArray(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func newJSONString(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }

func TestInvalidEventsAreRejectedAndNotStored(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	validID := n.Publish("acme", "a", "1")
	eventWith := func(fields string) string { return `{"type": "a", "data": 1, ` + fields + `}` }
	daysFromNow := func(days int) string { return `"` + time.Now().AddDate(0, 0, days).Format(time.RFC3339) + `"` }
	invalid := []errorCase{
		{`{"data": 1}`, 422, "type", "required"},
		{`{"type": "a"}`, 422, "data", "required"},
		{`{"type": "order paid", "data": 1}`, 422, "type", "such as order.paid"},
		{`{"type": 5, "data": 1}`, 422, "type", "must be a string"},
		{`{"type": "a", "data": ` + newJSONString(maxPayload+1) + `}`, 413, "data", "--max-payload"},
		{`{"type": "a", "data": ` + newNestedArray(513) + `}`, 400, "data", "512 levels"},
		{eventWith(`"data": 2`), 400, "data", "twice"},
		{eventWith(`"orderingKey": "k"`), 422, "orderingKey", "did you mean ordering_key?"},
		{eventWith(`"id": ""`), 422, "id", "empty"},
		{eventWith(`"id": "a.b"`), 422, "id", "A-Z"},
		{eventWith(`"id": 42`), 422, "id", "must be a string"},
		{eventWith(`"timestamp": 1798912800`), 422, "timestamp", "RFC 3339"},
		{eventWith(`"timestamp": "9999-12-31T23:00:00-05:00"`), 422, "timestamp", "9999"},
		{eventWith(`"tags": ["1", "2", "3", "4", "5", "6"]`), 422, "tags", "at most 5"},
		{eventWith(`"tags": ["ok", "line\nbreak"]`), 422, "tags[1]", "control"},
		{eventWith(`"ordering_key": ` + newJSONString(300)), 422, "ordering_key", "256"},
		{eventWith(`"ordering_key": "\ud83d"`), 422, "ordering_key", "surrogate"},
		{eventWith(`"deliver_at": ` + daysFromNow(91)), 422, "deliver_at", "90 days"},
		{eventWith(`"ordering_key": "k", "deliver_at": ` + daysFromNow(1)), 422, "deliver_at", "ordering_key"},
	}
	n.expectErrors(post, acme+"/events", invalid...)
	for _, r := range invalid {
		r.body, r.field = `{"events": [{"type": "a", "data": 1}, `+r.body+`]}`, "events[1]."+r.field
		n.expectErrors(post, acme+"/events/batch", r)
	}
	n.expectErrors(post, acme+"/events",
		errorCase{``, 400, "", "empty"},
		errorCase{`type=a&data=1`, 400, "", "line 1, column 2"},
		errorCase{`{"type": "a", "data": {"cut": `, 400, "", "unexpected end of input"},
		errorCase{`{"type": "a", "data": NaN}`, 400, "", "column 23"},
		errorCase{"{\"type\": \"a\", \"data\": \"caf\xe9\"}", 400, "", "not UTF-8"},
		errorCase{`{"type": "a", "data": ` + strings.Repeat("[", 50_000), 400, "", "512 levels"},
		errorCase{`{"type": "a", "data": ` + newJSONString(2*maxPayload) + `}`, 413, "", "--max-payload"},
		errorCase{`[{"type": "a", "data": 1}]`, 422, "", "must be an object"},
	)
	n.expectErrors(post, "/v1/tenants/ac%20me/events", errorCase{eventWith(`"id": "a"`), 422, "tenant", "A-Z"})
	if stored := collectField(n.Get(acme+"/events"), "id"); !slices.Equal(stored, []string{validID}) {
		t.Errorf("stored events = %q, expected only %s", stored, validID)
	}

	n.Publish("acme", "a", newJSONString(maxPayload))
	n.Post(acme+"/events/batch", `{"events": [{"type": "a", "data": `+newNestedArray(512)+`}]}`).ExpectStatus(202)
	n.Post(acme+"/events", eventWith(`"deliver_at": `+daysFromNow(89))).ExpectStatus(202)
}

// newBatchBody returns a batch of events with the IDs e<from> (inclusive) to e<to> (exclusive).
func newBatchBody(from, to int) string {
	var events []string
	for i := from; i < to; i++ {
		events = append(events, fmt.Sprintf(`{"id": "e%d", "type": "a", "data": %d}`, i, i))
	}
	return `{"events": [` + strings.Join(events, ",") + `]}`
}

func TestBatch(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.expectErrors(post, acme+"/events/batch",
		errorCase{`{}`, 422, "events", "at least one"},
		errorCase{`{"events": [null]}`, 422, "events[0]", "must be an object"},
		errorCase{newBatchBody(0, 501), 413, "events", "500"},
	)
	n.Post(acme+"/events/batch", newBatchBody(0, 2)).ExpectStatus(202)
	receipts := n.Post(acme+"/events/batch", newBatchBody(0, 500)).ExpectStatus(202)
	expectFields(t, receipts, "items.#", "500", "items.1.duplicate", "true", "items.2.duplicate", "", "items.499.id", "e499")
	expectFields(t, n.Get(acme+"/feed?limit=3"), "items.0.id", "e0", "items.2.id", "e2")

	conflict := n.Post(acme+"/events/batch", `{"events": [{"id": "new", "type": "a", "data": 1}, {"id": "e1", "type": "a", "data": "other"}]}`).ExpectStatus(409)
	if expectFields(t, conflict, "stored", "1"); !strings.HasPrefix(conflict.Text("field"), "events[1]") {
		t.Errorf("expected the conflict's field to start with events[1]: %s", conflict.Body)
	}
	n.Get(acme + "/events/new").ExpectStatus(200)
}

func TestPublishReturns503WhileRedisIsUnavailable(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("acme", "a", "1")
	n.redis.Kill()
	n.Post(acme+"/events", `{"type": "a", "data": 2}`).ExpectStatus(503)
	n.WithKey("rk_unseen").Get(acme + "/events").ExpectStatus(503)
	n.Get("/readyz").ExpectStatus(503)
	n.Get("/healthz").ExpectStatus(200)
	n.redis.Restart()
	n.WaitForValue("/readyz", "status", "ok")
	n.Publish("acme", "a", "3")
}
