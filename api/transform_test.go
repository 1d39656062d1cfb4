package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const transformSecret = "a-secret-of-sufficient-length"

func TestPreviewEqualsDeliveredRequest(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.startDispatcher()
	const data = `{"z": "a&b", "total": 1.10}`
	for name, c := range map[string]struct {
		settings                  object
		contentType, expectedBody string // expectedBody is a substring
	}{
		"expression": {object{"transform": object{"expression": `{"z": tags, "a": data.total}`}}, "application/json; charset=utf-8", `{"z":["eu"],"a":1.10}`},
		"canonical":  {object{"transform": object{"expression": `[data]`}, "body": object{"canonical": true}}, "application/json; charset=utf-8", `[{"total":1.10,"z":"a&b"}]`},
		"text":       {object{"transform": object{"expression": `"<n>%s</n>\n".format([data.total])`}, "content_type": "text/xml"}, "text/xml", "<n>1.10</n>\n"},
		"form":       {object{"body": object{"envelope": false, "encoding": "form"}}, "application/x-www-form-urlencoded", "z=a%26b&total=1.10"},
		"slack":      {object{"transform": object{"preset": "slack"}}, "application/json; charset=utf-8", "z: a&amp;b"},
		"cloud":      {object{"transform": object{"preset": "cloudevents"}}, "application/cloudevents+json; charset=utf-8", `"data":` + data},
		"batch": {
			object{"transform": object{"preset": "cloudevents"}, "batch": object{"max_wait": "0s"}},
			"application/cloudevents-batch+json; charset=utf-8", `[{"specversion":"1.0"`,
		},
	} {
		receiver := testbed.NewReceiver(t)
		c.settings["secret"] = transformSecret
		subscription := n.Subscribe(name, receiver.URL, c.settings)
		id := n.Post("/v1/tenants/"+name+"/events", `{"type":"order.paid","tags":["eu"],"data":`+data+`}`).ExpectStatus(202).Text("id")
		request := receiver.WaitForRequests(1)[0]
		if !strings.Contains(string(request.Body), c.expectedBody) || request.Header.Get("Content-Type") != c.contentType {
			t.Errorf("%s: received %s as %s; expected %s as %s", name, request.Body, request.Header.Get("Content-Type"), c.expectedBody, c.contentType)
		}
		if err := signer.Verify(request.Header, request.Body, transformSecret); err != nil {
			t.Errorf("%s: the delivered request: %v", name, err)
		}

		preview := n.Post(subscription.Path+"/preview", object{"event_id": id}).ExpectStatus(200)
		expectFields(t, preview, "method", "POST", "url", receiver.URL, "body", string(request.Body),
			"headers.Content-Type", c.contentType, "headers.X-Webhook-Id", request.ID())
		header := http.Header{"X-Webhook-Signature": {preview.Text("headers.X-Webhook-Signature")}}
		if err := signer.Verify(header, request.Body, transformSecret); err != nil || len(receiver.Requests()) != 1 {
			t.Errorf("%s: the preview's signature: %v; %d requests were sent, expected 1", name, err, len(receiver.Requests()))
		}
	}
}

func TestFailedTransformationIsDeadLetteredUntilFixed(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.startDispatcher()
	tokenEndpoint := testbed.NewReceiver(t)
	subscription := n.Subscribe("acme", n.receiver.URL, object{
		"transform": object{"expression": "{\n\"n\": data.missing}"},
		"oauth2":    object{"token_url": tokenEndpoint.URL, "client_id": "id", "client_secret": "secret"},
	})
	for range 3 {
		n.Publish("acme", "order.paid", `{"total":2}`)
	}
	expectFields(t, n.WaitForValue(subscription.Path, "health.dead", "3"), "health.state", "healthy", "health.last_error", "", "status", "active")
	expectFields(t, n.Get(acme+"/dead-letters?dead_reason=transform_failed").ExpectStatus(200),
		"items.#", "3", "items.0.attempt_count", "1", "items.0.last_error", "the transformation failed at line 2, column 10: no such key: missing")
	if failure := n.Post(subscription.Path+"/test", nil).ExpectStatus(200).Text("error"); !strings.Contains(failure, "no such key: missing") {
		t.Errorf("the test request has the error %q; expected that of the transformation", failure)
	}
	if count := len(n.receiver.Requests()) + len(tokenEndpoint.Requests()); count != 0 {
		t.Fatalf("%d requests were sent; expected none", count)
	}

	n.Do(patch, subscription.Path, object{"oauth2": nil, "transform": object{"expression": `{"n": data.total}`}}).ExpectStatus(200)
	n.Post(acme+"/dead-letters/redrive", object{}).ExpectStatus(200)
	if body := string(n.receiver.WaitForRequests(3)[2].Body); body != `{"n":2}` {
		t.Errorf("received %s after the redrive", body)
	}
}

