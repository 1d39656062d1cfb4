package api_test

import "testing"

const defaultsPath = "/v1/subscription-defaults"

func TestNewSubscriptionsStartWithTheDefaults(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	existing := n.Subscribe("acme", n.receiver.URL, nil)
	expectFields(t, n.Get(defaultsPath).ExpectStatus(200), "signatures.0", "timestamped", "body.envelope", "true")
	stored := n.Do(put, defaultsPath, `{
		"signatures": ["standard"], "header_names": {"signature": "Acme-Signature", "id": "Acme-Id"}, "body": {"envelope": false},
		"content_type": "application/json", "headers": {"X-Env": "live", "X-Team": "pay"}, "timeout": "9s", "retry": {"schedule": ["5s", "5m"]}
	}`).ExpectStatus(200)
	expectFields(t, stored, "headers.X-Env", "********", "body.id_field", "id")
	n.Do(put, defaultsPath, string(stored.Body)).ExpectStatus(200) // the masks keep the values
	expectFields(t, n.Get(existing.Path), "signatures.0", "timestamped")

	// A customer can set neither signatures, timeout nor retry, and does not know the header values.
	customer := n.startPeer().newPortalClient("acme")
	created := customer.Post(acme+"/subscriptions", object{"id": "shop", "url": n.receiver.URL, "signatures": nil}).ExpectStatus(201)
	expectFields(t, created, "signatures.0", "standard", "timeout", "9s", "retry.schedule.1", "5m", "retry.max_attempts", "3")
	customer.Post(acme+"/subscriptions", object{"url": n.receiver.URL, "signatures": []string{"timestamped"}}).ExpectStatus(403)
	customer.Do(patch, acme+"/subscriptions/shop", object{"url": n.receiver.URL + "/v2"}).ExpectStatus(200)
	n.Post(acme+"/subscriptions/shop/test", `{"type": "a", "data": [1]}`).ExpectStatus(200)
	request := n.receiver.WaitForRequests(1)[0]
	if header := request.Header; string(request.Body) != "[1]" || header.Get("X-Env") != "live" || header.Get("Content-Type") != "application/json" ||
		header.Get("Acme-Signature") == "" || header.Get("webhook-timestamp") == "" {
		t.Errorf("got %v %s", header, request.Body)
	}

	overridden := n.Subscribe("acme", n.receiver.URL, object{"headers": object{"x-env": "test", "X-Team": nil}, "retry": object{"base": "1s"}, "body": object{"canonical": true}})
	expectFields(t, n.Get(overridden.Path), "retry.base", "1s", "retry.max_attempts", "36", "body.envelope", "false", "body.canonical", "true")
	n.Post(overridden.Path+"/test", nil).ExpectStatus(200)
	if header := n.receiver.WaitForRequests(2)[1].Header; len(header["X-Env"]) != 1 || header.Get("X-Env") != "test" || header.Get("X-Team") != "" {
		t.Errorf("got %v", header)
	}

	n.Post(n.Subscribe("acme", n.receiver.URL, object{"body": object{"encoding": "form"}}).Path+"/test", nil).ExpectStatus(200)
	if got := n.receiver.WaitForRequests(3)[2].Header.Get("Content-Type"); got != "application/x-www-form-urlencoded" {
		t.Errorf("a form was sent as %s", got)
	}

	n.Do(put, defaultsPath, "{}").ExpectStatus(200)
	expectFields(t, n.Get(n.Subscribe("acme", n.receiver.URL, nil).Path), "signatures.0", "timestamped", "body.envelope", "true")
}

func TestInvalidSubscriptionDefaults(t *testing.T) {
	t.Parallel()
	startNode(t).expectErrors(put, defaultsPath,
		errorCase{`{"signatures": ["hex", "timestamped"]}`, 422, "signatures", "cannot have both"},
		errorCase{`{"headers": {"Host": "a"}}`, 422, "headers", "reserved"},
		errorCase{`{"headers": {"X-A": "********"}}`, 422, "headers.X-A", "no stored value"},
		errorCase{`{"headers": {"X-A": "a\u200b"}}`, 422, "headers.X-A", "U+200B"},
		errorCase{`{"timeout": "0s"}`, 422, "timeout", "more than zero"},
		errorCase{`{"retry": {"schedule": ["1s"], "cap": "1s"}}`, 422, "retry.schedule", "cannot be combined"},
	)
}
