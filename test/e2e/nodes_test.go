package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// publishConcurrently publishes eventsPerNode events through each node in parallel, and returns their ids.
func publishConcurrently(t *testing.T, nodes []*testbed.Node, eventsPerNode int) []string {
	var all []string
	var group sync.WaitGroup
	for i, node := range nodes {
		ids := makeIDs(fmt.Sprint("publisher", i), eventsPerNode)
		all = append(all, ids...)
		group.Go(func() {
			for batch := range slices.Chunk(newEvents(ids...), 5) {
				response, err := node.TryRequest(http.MethodPost, acme+"/events/batch", object{"events": batch})
				if err != nil || response.Status != http.StatusAccepted {
					t.Errorf("publish: %v, %+v", err, response)
				}
			}
		})
	}
	group.Wait()
	return all
}

func TestThreeNodesSendEachDeliveryOnce(t *testing.T) {
	t.Parallel()
	nodes := startNodes(t, 3, "--timeout", "60s")
	receivers := []*testbed.Receiver{testbed.NewReceiver(t), testbed.NewReceiver(t)}
	for _, receiver := range receivers {
		nodes[0].Subscribe("acme", receiver.URL, nil)
	}
	ids := publishConcurrently(t, nodes, 200)
	waitForIdle(nodes[0])
	for _, receiver := range receivers {
		expectReceived(t, receiver, ids...)
	}
	for i, node := range nodes {
		if readMetric(t, node, `recapito_attempts_total{outcome="delivered"}`) == 0 {
			t.Errorf("node %d delivered nothing", i)
		}
	}
}

func TestMaxInFlightIsEnforcedAcrossNodes(t *testing.T) {
	t.Parallel()
	const limit = 3
	nodes, receiver := startNodes(t, 3, "--timeout", "60s"), testbed.NewReceiver(t)
	nodes[0].Subscribe("acme", receiver.URL, object{"max_in_flight": limit, "retry": oneAttempt})
	var mu sync.Mutex
	var inFlight, peak int
	addInFlight := func(delta int) {
		mu.Lock()
		defer mu.Unlock()
		inFlight += delta
		peak = max(peak, inFlight)
	}
	receiver.SetHandler(func(http.ResponseWriter, *http.Request) {
		addInFlight(1)
		time.Sleep(50 * time.Millisecond) // simulated processing time
		addInFlight(-1)
	})
	ids := publishConcurrently(t, nodes, 40)
	waitForIdle(nodes[0])

	expectReceived(t, receiver, ids...)
	mu.Lock()
	defer mu.Unlock()
	if peak != limit {
		t.Errorf("peak concurrency was %d, expected %d", peak, limit)
	}
}

func TestRateLimitIsEnforcedAcrossNodes(t *testing.T) {
	t.Parallel()
	const interval = time.Second / 20
	nodes, receiver := startNodes(t, 3), testbed.NewReceiver(t)
	nodes[0].Subscribe("acme", receiver.URL, object{"rate_limit": object{"count": 20, "per": "1s"}, "retry": oneAttempt})
	started := time.Now()
	ids := publishConcurrently(t, nodes, 25)
	waitForIdle(nodes[0])

	expectReceived(t, receiver, ids...)
	// CPU contention can delay a request but cannot make it early, so only the lower bound is checked.
	for n, request := range receiver.Requests() {
		if since := request.At.Sub(started); since < time.Duration(n-1)*interval {
			t.Fatalf("request %d arrived %v after the first publish, with a limit of 20/s", n+1, since)
		}
	}
}

func TestNoNodeUsesStaleURLOrSecret(t *testing.T) {
	t.Parallel()
	nodes, receiver := startNodes(t, 2), testbed.NewReceiver(t)
	sub := nodes[0].Subscribe("acme", receiver.URL, nil)
	for round, id := range makeIDs("e", 20) {
		editor, publisher := nodes[round%2], nodes[1-round%2]
		editor.Do(http.MethodPatch, sub.Path, object{"url": receiver.URL + "/" + id}).ExpectStatus(http.StatusOK)
		secret := editor.Post(sub.Path+"/secret/rotate", object{"overlap": "0s"}).ExpectStatus(http.StatusOK).Text("secret")
		publishIDs(publisher, id)

		request := receiver.WaitForRequests(round + 1)[round]
		if err := signer.Verify(request.Header, request.Body, secret); err != nil || request.URI != "/"+id {
			t.Fatalf("%s was sent to %s; signature error: %v", id, request.URI, err)
		}
	}
}

func TestConcurrentPublishesOfOneIDAreDeduplicated(t *testing.T) {
	t.Parallel()
	nodes, receiver := startNodes(t, 2), testbed.NewReceiver(t)
	nodes[0].Subscribe("acme", receiver.URL, nil)
	responses := make([]*testbed.Response, 50)
	var group sync.WaitGroup
	for i := range responses {
		group.Go(func() {
			var err error
			if responses[i], err = nodes[i%2].TryRequest(http.MethodPost, acme+"/events", newEvent("raced")); err != nil {
				t.Error(err)
			}
		})
	}
	if group.Wait(); t.Failed() {
		return
	}

	statuses := map[int]int{}
	for _, response := range responses {
		statuses[response.Status]++
		expectFields(t, response, object{"id": "raced", "deliveries": 1, "timestamp": responses[0].Text("timestamp")})
	}
	if statuses[http.StatusAccepted] != 1 || statuses[http.StatusOK] != len(responses)-1 {
		t.Errorf("the statuses and their counts are %v", statuses)
	}
	waitForIdle(nodes[0])
	expectReceived(t, receiver, "raced")
	expectFields(t, nodes[1].Get(acme+"/events"), object{"items.#": 1})
}

func TestFeedReturnsEachEventOnceDuringConcurrentPublishing(t *testing.T) {
	t.Parallel()
	nodes := startNodes(t, 2)
	published := make(chan []string, 1)
	var publishers sync.WaitGroup
	defer publishers.Wait()
	cursor := nodes[0].Get(acme + "/feed?after=now").Text("next_cursor")
	publishers.Go(func() { published <- publishConcurrently(t, slices.Repeat(nodes, 3), 100) })

	var seen []string
	for iteration := 0; ; iteration++ {
		finished := len(published) > 0
		var page struct {
			Items []struct {
				ID   string `json:"id"`
				Data string `json:"data"`
			} `json:"items"`
			Next string `json:"next_cursor"`
		}
		nodes[iteration%2].Get(acme + "/feed?limit=37&wait=1s&after=" + cursor).ExpectStatus(http.StatusOK).Decode(&page)
		for _, item := range page.Items {
			if seen = append(seen, item.ID); item.Data != item.ID {
				t.Errorf("%s has the data of %s", item.ID, item.Data)
			}
		}
		if cursor = page.Next; finished && len(page.Items) == 0 {
			break
		}
	}
	expected := <-published
	slices.SortStableFunc(seen, compareByPrefix)
	if !slices.Equal(seen, expected) {
		t.Errorf("the feed returned %d events, expected %d in each publisher's order: %v", len(seen), len(expected), seen)
	}
}
