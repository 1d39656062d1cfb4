package api_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const orderPaid = "/v1/event-types/order.paid"

func TestSchemaIsEnforcedAtPublish(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("acme", "order.paid", `"anything"`)
	n.Do(put, orderPaid, `{"schema": {
		"type": "object", "required": ["order"],
		"properties": {"order": {"$ref": "#/$defs/id"}, "lines": {"items": {"properties": {"sku": {"type": "string"}}}}},
		"$defs": {"id": {"type": "integer", "maximum": 9007199254740992}}
	}}`).ExpectStatus(200)
	event := func(data string) string { return `{"type": "order.paid", "data": ` + data + `}` }
	n.expectErrors(post, acme+"/events",
		errorCase{event(`{}`), 422, "data", "missing property 'order'"},
		errorCase{event(`{"order": 9007199254740993}`), 422, "data.order", "maximum"},
		errorCase{event(`{"order": 1, "lines": [{}, {"sku": 5}]}`), 422, "data.lines[1].sku", "want string"},
		errorCase{event(`{"order": 1e999999}`), 422, "data.order", "exponent"},
	)
	n.expectErrors(post, acme+"/events/batch", errorCase{`{"events": [` + event(`{"order": 1}`) + `,` + event(`[]`) + `]}`, 422, "events[1].data", "want object"})
	n.Publish("acme", "order.paid", `{"order": 9007199254740992, "note": "\ud83d", "note": [null, true]}`)
	n.Publish("acme", "order.sent", `{}`)
	n.Do(remove, orderPaid, nil).ExpectStatus(204)
	n.Publish("acme", "order.paid", `{}`)
}

func TestSchemaPropagatesToOtherNodes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	peer := n.startPeer()
	for _, step := range []struct {
		schema any
		status int
	}{{nil, 202}, {false, 422}, {true, 202}} {
		n.Do(put, orderPaid, object{"schema": step.schema}).ExpectStatus(200)
		testbed.WaitUntil(t, func() error {
			if response := peer.Post(acme+"/events", `{"type": "order.paid", "data": 1}`); response.Status != step.status {
				return fmt.Errorf("with schema %v: status = %d, expected %d", step.schema, response.Status, step.status)
			}
			return nil
		})
	}
}

func TestInvalidDefinitionsAreRejectedWithoutFetchingRefs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	n.expectErrors(put, orderPaid,
		errorCase{`{"schema": {"$ref": "` + n.receiver.URL + `/schema"}}`, 422, "schema", "external references are not loaded"},
		errorCase{`{"schema": {"$schema": "` + n.receiver.URL + `/draft"}}`, 422, "schema", "external references are not loaded"},
		errorCase{`{"schema": {"$ref": "file://` + filepath.ToSlash(file) + `"}}`, 422, "schema", "external references are not loaded"},
		errorCase{`{"schema": {"$ref": "common.json"}}`, 422, "schema", `"common.json"`},
		errorCase{`{"schema": {"$ref": "#/$defs/absent"}}`, 422, "schema", "#/$defs/absent"},
		errorCase{`{"schema": {"required": "order"}}`, 422, "schema.required", "want array"},
		errorCase{`{"schema": {"pattern": "("}}`, 422, "schema.pattern", "regex"},
		errorCase{`{"schema": "object"}`, 422, "schema", "not valid JSON Schema"},
		errorCase{`{"schema": {"type": "object"}, "example": []}`, 422, "example", "want object"},
		errorCase{`{"example": ` + newJSONString(300<<10) + `}`, 422, "example", "256 KiB"},
	)
	n.expectErrors(put, "/v1/event-types/order.*", errorCase{`{}`, 422, "type", "such as order.paid"})
	n.Get(orderPaid).ExpectStatus(404)
	if requests := n.receiver.Requests(); len(requests) > 0 {
		t.Errorf("the server fetched %s, expected no request", requests[0].URI)
	}
	n.Do(put, orderPaid, `{"schema": {"$schema": "http://json-schema.org/draft-07/schema#", "$id": "https://example.com/order", "type": "object"}}`).ExpectStatus(200)
}

