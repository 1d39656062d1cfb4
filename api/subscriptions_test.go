package api_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

func TestSubscriptionDefaults(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, fields := range []string{``, `, "id": null, "secret": null, "event_types": null, "signatures": null, "body": {"envelope": null}, "retry": {}, "circuit_breaker": null`} {
		created := n.Post(acme+"/subscriptions", `{"url": "https://example.com/in"`+fields+`}`).ExpectStatus(201)
		expectFields(t, created, "event_types.0", "*", "signatures.0", "timestamped", "body.envelope", "true", "timeout", "15s",
			"retry.max_attempts", "36", "max_in_flight", "64", "circuit_breaker", "true", "status", "active", "health.state", "healthy")
		path := acme + "/subscriptions/" + created.Text("id")
		if secret := n.Get(path + "/secret").ExpectStatus(200).Text("secret"); secret != created.Text("secret") || !strings.HasPrefix(secret, "whsec_") {
			t.Errorf("secret = %q, expected %q with the prefix whsec_", secret, created.Text("secret"))
		}
	}
	expectFields(t, n.Post(acme+"/subscriptions", `{"id": "own", "url": "https://example.com", "signatures": []}`).ExpectStatus(201), "signatures.#", "0")
	n.Post(acme+"/subscriptions", `{"id": "own", "url": "https://example.com"}`).ExpectStatus(409)
}

func TestInvalidSettingsAreRejectedOnCreateAndPatch(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", "https://example.com", nil)
	before := n.Get(acme + "/subscriptions").Body
	for _, r := range []errorCase{
		{`"event_type": ["a"]`, 422, "event_type", "did you mean event_types?"},
		{`"event_types": "a"`, 422, "event_types", "must be an array"},
		{`"event_types": []`, 422, "event_types", ""},
		{`"retry": {"maxAttempts": null}`, 422, "retry.maxAttempts", "did you mean max_attempts?"},
		{`"retry": {"max_attempts": 0}`, 422, "retry.max_attempts", "more than zero"},
		{`"retry": {"max_attempts": 101}`, 422, "retry.max_attempts", "100"},
		{`"timeout": "0s"`, 422, "timeout", "more than zero"},
		{`"timeout": 30`, 422, "timeout", "duration"},
		{`"max_in_flight": 0`, 422, "max_in_flight", ""},
		{`"metadata": {"plan": 3}`, 422, "metadata.plan", "must be a string"},
		{`"ordered": true, "ordered": false`, 400, "ordered", "twice"},
		{`"oauth2": {"token_url": "https://127.0.0.2/token", "client_id": "a", "client_secret": "b"}`, 422, "oauth2.token_url", "--allow-networks"},
	} {
		r.check(t, n.Post(acme+"/subscriptions", `{"url": "https://example.com", `+r.body+`}`))
		r.check(t, n.Do(patch, subscription.Path, `{`+r.body+`}`))
	}
	addresses := []errorCase{
		{`{"url": null}`, 422, "url", ""},
		{`{"url": "example.com"}`, 422, "url", "https://"},
		{`{"url": "https://127.0.0.2"}`, 422, "url", "--allow-networks"},
		{`{"url": "http://93.184.215.14"}`, 422, "url", "--allow-http"},
		{`null`, 422, "", "must be an object"},
	}
	n.expectErrors(post, acme+"/subscriptions", addresses...)
	n.expectErrors(patch, subscription.Path, addresses...)
	n.expectErrors(patch, subscription.Path,
		errorCase{`{"secret": "0123456789abcdef"}`, 422, "secret", "/secret/rotate"},
		errorCase{`{"status": "paused"}`, 422, "status", "/pause"},
		errorCase{`{"id": "other"}`, 422, "id", "cannot change"},
	)
	if after := n.Get(acme + "/subscriptions").Body; !bytes.Equal(after, before) {
		t.Errorf("rejected requests changed %s to %s", before, after)
	}
}

