package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPagination(t *testing.T) {
	t.Parallel()
	const limit = 3
	n := startNode(t)
	n.startDispatcher()
	n.receiver.SetStatus(400)
	for _, tenant := range []string{"events", "deliveries", "dead"} {
		n.Subscribe(tenant, n.receiver.URL, object{"retry": object{"max_attempts": 1}})
	}
	// A batch creates several items with the same millisecond timestamp.
	publishTo := func(tenant string) func(from, to int) {
		return func(from, to int) {
			n.Post("/v1/tenants/"+tenant+"/events/batch", newBatchBody(from, to)).ExpectStatus(202)
			n.WaitForValue("/v1/tenants/"+tenant, "dead", fmt.Sprint(to))
		}
	}
	addEach := func(add func(name string)) func(from, to int) {
		return func(from, to int) {
			for i := from; i < to; i++ {
				add(fmt.Sprint("item", i))
			}
		}
	}
	for _, list := range []struct {
		path, id  string
		add       func(from, to int)
		removable bool
	}{
		{"/v1/tenants/events/events", "id", publishTo("events"), true},
		{"/v1/tenants/deliveries/deliveries", "id", publishTo("deliveries"), false},
		{"/v1/tenants/dead/dead-letters", "id", publishTo("dead"), true},
		{acme + "/subscriptions", "id", addEach(func(name string) { n.Subscribe("acme", n.receiver.URL, object{"id": name}) }), true},
		{"/v1/api-keys", "id", addEach(func(string) { n.newKeyClient("read", "") }), true},
		{"/v1/event-types", "type", addEach(func(name string) { n.Do(put, "/v1/event-types/"+name, "{}").ExpectStatus(200) }), true},
	} {
		count := 0
		for _, next := range []int{0, limit, limit + 1, 3 * limit} {
			if next > count {
				list.add(count, next)
			}
			count = next
			unpaged := collectField(n.Get(list.path).ExpectStatus(200), list.id)
			paged, pages := n.readPages(list.path, list.id, limit, func(last string) {
				if list.removable && count == 3*limit {
					n.Do(remove, list.path+"/"+last, nil).ExpectStatus(204)
				}
			})
			if len(unpaged) != count || !slices.Equal(paged, unpaged) || pages != max(1, (count+limit-1)/limit) {
				t.Errorf("%s with %d items: %d pages returned %q, and a single page returned %q", list.path, count, pages, paged, unpaged)
			}
		}
	}
	expectFields(t, n.Get("/v1/tenants/deliveries/events"), "items.0.id", "e8", "items.8.id", "e0", "items.0.data", "")
	for path, id := range map[string]string{"/v1/tenants": "name", "/v1/dead-letters": "id"} {
		unpaged := collectField(n.Get(path), id)
		if paged, _ := n.readPages(path, id, 2, func(string) {}); len(unpaged) < 4 || !slices.Equal(paged, unpaged) {
			t.Errorf("%s: pagination returned %q, and a single page returned %q", path, paged, unpaged)
		}
	}
}

// readPages reads every page of a list. It calls betweenPages with the ID of the last item of each page but the final one.
func (n *node) readPages(path, id string, limit int, betweenPages func(last string)) (ids []string, pages int) {
	for cursor := ""; ; {
		page := n.Get(fmt.Sprintf("%s?limit=%d&cursor=%s", path, limit, url.QueryEscape(cursor))).ExpectStatus(200)
		ids, pages = append(ids, collectField(page, id)...), pages+1
		if cursor = page.Text("next_cursor"); cursor == "" {
			return ids, pages
		}
		betweenPages(ids[len(ids)-1])
	}
}

