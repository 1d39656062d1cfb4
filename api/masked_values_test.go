package api_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSubscriberCannotSendMaskedValuesToAnotherURL(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const endpoint, tokenURL = "https://example.com/in", "https://id.example.com/token"
	header := n.Subscribe("acme", endpoint, object{"headers": object{"X-Token": "hush", "X-Other": "hush"}}).Path
	basic := n.Subscribe("acme", "https://ada:hush@example.com/in", nil).Path
	oauth := n.Subscribe("acme", endpoint, object{"oauth2": object{"token_url": tokenURL, "client_id": "a", "client_secret": "hush"}}).Path
	oauthWithBasic := n.Subscribe("acme", endpoint, object{"oauth2": object{"token_url": "https://ada:hush@id.example.com", "client_id": "a", "client_secret": "b"}}).Path
	before := n.Get(acme + "/subscriptions").Body

	for _, subscriber := range []testbed.Client{n.newKeyClient("subscriber", "acme"), n.newPortalClient("acme")} {
		for _, c := range []struct{ path, body, field string }{
			{header, `{"url": "https://example.org/in"}`, "headers.X-Other"},
			{header, `{"url": "https://example.com:8443/in"}`, "headers.X-Other"},
			{header, `{"url": "https://example.com/mine"}`, "headers.X-Other"},
			{header, `{"url": "https://example.com/in?to=me"}`, "headers.X-Other"},
			{header, `{"url": "https://example.org", "headers": {"X-Other": null, "X-Token": null, "x-token": "********"}}`, "headers.x-token"},
			{basic, `{"url": "https://ada:********@example.org/in"}`, "url"},
			{basic, `{"url": "https://********@example.org/in"}`, "url"},
			{oauth, `{"url": "https://example.org/in"}`, "oauth2.client_secret"},
			{oauth, `{"oauth2": {"token_url": "https://example.org/token"}}`, "oauth2.client_secret"},
			{oauthWithBasic, `{"url": "https://example.org/in", "oauth2": {"client_secret": "mine"}}`, "oauth2.token_url"},
			{oauthWithBasic, `{"oauth2": {"token_url": "https://ada:********@example.org", "client_secret": "mine"}}`, "oauth2.token_url"},
		} {
			response := subscriber.Do(patch, c.path, c.body)
			errorCase{c.body, 422, c.field, "with the real value, or remove it"}.check(t, response)
			expectFields(t, response, "code", "masked_value_moved")
		}
	}
	if after := n.Get(acme + "/subscriptions").Body; !bytes.Equal(after, before) {
		t.Errorf("rejected requests changed %s to %s", before, after)
	}
}

func TestAllowedURLChangesWithMaskedValues(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscriber := n.newKeyClient("subscriber", "acme")
	path := n.Subscribe("acme", n.receiver.URL, object{"headers": object{"X-Token": "hush", "X-Other": "hush"}}).Path
	for i, step := range []struct {
		principal    testbed.Client
		edit         object
		token, other string
	}{
		{subscriber, object{"url": strings.Replace(n.receiver.URL, "//", "//ada:new@", 1)}, "hush", "hush"},
		{n.newKeyClient("admin", "acme"), object{"url": n.receiver.URL + "/v2"}, "hush", "hush"},
		{subscriber, object{"url": n.receiver.URL + "/v3", "headers": object{"X-Token": "mine", "X-Other": nil}}, "mine", ""},
	} {
		step.principal.Do(patch, path, step.edit).ExpectStatus(200)
		n.Post(path+"/test", nil).ExpectStatus(200)
		if sent := n.receiver.WaitForRequests(i + 1)[i].Header; sent.Get("X-Token") != step.token || sent.Get("X-Other") != step.other {
			t.Errorf("after %v the endpoint received headers %v", step.edit, sent)
		}
	}

	// Custom headers are never sent to the token endpoint, so setting token_url is allowed.
	subscriber.Do(patch, path, object{"oauth2": object{"token_url": "https://example.org", "client_id": "a", "client_secret": "mine"}}).ExpectStatus(200)
}