func TestPatchKeepsMergesAndResets(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	path := n.Subscribe("acme", "https://example.com", object{
		"description": "kept", "metadata": object{"a": "1", "b": "2"}, "event_types": []string{"x", "y"}, "max_in_flight": 3,
		"retry": object{"base": "1s", "max_attempts": 2}, "rate_limit": object{"count": 5, "per": "1s"}, "body": object{"envelope": false},
	}).Path
	for _, step := range [][]string{
		{`{}`, "description", "kept", "metadata.a", "1", "body.envelope", "false"},
		{`{"metadata": {}, "retry": {}}`, "metadata.b", "2", "retry.base", "1s"},
		{`{"metadata": {"a": null, "c": "3"}}`, "metadata.a", "", "metadata.b", "2", "metadata.c", "3"},
		{`{"event_types": ["z"]}`, "event_types.#", "1", "event_types.0", "z"},
		{`{"circuit_breaker": false}`, "circuit_breaker", "false"},
		{`{"retry": {"base": null}, "rate_limit": {"count": 9}}`, "retry.base", "5s", "retry.max_attempts", "2", "rate_limit.per", "1s", "circuit_breaker", "false"},
		{"\uFEFF " + `{"body": {"envelope": null}}`, "body.envelope", "true"},
		{
			`{"event_types": null, "max_in_flight": null, "retry": null, "rate_limit": null, "circuit_breaker": null}`,
			"event_types.0", "*", "max_in_flight", "64", "retry.max_attempts", "36", "rate_limit", "", "circuit_breaker", "true", "description", "kept",
		},
	} {
		expectFields(t, n.Do(patch, path, step[0]).ExpectStatus(200), step[1:]...)
		expectFields(t, n.Get(path), step[1:]...)
	}
}

func TestConcurrentPatchesAreAllApplied(t *testing.T) {
	t.Parallel()
	nodes := []*node{startNode(t)}
	nodes = append(nodes, nodes[0].startPeer())
	path := nodes[0].Subscribe("acme", "https://example.com", nil).Path
	var patches sync.WaitGroup
	var expected []string
	for i := range 8 {
		expected = append(expected, fmt.Sprint("metadata.k", i), "set")
		patches.Go(func() {
			if response, err := nodes[i%2].TryRequest(patch, path, fmt.Sprintf(`{"metadata": {"k%d": "set"}}`, i)); err != nil || response.Status != 200 {
				t.Errorf("patch %d: %v, %+v", i, err, response)
			}
		})
	}
	patches.Wait()
	expectFields(t, nodes[0].Get(path), expected...)
}

func TestMaskedValuesAreHiddenAndPreserved(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", strings.Replace(n.receiver.URL, "//", "//user:hush-password@", 1), object{"headers": object{"X-Token": "hush-token"}})
	read := n.Get(subscription.Path).ExpectStatus(200)
	expectFields(t, read, "headers.X-Token", webhook.Mask)

	// A subscriber can PATCH with a whole GET response, including the fields that its role cannot change.
	edited := n.newPortalClient("acme").Do(patch, subscription.Path, read.Body).ExpectStatus(200)
	for _, body := range [][]byte{read.Body, edited.Body, n.Get(acme + "/subscriptions").Body, n.Post(subscription.Path+"/test", nil).ExpectStatus(200).Body} {
		if bytes.Contains(body, []byte("hush")) || bytes.Contains(body, []byte(subscription.Secret)) {
			t.Errorf("the response contains a secret: %s", body)
		}
	}
	sent := n.receiver.WaitForRequests(1)[0].Header
	if sent.Get("X-Token") != "hush-token" || sent.Get("Authorization") != "Basic dXNlcjpodXNoLXBhc3N3b3Jk" {
		t.Errorf("the endpoint received headers %v", sent)
	}
	n.Do(patch, subscription.Path, object{"headers": object{"X-New": webhook.Mask}}).ExpectStatus(422)
}