func TestListFilters(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	subscription, deadLetterIDs := n.createDeadLetters("acme", 1, "1")
	n.Post(subscription.Path+"/pause", nil).ExpectStatus(200)
	n.Post(acme+"/events", `{"id": "tagged", "type": "user.new", "data": 1, "tags": ["user:7"]}`).ExpectStatus(202)
	n.Publish("quiet", "a", "1")
	inOneHour := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	for path, count := range map[string]int{
		"/events": 2, "/events?type=user.new": 1, "/events?tag=user:7": 1, "/events?tag=user:8": 0, "/events?since=" + inOneHour: 0,
		"/events?until=" + inOneHour: 2, "/events?until=2020-01-01T00:00:00Z": 0,
		"/deliveries?status=pending": 1, "/deliveries?status=delivered": 0, "/deliveries?event_id=tagged": 1, "/deliveries?tag=user:7": 1,
		"/deliveries?subscription_id=" + subscription.ID: 2, "/deliveries?subscription_id=other": 0,
		"/dead-letters?event_type=order.paid": 1, "/dead-letters?event_type=user.new": 0, "/dead-letters?subscription_id=other": 0,
		"/dead-letters?dead_reason=attempts_exhausted": 1, "/dead-letters?dead_reason=subscription_disabled": 0,
		"/dead-letters?since=" + inOneHour: 0, "/dead-letters?until=2020-01-01T00:00:00Z": 0,
		"/stats": 180, "/stats?resolution=hour&subscription_id=" + subscription.ID: 168,
	} {
		if got := n.Get(acme + path).ExpectStatus(200).Int("items.#"); got != count {
			t.Errorf("%s has %d items, expected %d", path, got, count)
		}
	}
	expectFields(t, n.Get("/v1/tenants?has=dead_letters"), "items.#", "1", "items.0.name", "acme", "items.0.pending", "1", "items.0.dead", "1")
	expectFields(t, n.Get(acme+"/dead-letters/"+deadLetterIDs[0]), "attempts.0.status_code", "400", "event.data", "1")
	expectFields(t, n.Get("/v1/status"), "dead", "1", "durability.fsync", "always", "pressure", "none", "troubled.0.id", subscription.ID)

	pending := n.Get(acme + "/events/tagged").Text("deliveries.0.id")
	expectFields(t, n.Get(acme+"/deliveries/"+pending), "status", "pending", "attempts.#", "0")
	n.Get(acme + "/dead-letters/" + pending).ExpectStatus(404)
	n.Do(remove, acme+"/events/tagged", nil).ExpectStatus(204)
	expectFields(t, n.Get(acme+"/events/tagged").ExpectStatus(200), "erased", "true", "data", "", "deliveries.0.status", "cancelled")
}

// sumBulkField repeats a bulk request until next_cursor is null, and returns the sum of field over the responses.
func (n *node) sumBulkField(path string, request object, field string) (sum int) {
	for {
		response := n.Post(path, request).ExpectStatus(200)
		sum += response.Int(field)
		if request["cursor"] = response.Value("next_cursor"); request["cursor"] == nil {
			return sum
		}
	}
}