func TestFailedTransformationDoesNotAffectItsBatch(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", n.receiver.URL, object{
		"transform": object{"expression": `data.n`}, "batch": object{"max_events": 3, "max_wait": "1m"},
	})
	for _, data := range []string{`{"n":1}`, `{}`, `{"n":3}`} {
		n.Post(acme+"/events", `{"type":"a","ordering_key":"k","data":`+data+`}`).ExpectStatus(202)
	}
	n.startDispatcher()
	if body := string(n.receiver.WaitForRequests(1)[0].Body); body != `[1,3]` {
		t.Errorf("received %s; expected [1,3]", body)
	}
	expectFields(t, n.WaitForValue(subscription.Path, "health.pending", "0"), "health.dead", "1", "health.state", "healthy")
	expectFields(t, n.Get(acme+"/dead-letters"), "items.0.dead_reason", "transform_failed")
}

func TestPreviewMasksCredentials(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	headers := object{"X-Token": "confidential", "User-Agent": "confidential"}
	for expectedAuthorization, subscription := range map[string]testbed.Subscription{
		"Basic ********": n.Subscribe("acme", strings.Replace(n.receiver.URL, "//", "//user:confidential@", 1), object{"headers": headers}),
		"Bearer ********": n.Subscribe("acme", n.receiver.URL, object{
			"headers": headers, "oauth2": object{"token_url": n.receiver.URL, "client_id": "id", "client_secret": "confidential"},
		}),
	} {
		preview := n.newPortalClient("acme").Post(subscription.Path+"/preview", nil).ExpectStatus(200)
		expectFields(t, preview, "url", n.receiver.URL, "headers.Authorization", expectedAuthorization, "headers.X-Token", "********")
		if strings.Contains(string(preview.Body), "confidential") || len(n.receiver.Requests()) != 0 {
			t.Errorf("the preview contains a credential, or sent a request: %s", preview.Body)
		}
	}
}

func TestPreviewAppliesUnsavedSettingsAndReportsErrors(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", n.receiver.URL, object{"transform": object{"preset": "teams"}})
	path := subscription.Path + "/preview"
	expectFields(t, n.Post(path, `{"type":"a.b","tags":["t"],"data":1.0,"transform":{"expression":"[type, tags, data]"}}`).ExpectStatus(200), "body", `["a.b",["t"],1.0]`)
	expectFields(t, n.Post(path, `{"data":null,"transform":null,"body":{"envelope":false}}`).ExpectStatus(200), "body", `null`)
	expectFields(t, n.Get(subscription.Path), "transform.preset", "teams", "body.envelope", "true")

	erased := n.Publish("acme", "a", `{}`)
	n.Do(remove, acme+"/events/"+erased, nil).ExpectStatus(204)
	expectFields(t, n.Post(path, object{"transform": object{"expression": "data.missing"}}).ExpectStatus(422), "code", "transform_failed", "field", "transform.expression")
	expectFields(t, n.Post(path, object{"transform": object{"expression": "data."}}).ExpectStatus(422), "field", "transform.expression")
	expectFields(t, n.Post(path, object{"event_id": erased}).ExpectStatus(422), "field", "event_id")
	expectFields(t, n.Post(path, object{"event_id": "unknown", "type": "a"}).ExpectStatus(422), "field", "event_id")
	n.Post(path, object{"event_id": "unknown"}).ExpectStatus(404)
}

func TestTransformSettingsAreValidated(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", n.receiver.URL, nil)
	for body, field := range map[string]string{
		`{"transform":{}}`: "transform",
		`{"transform":{"preset":"slack","expression":"1"}}`:           "transform",
		`{"transform":{"preset":"irc"}}`:                              "transform.preset",
		`{"transform":{"preset":"discord"},"batch":{}}`:               "transform.preset",
		`{"transform":{"expression":"tenant"}}`:                       "transform.expression",
		`{"body":{"encoding":"xml"}}`:                                 "body.encoding",
		`{"body":{"encoding":"form"},"batch":{}}`:                     "body.encoding",
		`{"body":{"encoding":"form"},"transform":{"preset":"slack"}}`: "body.encoding",
	} {
		expectFields(t, n.Do(patch, subscription.Path, body).ExpectStatus(422), "field", field)
	}
	n.Do(patch, subscription.Path, `{"transform":{"expression":"data"}}`).ExpectStatus(200)
	expectFields(t, n.Do(patch, subscription.Path, `{"transform":{"preset":"slack"}}`).ExpectStatus(200), "transform.preset", "slack", "transform.expression", "")
	expectFields(t, n.Do(patch, subscription.Path, `{"description":"kept"}`).ExpectStatus(200), "transform.preset", "slack")
	expectFields(t, n.Do(patch, subscription.Path, `{"transform":null}`).ExpectStatus(200), "transform", "")
}