func TestSubscribersCannotChangeAdminSettings(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscriber := n.newKeyClient("subscriber", "acme")
	customized := n.Subscribe("acme", "https://example.com", object{
		"signatures": []string{"stripe"}, "timeout": "1s", "retry": object{"max_attempts": 3}, "max_in_flight": 2, "circuit_breaker": false,
	})
	for field, value := range map[string]any{"signatures": []string{}, "timeout": "60s", "retry": object{"base": "10ms"}, "max_in_flight": 1000, "circuit_breaker": false} {
		r := errorCase{field, 403, field, "admin role"}
		r.check(t, subscriber.Post(acme+"/subscriptions", object{"url": "https://example.com", field: value}))
		r.check(t, subscriber.Do(patch, customized.Path, object{field: nil}))
	}
	expectFields(t, subscriber.Do(patch, customized.Path, object{"description": "mine"}).ExpectStatus(200), "description", "mine", "timeout", "1s")

	short := errorCase{"", 422, "secret", "at least 16"}
	short.check(t, subscriber.Post(acme+"/subscriptions", object{"url": "https://example.com", "secret": "short"}))
	short.check(t, subscriber.Post(customized.Path+"/secret/rotate", object{"secret": "short"}))
	n.Post(customized.Path+"/secret/rotate", object{"secret": "short"}).ExpectStatus(200)
}

func TestRotation(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription := n.Subscribe("acme", "https://example.com", object{"secret_encoding": "hex"})
	rotate := subscription.Path + "/secret/rotate"
	rotated := n.Post(rotate, nil).ExpectStatus(200)
	overlapEnd, err := time.Parse(time.RFC3339, rotated.Text("overlap_ends_at"))
	if err != nil || time.Until(overlapEnd).Round(time.Hour) != 24*time.Hour || rotated.Text("secret") == subscription.Secret {
		t.Errorf("expected a new secret and a 24h overlap, got %s", rotated.Body)
	}
	n.Post(rotate, `{"overlap": "1h"}`).ExpectStatus(409)
	n.Do(remove, subscription.Path+"/secret/previous", nil).ExpectStatus(204)
	expectFields(t, n.Get(subscription.Path+"/secret"), "secret", rotated.Text("secret"), "overlap_ends_at", "")

	n.expectErrors(post, rotate, errorCase{`{"secret": "this is not hex at all"}`, 422, "secret", "hex"}, errorCase{`{"overlap": "-1h"}`, 422, "overlap", "0s"})
	n.Post(rotate, `{"overlap": "1h"}`).ExpectStatus(200)
	expectFields(t, n.Post(rotate, `{"overlap": "0s", "secret": "00112233445566778899"}`).ExpectStatus(200), "secret", "00112233445566778899", "overlap_ends_at", "")
}

func TestSendTest(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	test := n.Subscribe("acme", n.receiver.URL, object{"body": object{"envelope": false}}).Path + "/test"
	n.Do(put, "/v1/event-types/order.paid", `{"example": {"order":42}}`).ExpectStatus(200)
	n.receiver.SetStatus(500)
	for i, step := range [][2]string{{``, `{"message":"This is a test."}`}, {`{"type": "order.paid"}`, `{"order":42}`}, {`{"data": [1.10, "\u00e9"]}`, `[1.10, "\u00e9"]`}} {
		attempt := n.Post(test, step[0]).ExpectStatus(200)
		if sent := n.receiver.WaitForRequests(i + 1)[i]; string(sent.Body) != step[1] || attempt.Int("status_code") != 500 || attempt.Text("error") == "" {
			t.Errorf("request %q: the endpoint received %s, and the response is %s", step[0], sent.Body, attempt.Body)
		}
	}
	expectFields(t, n.Get(acme+"/events"), "items.#", "0")
}

func TestRoundTripPatchDoesNotStoreDefaults(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	// This cap is below the server's default base, so validation would fail if the patch stored that default.
	subscription := n.Subscribe("acme", "https://example.com", object{"retry": object{"cap": "1s"}})
	n.Do(patch, subscription.Path, bytes.Replace(n.Get(subscription.Path).Body, []byte(`"max_attempts":36`), []byte(`"max_attempts":7`), 1)).ExpectStatus(200)
	stored, err := n.store.GetSubscription(t.Context(), "acme", subscription.ID)
	if err != nil {
		t.Fatal(err)
	}
	if expected := (webhook.RetryPolicy{Cap: webhook.Duration(time.Second), MaxAttempts: 7}); stored.Timeout != 0 || !stored.Retry.Equal(expected) {
		t.Errorf("stored timeout = %v and retry = %+v, expected 0 and %+v", stored.Timeout, stored.Retry, expected)
	}
}