func TestEventTypesMayContainSlashes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Do(put, "/v1/event-types/orders/v1:paid", `{"description": "Paid."}`).ExpectStatus(200)
	expectFields(t, n.Get("/v1/event-types/orders%2Fv1%3Apaid").ExpectStatus(200), "type", "orders/v1:paid", "description", "Paid.")
}

func TestPublishUsesCachedKeysAndSchemas(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Do(put, orderPaid, `{"schema": {"type": "object"}}`).ExpectStatus(200)
	publisher := n.newKeyClient("publish", "")
	redis := n.redis.Client()
	countRoundTrips := func() int {
		reads, err := strconv.Atoi(redis.InfoMap(t.Context(), "stats").Item("Stats", "total_reads_processed"))
		if err != nil {
			t.Fatal(err)
		}
		return reads
	}
	// An event that fails validation reads only the key and catalog caches. A cache refresh can coincide with one attempt, so retry.
	testbed.WaitUntil(t, func() error {
		before := countRoundTrips()
		publisher.Post(acme+"/events", `{"type": "order.paid", "data": 1}`).ExpectStatus(422)
		if after := countRoundTrips(); after-before != 1 {
			return fmt.Errorf("Redis counted %d round trips besides INFO, expected 0", after-before-1)
		}
		return nil
	})
}

func TestStaleCatalogIsUsedWhileRedisIsUnavailable(t *testing.T) {
	t.Parallel()
	for name, stopRedis := range map[string]func(*redistest.Server){"killed": (*redistest.Server).Kill, "suspended": (*redistest.Server).Suspend} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			n.Do(put, orderPaid, `{"schema": {"type": "object"}}`).ExpectStatus(200)
			n.Publish("acme", "order.paid", `{}`)
			stopRedis(n.redis)
			defer n.redis.Kill()
			// Rejecting an event by its schema requires only the catalog. One second exceeds the catalog cache's TTL.
			for ticks, stoppedAt := time.Tick(100*time.Millisecond), time.Now(); time.Since(stoppedAt) < time.Second; <-ticks {
				n.Post(acme+"/events", `{"type": "order.paid", "data": 1}`).ExpectStatus(422)
			}
		})
	}
}

func TestSchemaValidationCostIsBounded(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	// oneOf validates each level against both object schemas, so the cost doubles with each level of depth.
	n.Do(put, "/v1/event-types/rule", `{"schema": {"oneOf": [
		{"type": "object", "properties": {"op": {"const": "not"}, "of": {"$ref": "#"}}},
		{"type": "object", "properties": {"op": {"const": "any"}, "of": {"$ref": "#"}}},
		{"type": "boolean"}
	]}}`).ExpectStatus(200)
	n.Do(put, "/v1/event-types/tree", `{"schema": {"type": "array", "items": {"$ref": "#"}}}`).ExpectStatus(200)
	nest := func(opening, innermost, closing string, depth int) string {
		return strings.Repeat(opening, depth) + innermost + strings.Repeat(closing, depth)
	}
	n.expectErrors(post, acme+"/events",
		errorCase{`{"type": "rule", "data": ` + nest(`{"op": "any", "of": `, "true", "}", 60) + `}`, 422, "data", "exceeds the step limit"},
		// Each validation error would allocate its own copy of the 500-level instance path.
		errorCase{`{"type": "tree", "data": ` + nest("[", strings.Repeat("1,", 30_000)+"1", "]", 500) + `}`, 422, "data", "exceeds the step limit"},
	)
	n.Publish("acme", "rule", nest(`{"op": "any", "of": `, "true", "}", 8))
	n.Publish("acme", "tree", nest("[", "", "]", 500))
	n.Publish("acme", "tree", "["+strings.Repeat("[],", 20_000)+"[]]")
}
