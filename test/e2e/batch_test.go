package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func decodeBatchIDs(t *testing.T, request testbed.Request) (ids []string) {
	var envelopes []struct{ ID string }
	if err := json.Unmarshal(request.Body, &envelopes); err != nil {
		t.Errorf("the body is not an array of envelopes: %v: %s", err, request.Body)
	}
	for _, envelope := range envelopes {
		ids = append(ids, envelope.ID)
	}
	return ids
}

// batchReceiver stores the events of the requests that it accepts, and deduplicates only on the request's id.
type batchReceiver struct {
	*testbed.Receiver
	mu     sync.Mutex
	stored []string
}

func newBatchReceiver(t *testing.T, getStatus func(ids []string, request testbed.Request) int) *batchReceiver {
	r, seen := &batchReceiver{Receiver: testbed.NewReceiver(t)}, map[string]bool{}
	r.SetHandler(func(w http.ResponseWriter, httpRequest *http.Request) {
		var body bytes.Buffer
		_, _ = body.ReadFrom(httpRequest.Body)
		request := testbed.Request{Header: httpRequest.Header, Body: body.Bytes()}
		ids := decodeBatchIDs(t, request)
		status := getStatus(ids, request)
		r.mu.Lock()
		defer r.mu.Unlock()
		if status == http.StatusOK && !seen[request.ID()] {
			seen[request.ID()], r.stored = true, append(r.stored, ids...)
		}
		w.WriteHeader(status)
	})
	return r
}

func (r *batchReceiver) listStored() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.stored)
}

func TestBatchIsOneSignedArrayWithinMaxBytes(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"batch": object{"max_wait": "20ms", "max_bytes": 1000}})
	path := "/v1/tenants/acme/subscriptions/" + sub.ID
	expectFields(t, node.Get(path), object{"batch.max_events": 100, "batch.max_wait": "20ms"})
	ids := makeIDs("an-id-that-is-long-enough-to-make-the-envelope-exceed-the-size-that-a-claim-estimates", 20)
	publishIDs(node, ids...)
	waitForIdle(node)
	node.Post(path+"/test", object{}).ExpectStatus(http.StatusOK)

	var received []string
	for _, request := range receiver.Requests() {
		batch := decodeBatchIDs(t, request)
		received = append(received, batch...)
		if err := signer.Verify(request.Header, request.Body, sub.Secret); err != nil || len(request.Body) > 1000 || request.ID() != signer.BatchID(batch) {
			t.Errorf("request %s has %d bytes and the signature error %v", request.ID(), len(request.Body), err)
		}
	}
	if len(received) != len(ids)+1 || len(receiver.Requests()) > 10 {
		t.Errorf("got %d events in %d requests, expected %d in at most 10", len(received), len(receiver.Requests()), len(ids)+1)
	}
	for field, batch := range map[string]object{
		"batch.max_events": {"max_events": 0}, "batch.max_wait": {"max_wait": 5}, "batch.max_bytes": {"max_bytes": 5 << 20}, "batch.size": {"size": 1},
	} {
		expectFields(t, node.Do(http.MethodPatch, path, object{"batch": batch}).ExpectStatus(http.StatusUnprocessableEntity), object{"field": field})
	}
}

func TestRejectedEventCostsItsBatchNoAttempt(t *testing.T) {
	t.Parallel()
	const closeConnection = 0
	node, ids := startNode(t), makeIDs("key", 20)
	rejected, receivers := ids[7], map[int]*batchReceiver{}
	for _, status := range []int{400, 413, 500, 503, closeConnection} {
		receivers[status] = newBatchReceiver(t, func(batch []string, _ testbed.Request) int {
			if !slices.Contains(batch, rejected) {
				return http.StatusOK
			} else if status == closeConnection {
				panic(http.ErrAbortHandler)
			}
			return status
		})
		node.Subscribe("acme", receivers[status].URL, object{
			"batch": object{"max_events": len(ids), "max_wait": "1m"}, "retry": newRetryPolicy("10ms", "10ms", 1), "ordered": status != 400,
		})
	}
	publishEvents(node, "acme", newKeyedEvents(ids...))
	waitForIdle(node)

	expected := slices.Delete(slices.Clone(ids), 7, 8)
	for status, receiver := range receivers {
		stored := receiver.listStored()
		if status == 400 {
			slices.SortFunc(stored, func(a, b string) int { return slices.Index(ids, a) - slices.Index(ids, b) })
		}
		if !slices.Equal(stored, expected) {
			t.Errorf("status %d: stored %v, expected %v", status, stored, expected)
		}
	}
	deadLetters := listDeadLetters(node)
	if len(deadLetters) != len(receivers) || slices.ContainsFunc(deadLetters, func(d delivery) bool { return d.EventID != rejected }) {
		t.Errorf("dead letters: %+v; expected %s once for each subscription", deadLetters, rejected)
	}
}

func TestThrottledBatchIsRetriedWhole(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	receiver := newBatchReceiver(t, func(_ []string, request testbed.Request) int {
		if request.Attempt() == 1 {
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	})
	node.Subscribe("acme", receiver.URL, object{"batch": object{"max_events": 10, "max_wait": "1m"}, "retry": newRetryPolicy("10ms", "10ms", 2)})
	publishIDs(node, makeIDs("event", 10)...)
	waitForIdle(node)
	if requests := receiver.Requests(); len(requests) != 2 || requests[0].ID() != requests[1].ID() || len(receiver.listStored()) != 10 {
		t.Errorf("got the requests %v and stored %v; expected one id twice, and 10 events", getEventIDs(requests), receiver.listStored())
	}
}

func TestFailedTransformationInBatchAffectsOnlyItsEvent(t *testing.T) {
	t.Parallel()
	node, ids := startNode(t), makeIDs("key", 6)
	receivers := map[bool]*batchReceiver{}
	for _, isOrdered := range []bool{false, true} {
		receivers[isOrdered] = newBatchReceiver(t, func([]string, testbed.Request) int { return http.StatusOK })
		node.Subscribe("acme", receivers[isOrdered].URL, object{
			"batch": object{"max_wait": "0s"}, "ordered": isOrdered, "transform": object{"expression": `{"id": id, "size": size(data)}`},
		})
	}
	events := newKeyedEvents(ids...)
	events[2]["data"] = true
	publishEvents(node, "acme", events)
	waitForIdle(node)

	for isOrdered, receiver := range receivers {
		if stored, expected := receiver.listStored(), slices.Delete(slices.Clone(ids), 2, 3); !slices.Equal(stored, expected) {
			t.Errorf("ordered %t: stored %v, expected %v", isOrdered, stored, expected)
		}
	}
	deadLetters := listDeadLetters(node)
	isUnexpected := func(d delivery) bool {
		return d.EventID != ids[2] || d.DeadReason != "transform_failed" || d.AttemptCount != 1
	}
	if len(deadLetters) != len(receivers) || slices.ContainsFunc(deadLetters, isUnexpected) {
		t.Errorf("dead letters: %+v; expected %s once for each subscription, after one attempt", deadLetters, ids[2])
	}
}
