package e2e

import (
	"cmp"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func getIDPrefix(id string) string    { return id[:strings.LastIndex(id, "-")] }
func compareByPrefix(a, b string) int { return cmp.Compare(getIDPrefix(a), getIDPrefix(b)) }

// newKeyedEvents returns events whose ordering_key is the prefix of their id.
func newKeyedEvents(ids ...string) []object {
	list := newEvents(ids...)
	for i, id := range ids {
		list[i]["ordering_key"] = getIDPrefix(id)
	}
	return list
}

// makeInterleavedIDs returns the first id of each key, then the second of each, and so on.
func makeInterleavedIDs(keys, eventsPerKey int) []string {
	ids := make([]string, keys*eventsPerKey)
	for k, key := range makeIDs("key", keys) {
		for n, id := range makeIDs(key, eventsPerKey) {
			ids[n*keys+k] = id
		}
	}
	return ids
}

// expectOrderPerKey checks that the ids of each ordering key arrived in publish order.
func expectOrderPerKey(t *testing.T, arrived, published []string) {
	t.Helper()
	got, expected := slices.SortedStableFunc(slices.Values(arrived), compareByPrefix), slices.SortedStableFunc(slices.Values(published), compareByPrefix)
	if !slices.Equal(got, expected) {
		t.Errorf("by key, the events arrived as\n%v, expected\n%v", got, expected)
	}
}

func TestOrderIsPreservedAcrossRetriesAndCrashes(t *testing.T) {
	t.Parallel()
	nodes, receiver := startNodes(t, 2), testbed.NewReceiver(t)
	nodes[0].Subscribe("acme", receiver.URL, object{"ordered": true, "timeout": shortTimeout.String(), "retry": newRetryPolicy("20ms", "50ms", 100)})
	var mu sync.Mutex
	var succeeded []string
	flaky := func(request testbed.Request) int {
		if request.Attempt() <= int(crc32.ChecksumIEEE([]byte(request.ID()))%3) {
			return http.StatusInternalServerError
		}
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(succeeded, request.ID()) {
			succeeded = append(succeeded, request.ID())
		}
		return http.StatusOK
	}
	setStatusFunc(receiver, flaky)
	ids := makeInterleavedIDs(8, 20)
	publishEvents(nodes[0], "acme", newKeyedEvents(ids[:80]...))
	receiver.WaitForRequests(40)

	receiver.BlockResponses()
	countBefore := len(receiver.Requests())
	publishEvents(nodes[1], "acme", newKeyedEvents(ids[80:]...))
	receiver.WaitForRequests(countBefore + 1)
	for _, node := range nodes {
		node.Kill()
	}
	setStatusFunc(receiver, flaky)
	for _, node := range nodes {
		node.Restart()
	}
	waitForIdle(nodes[0])

	mu.Lock()
	defer mu.Unlock()
	expectOrderPerKey(t, succeeded, ids)
}

func TestRetryBlocksOnlyItsKeyUntilDeadLettered(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t, "--timeout", "60s"), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"ordered": true, "retry": newRetryPolicy("10ms", "10ms", 2)})
	releaseLastAttempt := make(chan struct{})
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		request := testbed.Request{Header: r.Header}
		if request.ID() != "a-0" || request.Attempt() > 2 {
			return
		}
		if request.Attempt() == 2 {
			blockUntil(r, releaseLastAttempt)
		}
		w.WriteHeader(http.StatusInternalServerError)
	})
	publishEvents(node, "acme", newKeyedEvents("a-0", "a-1", "a-2", "b-0", "b-1"))
	publishIDs(node, "no-key")
	receiver.WaitForRequests(5)
	node.WaitForValue(sub.Path, "health.pending", "3")
	expectReceived(t, receiver, "a-0", "a-0", "b-0", "b-1", "no-key")
	node.Do(http.MethodPatch, sub.Path, object{"ordered": false}).ExpectStatus(http.StatusConflict)

	// Pause, so that the key's later events are still queued when the redrive runs.
	node.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	close(releaseLastAttempt)
	waitForDelivery(node, "a-0", "status", "dead")
	expectFields(t, node.Post(acme+"/dead-letters/redrive", object{}), object{"count": 1})
	node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	waitForIdle(node)
	expectOrderPerKey(t, getEventIDs(receiver.Requests()[5:]), []string{"a-1", "a-2", "a-0"})
}
