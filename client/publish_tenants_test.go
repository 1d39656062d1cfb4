package client_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/recapito/recapito/client"
)

func (t *routeTest) checkAcrossTenants() {
	ctx, event := t.Context(), client.NewEvent{ID: t.name, Type: "unsubscribed.type", Data: []byte("1")}
	tenant := client.NewID()
	results := must(t.api.PublishAcrossTenants(ctx, []client.TenantEvent{{Tenant: tenant, NewEvent: event}, {NewEvent: event}, {Tenant: tenant, NewEvent: event}}))
	t.expectEqual("stored", results[0].Receipt.ID, t.name)
	t.expectErrorIs("no tenant", results[1].Err, client.ErrInvalid)
	t.expectEqual("duplicate", results[2].Receipt.Duplicate, true)

	// The tests share a server, so the broadcast would reach other tests' subscriptions.
	_, err := t.api.CreateBroadcast(ctx, client.NewEvent{Type: "no.data"})
	t.expectErrorIs("create broadcast", err, client.ErrInvalid)
	t.expectEqual("broadcasts", len(must(client.Collect(t.api.Broadcasts(ctx)))), 0)
	_, err = t.api.Broadcast(ctx, "absent")
	t.expectErrorIs("get broadcast", err, client.ErrNotFound)
	_, err = t.api.CancelBroadcast(ctx, "absent")
	t.expectErrorIs("cancel broadcast", err, client.ErrNotFound)
}

func TestPublishAcrossTenantsResendsOnlyTemporaryFailures(t *testing.T) {
	t.Parallel()
	responses := make(chan string, 2)
	responses <- `{"items":[{"status":429,"error":{"code":"memory_pressure","detail":"full"}},{"status":422,"error":{"code":"invalid_field","detail":"bad"}},` +
		`{"status":202,"id":"c"},{"status":503,"error":{"code":"store_unavailable","detail":"down"}}]}`
	responses <- `{"items":[{"status":202,"id":"a"},{"status":202,"id":"d"}]}`
	requests := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Events []struct{ Tenant string } }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		requests <- fmt.Sprint(body.Events)
		_, _ = io.WriteString(w, <-responses)
	}))
	defer server.Close()

	var events []client.TenantEvent
	for _, tenant := range []string{"a", "b", "c", "d"} {
		events = append(events, client.TenantEvent{Tenant: tenant, NewEvent: client.NewEvent{Type: "n", Data: []byte("1")}})
	}
	var got string
	for _, result := range must(must(client.New(client.Config{URL: server.URL})).PublishAcrossTenants(t.Context(), events)) {
		got += fmt.Sprintf("%s %v; ", result.Receipt.ID, result.Err)
	}
	if got, expected := got+<-requests+<-requests, "a <nil>;  bad; c <nil>; d <nil>; [{a} {b} {c} {d}][{a} {d}]"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
