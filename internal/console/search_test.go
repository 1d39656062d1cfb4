package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSearchExportAndErasure(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	node.Post("/v1/tenants/acme/events", object{"id": "ORD-1", "type": "by.id", "data": 1}).ExpectStatus(202)
	node.Post("/v1/tenants/acme/events", object{"type": "by.tag", "tags": []string{"=cmd()", "ORD-1"}, "data": 1}).ExpectStatus(202)
	node.Post("/v1/tenants/acme/events", object{"type": "by.payload", "data": "ord-1"}).ExpectStatus(202)
	node.Post("/v1/tenants/globex/events", object{"type": "other.tenant", "tags": []string{"ORD-1"}, "data": 1}).ExpectStatus(202)

	found := signInToPortal(t, node, "acme").get("/portal/acme/events?q=ORD-1").expect(200, "by.id", "by.tag", "by.payload", "No endpoint matched", "Open the event")
	if csv := found.followLink("Export CSV").source; strings.Count(csv, "\n") != 4 || !strings.Contains(csv, `"'=cmd(),ORD-1"`) {
		t.Errorf("exported %q; expected a header, 3 rows and an escaped formula", csv)
	}
	found.get("/portal/acme/erase-events?q=ORD-1").expect(403)
	found.get("/portal/acme/deliveries?status_code=5").expect(422, "from 100 to 999")

	all := signInToConsole(t, node, node.Key).get("/console/events").submit("Filter", "q", "ORD-1").expect(200, "by.id", "by.tag", "other.tenant")
	if rows := all.get("/console/tenants").submit("Search", "tenant", "LOB").expect(200, "globex").getRowLinks(); len(rows) != 1 {
		t.Errorf("tenants named LOB are %v; expected globex", rows)
	}
	all.get("/console/tenants/acme/events?q=ord-1").submit("Erase all that match…").expect(200, "Erase 3 events?", "ord-1").
		submit("Erase 3 events").expect(200, "Erased 3 events")
	if !strings.Contains(string(node.Get("/v1/tenants/acme/events/ORD-1").Body), `"erased":true`) {
		t.Error("event ORD-1 is not erased")
	}
}

func TestCSVMasksURLsForReadKey(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, receiver.URL+"/hunter2/", http.StatusFound)
	})
	node.Subscribe("acme", receiver.URL+"/hunter2", object{"retry": object{"max_attempts": 1}})
	node.Publish("acme", "a", "1")
	waitForDeadLetters(node, "acme", 1)
	for role, expected := range map[string]bool{"admin": true, "read": false} {
		browser := signInToConsole(t, node, node.Post("/v1/api-keys", object{"name": role, "role": role}).ExpectStatus(201).Text("key"))
		for _, path := range []string{"/console/dead-letters", "/console/tenants/acme/deliveries"} {
			if csv := browser.get(path + "?export=csv").expect(200).source; strings.Contains(csv, "hunter2") != expected {
				t.Errorf("%s with role %s: expected the URL's path to be visible: %v; got %s", path, role, expected, csv)
			}
		}
	}
}
