package console_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSavingUnmodifiedFormPreservesSettings(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	node.Do("PUT", "/v1/event-types/order.paid", object{}).ExpectStatus(200)
	full := node.Subscribe("acme", strings.Replace(receiver.URL, "//", "//user:password@", 1)+"/a%2Fb?x=1&y=2", object{
		"id": "full", "description": `"Shop" & <more>`, "metadata": object{"team": "billing"}, "event_types": []string{"order.paid", "invoice.*"},
		"filter": "data.total > 1\n  && true", "signatures": []string{"hex", "standard"}, "header_names": object{"signature": "X-Sig"},
		"headers": object{"X-Token": "a: b"}, "body": object{"envelope": false}, "retry": object{"max_attempts": 3},
		"max_in_flight": 5, "rate_limit": object{"count": 100, "per": "1s"}, "ordered": true, "circuit_breaker": false,
	})
	oauth := node.Subscribe("acme", receiver.URL, object{
		"id": "oauth", "event_types": []string{"unused"}, "signatures": []string{},
		"oauth2": object{"token_url": receiver.URL, "client_id": "id", "client_secret": "secret", "scopes": []string{"a", "b"}},
	})
	getSettings := func(subscription testbed.Subscription) (fields object) {
		node.Get(subscription.Path).Decode(&fields)
		delete(fields, "updated_at")
		delete(fields, "etag")
		return fields
	}
	for base, browser := range map[string]*browserClient{"/console/tenants/acme": signInToConsole(t, node, node.Key), "/portal/acme": signInToPortal(t, node, "acme")} {
		for _, subscription := range []testbed.Subscription{full, oauth} {
			before := getSettings(subscription)
			browser.get(base+"/endpoints/"+subscription.ID+"/settings").submit("Save changes").expect(200, "Changes saved.")
			if after := getSettings(subscription); !reflect.DeepEqual(before, after) {
				t.Errorf("%s changed\n%v\ninto\n%v", base, before, after)
			}
		}
	}

	node.Publish("acme", "order.paid", `{"total":2}`)
	if header := receiver.WaitForRequests(1)[0].Header; header.Get("X-Token") != "a: b" || header.Get("Authorization") != "Basic dXNlcjpwYXNzd29yZA==" {
		t.Errorf("a masked value was lost: %v", header)
	}
	if timeout := node.StartPeer("--timeout", "7s").Get(full.Path).Text("timeout"); timeout != "7s" {
		t.Errorf("the timeout is %s, expected the server default of 7s", timeout)
	}
}

func TestURLChangeInPortalRequiresHeaderValues(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL+"/old", object{"id": "shop", "headers": object{"X-Token": "the publisher's"}})

	rejected := signInToPortal(t, node, "acme").get("/portal/acme/endpoints/shop/settings").submit("Save changes", "url", receiver.URL+"/new").expect(422)
	if help := getText(rejected.findByID("headers-help")); !strings.Contains(help, "with the real value, or remove it, in: headers.X-Token") {
		t.Errorf("help text is %q", help)
	}
	rejected.submit("Save changes", "headers", "X-Token: the customer's").expect(200, "Changes saved.", "/new")
	node.Publish("acme", "order.paid", `{}`)
	if token := receiver.WaitForRequests(1)[0].Header.Get("X-Token"); token != "the customer's" {
		t.Errorf("the endpoint received X-Token %q", token)
	}
}

func TestEndpointPages(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	browser := signInToConsole(t, node, node.Key)
	form := browser.get("/console/tenants/acme/new-endpoint")

	for _, testCase := range []struct{ input, value, message string }{
		{"url", "example.com/hook", "Endpoint URL"},
		{"filter", "data.total >", "Filter"},
		{"headers", "X-Team billing", "see header 1"},
		{"headers", "X-Team: a\n\nX-Team: b", "see header 2"},
		{"headers", "Host: elsewhere", "reserved"},
		{"timeout", "soon", "Timeout must be a duration"},
		{"timeout", "0s", "Timeout must be greater than zero"},
		{"retry.max_attempts", "0", "Max attempts must be greater than zero"},
		{"retry.max_attempts", "101", "Max attempts must be from 1 to 100"},
	} {
		rejected := form.submit("Add endpoint", "description", "user input", testCase.input, testCase.value, "url", receiver.URL).expect(422)
		if help := getText(rejected.findByID(testCase.input + "-help")); !strings.Contains(help, testCase.message) || !hasAttribute(rejected.findByID(testCase.input), "aria-invalid") {
			t.Errorf("%s=%q: help text is %q", testCase.input, testCase.value, help)
		}
		if formValues := collectFormValues(rejected.root); formValues.Get("description") != "user input" || formValues.Get(testCase.input) != testCase.value {
			t.Errorf("%s=%q: redisplayed form values are %v", testCase.input, testCase.value, formValues)
		}
	}
	form.submit("Add endpoint", "url", receiver.URL, "events", "some").expect(422, "Types and patterns must list")

	const path = "/v1/tenants/acme/subscriptions/shop"
	endpoint := form.submit("Add endpoint", "id", "shop", "url", " "+receiver.URL+" ", "events", "some", "event_types", "order.*,\ninvoice.paid", "timeout", "3s")
	endpoint.expect(200, "Endpoint added.", "order.* invoice.paid", "of 3s each")
	endpoint.submit("Pause").expect(200, "New events are queued").submit("Resume").expect(200, "Healthy")

	receiver.SetStatus(401)
	endpoint.followLink("Test").submit("Send test", "data", "{oops").expect(400).
		submit("Send test", "type", "order.paid", "data", `{"n": 1.10}`).expect(200, "401 Unauthorized", "signing secret")
	if body := string(receiver.WaitForRequests(1)[0].Body); !strings.Contains(body, `{"n": 1.10}`) {
		t.Errorf("test request body is %s", body)
	}

	oldSecret := node.Get(path + "/secret").Text("secret")
	rotated := endpoint.followLink("Signing").submit("Rotate secret").expect(200, "previous secret also works")
	if displayed := getText(rotated.followLink("Reveal").findByID("current-secret")); displayed == oldSecret || displayed != node.Get(path+"/secret").Text("secret") {
		t.Errorf("displayed secret is %s, expected the rotated secret", displayed)
	}
	rotated.submit("Rotate secret").expect(409, "overlap lasts until").submit("Expire it now").expect(200, "previous secret has expired")
	if overlapEndsAt := node.Get(path + "/secret").Value("overlap_ends_at"); overlapEndsAt != nil {
		t.Errorf("overlap_ends_at is %v, expected null", overlapEndsAt)
	}

	endpoint.followLink("Edit").submit("Delete endpoint").expect(200, "Endpoint deleted.", "No endpoints yet")
	node.Get(path).ExpectStatus(404)
}

func TestEndpointFormEditsBatch(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	form := signInToConsole(t, node, node.Key).get("/console/tenants/acme/new-endpoint")
	form.submit("Add endpoint", "url", receiver.URL, "batched", "yes", "batch.max_events", "0").expect(422, "Max events must be from 1 to 1000")
	endpoint := form.submit("Add endpoint", "id", "shop", "url", receiver.URL, "batched", "yes", "batch.max_wait", "2s")
	endpoint.expect(200, "Up to 100 events")
	endpoint.followLink("Edit").submit("Save changes").expect(200, "after at most 2s")
	endpoint.followLink("Edit").submit("Save changes", "batched", "").expect(200, "Changes saved.")
	if batch := node.Get("/v1/tenants/acme/subscriptions/shop").Value("batch"); batch != nil {
		t.Errorf("batch is %v after it was unchecked; expected none", batch)
	}
}