func TestBulkRequestsAffectOnlySelectedItems(t *testing.T) {
	t.Parallel()
	const purge, redrive = acme + "/dead-letters/purge", acme + "/dead-letters/redrive"
	n := startNode(t)
	subscription, deadLetterIDs := n.createDeadLetters("acme", 4, "1")
	_, otherIDs := n.createDeadLetters("other", 2, "1")
	n.expectErrors(post, purge,
		errorCase{``, 400, "", "empty"},
		errorCase{`{"ids": []}`, 422, "ids", "1 to 500"},
		errorCase{`{"ids": ["not an id"]}`, 422, "ids[0]", "delivery"},
		errorCase{`{"subscription_id": ""}`, 422, "subscription_id", "empty"},
		errorCase{`{"ids": null}`, 422, "ids", "null"},
		errorCase{`{"ids": [1]}`, 422, "ids[0]", "a string"},
		errorCase{`{"dry_run": false, "subscription_id": null}`, 422, "subscription_id", "null"},
		errorCase{`{"event_type": null}`, 422, "event_type", "null"},
		errorCase{`{"dead_reason": null}`, 422, "dead_reason", "null"},
		errorCase{`{"since": null}`, 422, "since", "null"},
		errorCase{`{"until": null}`, 422, "until", "null"},
		errorCase{`{"until": "yesterday"}`, 422, "until", "RFC 3339"},
		errorCase{`{"dryrun": true}`, 422, "dryrun", "did you mean dry_run?"},
	)
	n.expectErrors(post, purge+"?dry_run=true", errorCase{`{}`, 422, "dry_run", "query parameter"})
	n.expectErrors(post, subscription.Path+"/replay", errorCase{`{}`, 422, "since", "required"})

	n.receiver.SetStatus(200)
	for _, step := range []struct {
		path    string
		request object
		count   int
	}{
		{purge, object{"dry_run": true}, 4},
		{redrive, object{"dry_run": true}, 4},
		{purge, object{"event_type": "other"}, 0},
		{purge, object{"until": "1970-01-01T00:00:00Z"}, 0},
		{purge, object{"since": "9999-12-31 23:59:59Z", "cursor": nil}, 0},
		{purge, object{"ids": []string{deadLetterIDs[0], deadLetterIDs[0]}}, 1},
		{redrive, object{"ids": deadLetterIDs[1:2]}, 1},
		{"/v1/dead-letters/redrive", object{"ids": []string{deadLetterIDs[2], otherIDs[0], "absent"}}, 2},
		{"/v1/dead-letters/redrive", object{"subscription_id": subscription.ID}, 1},
	} {
		if got := n.sumBulkField(step.path, step.request, "count"); got != step.count {
			t.Errorf("%s with %v counted %d, expected %d", step.path, step.request, got, step.count)
		}
	}
	n.WaitForValue(acme+"/deliveries?status=delivered", "items.#", "3")
	expectFields(t, n.Get("/v1/dead-letters"), "items.#", "1", "items.0.id", otherIDs[1])
	for onlyMissing, expected := range map[any]int{nil: 1, true: 1, false: 4} {
		request := object{"since": "2020-01-01T00:00:00Z", "only_missing": onlyMissing, "dry_run": true}
		if got := n.sumBulkField(subscription.Path+"/replay", request, "queued"); got != expected {
			t.Errorf("with only_missing %v a replay would queue %d, expected %d", onlyMissing, got, expected)
		}
	}
}

func TestFeedLongPolling(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("acme", "old", "1")
	end := n.Get(acme + "/feed?after=now").ExpectStatus(200).Text("next_cursor")
	poll := func(client testbed.Client, after string) <-chan *testbed.Response {
		responses := make(chan *testbed.Response, 1)
		go func() {
			response, err := client.TryRequest(get, acme+"/feed?wait=60s&after="+url.QueryEscape(after), nil)
			if err != nil {
				t.Error(err)
			}
			responses <- response
		}()
		return responses
	}

	reader, revoked := poll(n.Client, end), poll(n.newPortalClient("acme"), end)
	n.Do(remove, acme+"/portal-links", nil).ExpectStatus(204)
	id := n.Publish("acme", "new", "2")
	page := (<-reader).ExpectStatus(200)
	expectFields(t, page, "items.#", "1", "items.0.id", id, "items.0.data", "2")
	(<-revoked).ExpectStatus(401)

	reader = poll(n.Client, page.Text("next_cursor"))
	close(n.draining)
	select {
	case response := <-reader:
		expectFields(t, response.ExpectStatus(200), "items.#", "0", "next_cursor", page.Text("next_cursor"))
	case <-time.After(45 * time.Second):
		t.Error("the long poll did not return within 45s of draining")
	}
}

func TestRedriveByIDsAcrossTenantsTakesOneRequest(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, deadLetterIDs := n.createDeadLetters("acme", 1, "1")
	n.Subscribe("other", n.receiver.URL, object{"retry": object{"max_attempts": 1}, "circuit_breaker": false})
	n.Post("/v1/tenants/other/events/batch", `{"events": [`+strings.Repeat(`{"type": "a", "data": 1},`, 499)+`{"type": "a", "data": 1}]}`).ExpectStatus(202)
	n.WaitForValue("/v1/tenants/other", "dead", "500")
	expectFields(t, n.Post("/v1/dead-letters/redrive", object{"ids": deadLetterIDs}).ExpectStatus(200), "count", "1", "next_cursor", "")
}
