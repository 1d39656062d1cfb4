package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/spectest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

type object = testbed.Object

const acme = "/v1/tenants/acme"

// clockTolerance allows for the millisecond resolution of Redis timestamps.
const clockTolerance = 5 * time.Millisecond

// The tests mostly wait for timers, so more run at once than there are cores. -parallel overrides this.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	m.Run()
}

func startNode(t *testing.T, args ...string) *testbed.Node {
	t.Helper()
	return startNodeWith(t, testbed.Options{Args: args})
}

func startNodeWith(t *testing.T, options testbed.Options) *testbed.Node {
	t.Helper()
	return withSpecValidation(t, testbed.StartWith(t, options))
}

// startNodes starts several nodes on one Redis.
func startNodes(t *testing.T, count int, args ...string) []*testbed.Node {
	t.Helper()
	nodes := []*testbed.Node{startNode(t, args...)}
	for len(nodes) < count {
		nodes = append(nodes, withSpecValidation(t, nodes[0].StartPeer()))
	}
	return nodes
}

func withSpecValidation(t *testing.T, node *testbed.Node) *testbed.Node {
	node.HTTP.Transport = spectest.Transport(t, node.HTTP.Transport)
	return node
}

func newRetryPolicy(base, limit string, attempts int) object {
	return object{"base": base, "cap": limit, "max_attempts": attempts}
}

var oneAttempt = object{"max_attempts": 1}

func newEvent(id string) object { return object{"id": id, "type": "order.paid", "data": id} }

func newEvents(ids ...string) []object {
	list := make([]object, len(ids))
	for i, id := range ids {
		list[i] = newEvent(id)
	}
	return list
}

// makeIDs returns prefix-0, prefix-1 and so on.
func makeIDs(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, "-", i)
	}
	return ids
}

// publishIDs publishes one event per id to the tenant acme.
func publishIDs(node *testbed.Node, ids ...string) { publishEvents(node, "acme", newEvents(ids...)) }

func publishEvents(node *testbed.Node, tenant string, list []object) {
	for batch := range slices.Chunk(list, 500) {
		node.Post("/v1/tenants/"+tenant+"/events/batch", object{"events": batch}).ExpectStatus(http.StatusAccepted)
	}
}

// waitForIdle waits until no delivery is pending or in flight, so that no more requests will arrive.
func waitForIdle(node *testbed.Node) {
	node.WaitForValue("/v1/status", "pending", "0")
	node.WaitForValue("/v1/status", "in_flight", "0")
}

// waitForDelivery waits until field of the event's only delivery equals expected, and returns the delivery's path.
func waitForDelivery(node *testbed.Node, eventID, field, expected string) string {
	return acme + "/deliveries/" + node.WaitForValue(acme+"/events/"+eventID, "deliveries.0."+field, expected).Text("deliveries.0.id")
}

// expectFields checks the response's values by their dotted paths.
func expectFields(t *testing.T, response *testbed.Response, expected object) {
	t.Helper()
	for path, value := range expected {
		if got := response.Text(path); got != fmt.Sprint(value) {
			t.Errorf("%s is %q, expected %q, in %.1500s", path, got, fmt.Sprint(value), response.Body)
		}
	}
}

// expectReceived checks that the receiver got exactly these event ids, in any order.
func expectReceived(t *testing.T, receiver *testbed.Receiver, ids ...string) {
	t.Helper()
	got, expected := slices.Sorted(slices.Values(getEventIDs(receiver.Requests()))), slices.Sorted(slices.Values(ids))
	if !slices.Equal(got, expected) {
		t.Errorf("the receiver got %d requests, expected %d:\n got %.1000s\nexpected %.1000s", len(got), len(expected), fmt.Sprint(got), fmt.Sprint(expected))
	}
}

func getEventIDs(requests []testbed.Request) []string {
	ids := make([]string, len(requests))
	for i, request := range requests {
		ids[i] = request.ID()
	}
	return ids
}

func filterByEventID(requests []testbed.Request, id string) []testbed.Request {
	return slices.DeleteFunc(slices.Clone(requests), func(request testbed.Request) bool { return request.ID() != id })
}

// setStatusFunc makes the receiver respond with the status that getStatus returns.
func setStatusFunc(receiver *testbed.Receiver, getStatus func(testbed.Request) int) {
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(getStatus(testbed.Request{Header: r.Header}))
	})
}

// blockUntil blocks a request until signal is closed or the request is cancelled.
func blockUntil(r *http.Request, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-r.Context().Done():
	}
}

func failFirstAttempt(request testbed.Request) int {
	if request.Attempt() == 1 {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

// listAll follows a list's cursor to its end. The path ends in "?" or "&".
func listAll[T any](node *testbed.Node, path string) []T {
	var all []T
	for cursor := ""; ; {
		var page struct {
			Items []T    `json:"items"`
			Next  string `json:"next_cursor"`
		}
		node.Get(path + "limit=500&cursor=" + cursor).ExpectStatus(http.StatusOK).Decode(&page)
		if all, cursor = append(all, page.Items...), page.Next; cursor == "" {
			return all
		}
	}
}

type delivery struct {
	EventID        string    `json:"event_id"`
	SubscriptionID string    `json:"subscription_id"`
	Status         string    `json:"status"`
	AttemptCount   int       `json:"attempt_count"`
	NextAttemptAt  time.Time `json:"next_attempt_at"`
	LastError      string    `json:"last_error"`
	DeadAt         time.Time `json:"dead_at"`
	DeadReason     string    `json:"dead_reason"`
}

func listDeliveries(node *testbed.Node) []delivery {
	return listAll[delivery](node, acme+"/deliveries?")
}
func listDeadLetters(node *testbed.Node) []delivery {
	return listAll[delivery](node, acme+"/dead-letters?")
}

// waitForNotice waits until the system tenant has exactly one event of noticeType, and returns it.
func waitForNotice(node *testbed.Node, noticeType string) *testbed.Response {
	const path = "/v1/tenants/_system/events"
	return node.Get(path + "/" + node.WaitForValue(path+"?type="+noticeType, "items.#", "1").Text("items.0.id"))
}
