package api_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestInvalidReceiverSettings(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	withOAuth2 := func(members string) string {
		return `{"oauth2": {"token_url": "https://id.example.com", "client_id": "a", ` + members + `}}`
	}
	subscription := n.Subscribe("acme", n.receiver.URL, nil)
	n.expectErrors(patch, subscription.Path,
		errorCase{`{"method": "get"}`, 422, "method", `"get"; expected POST, PUT or PATCH`},
		errorCase{`{"http_version": "2"}`, 422, "http_version", `"auto" or "1.1"`},
		errorCase{`{"content_type": "json"}`, 422, "content_type", "media type"},
		errorCase{`{"content_type": "application/json;\r\n a=b"}`, 422, "content_type", "media type"},
		errorCase{`{"success_statuses": []}`, 422, "success_statuses", "1 to 32"},
		errorCase{`{"success_statuses": [101]}`, 422, "success_statuses", "contains 101"},
		errorCase{`{"success_statuses": [302, 302]}`, 422, "success_statuses", "twice"},
		errorCase{`{"retry": {"schedule": []}}`, 422, "retry.schedule", "1 to 99"},
		errorCase{`{"retry": {"schedule": ["1s", "0s"]}}`, 422, "retry.schedule[1]", "is 0s"},
		errorCase{`{"retry": {"schedule": ["1s"], "base": "2s"}}`, 422, "retry.schedule", "cannot be combined"},
		errorCase{`{"signatures": ["standard"], "header_names": {"signature": "webhook-id"}}`, 422, "header_names.signature", "standard"},
		errorCase{`{"headers": {"X-Token": "\ufeffa"}}`, 422, "headers.X-Token", "starts with a byte order mark (U+FEFF)"},
		errorCase{withOAuth2(`"client_secret": "b\u00a0"`), 422, "oauth2.client_secret", "ends with a no-break space (U+00A0)"},
		errorCase{withOAuth2(`"client_secret": "b", "params": {"audience": "c\u3164"}`), 422, "oauth2.params.audience", "an invisible character (U+3164)"},
		errorCase{withOAuth2(`"client_secret": "b", "params": {"scope": "c"}`), 422, "oauth2.params", "set oauth2.scopes"},
		errorCase{withOAuth2(`"client_secret": "b", "params": {"password": "********"}`), 422, "oauth2.params.password", "no stored value"},
	)
	n.expectErrors(post, acme+"/subscriptions", errorCase{`{"url": "https://example.com", "secret": "0123456789abcdef "}`, 422, "secret", "ends with a space (U+0020)"})
	n.expectErrors(post, subscription.Path+"/secret/rotate", errorCase{`{"secret": "\u200b0123456789abcdef"}`, 422, "secret", "starts with a zero-width space"})
}

func TestValuesOfTokenRequestsStayAtTheirTokenURL(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	oauth2 := object{"token_url": n.receiver.URL + "/token", "client_id": "a", "client_secret": "b", "params": object{"audience": "c", "password": "d"}}
	path := n.Subscribe("acme", n.receiver.URL, object{"oauth2": oauth2, "headers": object{"user-agent": "e", "X-Token": "f"}}).Path
	customer := n.newPortalClient("acme")
	expectFields(t, customer.Do(patch, path, object{"description": "edited"}).ExpectStatus(200), "oauth2.params.audience", "c", "oauth2.params.password", "********")
	moved := fmt.Sprintf(`{"oauth2": {"token_url": "%s/other", "client_secret": "new"}}`, n.receiver.URL)
	errorCase{moved, 422, "oauth2.params.password", "oauth2.params.password, headers.user-agent"}.check(t, customer.Do(patch, path, moved))
}

func TestRetryScheduleSetsDelaysAndAttempts(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	path := n.Subscribe("acme", n.receiver.URL, object{"retry": object{"base": "1h", "cap": "2h"}}).Path
	setRetry := func(policy string) *testbed.Response {
		return n.Do(patch, path, `{"retry":`+policy+`}`).ExpectStatus(200)
	}
	expectFields(t, setRetry(`{"schedule": ["1s"], "max_attempts": 36}`), "retry.schedule.#", "1", "retry.max_attempts", "36")
	expectFields(t, setRetry(`{"base": "2s", "max_attempts": null}`), "retry.base", "2s", "retry.cap", "1h")
	expectFields(t, setRetry(`{"schedule": ["1s"]}`), "retry.max_attempts", "2")
	expectFields(t, setRetry(`{"schedule": ["10ms", "200ms"], "max_attempts": 2}`), "retry.max_attempts", "3") // 2 was the reported default

	n.startDispatcher()
	n.receiver.SetStatus(400)
	n.Publish("acme", "order.paid", `{}`)
	n.WaitForValue(acme+"/dead-letters", "items.0.attempt_count", "3")
	if requests := n.receiver.Requests(); requests[2].At.Sub(requests[1].At).Milliseconds() < 150 {
		t.Errorf("the second delay was %v, expected about 200ms", requests[2].At.Sub(requests[1].At))
	}
}

func TestTenantNamesWithPunctuation(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const tenant = "auth0|org:7@acme.com"
	escaped := url.QueryEscape(tenant)
	_, deadLetterIDs := n.createDeadLetters(escaped, 1, `{}`)
	expectFields(t, n.Get("/v1/tenants"), "items.0.name", tenant)
	expectFields(t, n.Get("/v1/dead-letters"), "items.0.tenant", tenant)
	key := n.newKeyClient("subscriber", tenant)
	for _, spelling := range []string{tenant, url.PathEscape(tenant), escaped} {
		key.Get("/v1/tenants/" + spelling + "/deliveries/" + deadLetterIDs[0]).ExpectStatus(200)
	}
	key.Get("/v1/tenants/auth0/subscriptions").ExpectStatus(404)
	n.Do(remove, "/v1/tenants/"+escaped, nil).ExpectStatus(204)
	key.Get("/v1/tenants/" + escaped + "/subscriptions").ExpectStatus(401)

	for _, invalid := range []string{"%2E", "%2E%2E", "a%257Cb", "a%7Bb%7D"} {
		expectFields(t, n.Get("/v1/tenants/"+invalid+"/subscriptions").ExpectStatus(422), "field", "tenant")
	}
}
