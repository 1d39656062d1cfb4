package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestBackoffDoublesUpToCap(t *testing.T) {
	t.Parallel()
	nominal := []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second, 2 * time.Second, 2 * time.Second}
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("500ms", "2s", len(nominal)+1), "circuit_breaker": false})
	receiver.SetStatus(http.StatusInternalServerError)
	ids := makeIDs("e", 30)
	publishIDs(node, ids...)
	receiver.WaitForRequests(len(ids) * (len(nominal) + 1))
	waitForIdle(node)

	delays := make([][]time.Duration, len(nominal))
	for _, id := range ids {
		attempts := filterByEventID(receiver.Requests(), id)
		if len(attempts) != len(nominal)+1 {
			t.Fatalf("%s had %d attempts", id, len(attempts))
		}
		for n := range nominal {
			if got := attempts[n+1].Attempt(); got != n+2 {
				t.Errorf("attempt %d of %s has attempt number %d", n+2, id, got)
			}
			delays[n] = append(delays[n], attempts[n+1].At.Sub(attempts[n].At))
		}
	}
	for n, measured := range delays {
		slices.Sort(measured)
		shortest, median := measured[0], measured[len(measured)/2]
		t.Logf("after attempt %d: nominal %v, measured %v to %v, median %v", n+1, nominal[n], shortest, measured[len(measured)-1], median)
		// CPU contention can only lengthen a delay, so the lower bound is exact and the upper bound loose.
		if shortest < nominal[n]/2-clockTolerance || median > nominal[n]*3/2+2*time.Second {
			t.Errorf("the delays after attempt %d are too far from %v: %v", n+1, nominal[n], measured)
		}
	}
	for _, deadLetter := range listDeadLetters(node) {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == deadLetter.EventID && deadLetter.DeadReason == "attempts_exhausted" })
	}
	if len(ids) > 0 {
		t.Errorf("%v are not dead letters", ids)
	}
}

// With a base of 100 hours, timing noise in next_attempt_at is negligible compared with the jitter.
func TestJitterIsUniform(t *testing.T) {
	t.Parallel()
	const base, count = 100 * time.Hour, 400
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy(base.String(), "168h", 2)})
	receiver.SetStatus(http.StatusBadRequest)
	publishIDs(node, makeIDs("e", count)...)
	failedAt := receiver.WaitForRequests(count)[0].At
	node.WaitForValue("/v1/status", "in_flight", "0")

	var buckets [5]int
	for _, d := range listDeliveries(node) {
		factor := float64(d.NextAttemptAt.Sub(failedAt)) / float64(base)
		if factor < 0.499 || factor > 1.501 {
			t.Fatalf("the delay of %s is %.3f times the base", d.EventID, factor)
		}
		buckets[min(int((factor-0.5)*5), 4)]++
	}
	// The expected count per bucket is 80, with a standard deviation of 8.
	if slices.Min(buckets[:]) < 35 || slices.Max(buckets[:]) > 130 {
		t.Errorf("the delay histogram is %v, expected 35 to 130 per bucket", buckets)
	}
}

func TestPayloadIsUnchangedByRetryAndRedrive(t *testing.T) {
	t.Parallel()
	const data = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é"}`
	node, receiver := startNode(t), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("10ms", "10ms", 2)})
	receiver.SetStatus(http.StatusInternalServerError)
	id := node.Publish("acme", "order.paid", data)
	path := waitForDelivery(node, id, "status", "dead")
	deadLetter := strings.Replace(path, "/deliveries/", "/dead-letters/", 1)
	for _, read := range []string{acme + "/events/" + id, acme + "/feed", path, deadLetter} {
		expectContains(t, string(node.Get(read).Body), `"data":`+data)
	}

	// A redrive resets the attempt limit, so the third attempt may fail too.
	setStatusFunc(receiver, func(request testbed.Request) int {
		return map[bool]int{true: http.StatusOK, false: http.StatusInternalServerError}[request.Attempt() == 4]
	})
	node.Post(deadLetter+"/redrive", nil).ExpectStatus(http.StatusAccepted)
	waitForDelivery(node, id, "status", "delivered")
	node.Get(deadLetter).ExpectStatus(http.StatusNotFound)

	expectReceived(t, receiver, id, id, id, id)
	requests := receiver.Requests()
	expectContains(t, string(requests[0].Body), `{"data":`+data+`,"id":"`+id+`"`)
	for i, request := range requests {
		if string(request.Body) != string(requests[0].Body) || request.Attempt() != i+1 {
			t.Errorf("request %d is attempt %d with the body %s", i+1, request.Attempt(), request.Body)
		}
		if err := signer.Verify(request.Header, request.Body, sub.Secret); err != nil {
			t.Errorf("attempt %d: %v", i+1, err)
		}
	}
}

func TestRetriesAreIsolatedByTenantAndSubscription(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--retry-base", "50ms", "--partitions", "1")
	type endpoint struct {
		tenant, secret string
		*testbed.Receiver
	}
	var endpoints []endpoint
	for _, tenant := range []string{"acme", "globex"} {
		for _, id := range makeIDs("endpoint", 3) {
			receiver := testbed.NewReceiver(t)
			setStatusFunc(receiver, failFirstAttempt)
			endpoints = append(endpoints, endpoint{tenant, node.Subscribe(tenant, receiver.URL, object{"id": id}).Secret, receiver})
		}
		response := node.Post("/v1/tenants/"+tenant+"/events", object{"id": "same", "type": "order.paid", "data": tenant})
		expectFields(t, response.ExpectStatus(http.StatusAccepted), object{"deliveries": 3})
	}
	waitForIdle(node)

	for _, e := range endpoints {
		expectReceived(t, e.Receiver, "same", "same")
		for _, request := range e.Requests() {
			expectContains(t, string(request.Body), fmt.Sprintf(`"data":%q`, e.tenant))
			if err := signer.Verify(request.Header, request.Body, e.secret); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestEachResendIsSentAndRecorded(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	publishIDs(node, "again")
	path := waitForDelivery(node, "again", "status", "delivered")
	for attempt := 2; attempt <= 3; attempt++ {
		node.Post(path+"/resend", nil).ExpectStatus(http.StatusAccepted)
		node.WaitForValue(path, "attempt_count", strconv.Itoa(attempt))
	}
	waitForIdle(node)

	expectReceived(t, receiver, "again", "again", "again")
	expectFields(t, node.Get(path), object{
		"status": "delivered", "attempts.#": 3, "attempts.0.status_code": 200, "attempts.1.status_code": 200, "attempts.2.status_code": 200,
	})
}

func TestDeliverAtSurvivesRestart(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	soon, late := time.Now().Add(3*time.Second), time.Now().Add(89*24*time.Hour).UTC().Truncate(time.Second)
	list := newEvents("late", "soon", "past")
	list[0]["deliver_at"], list[1]["deliver_at"], list[2]["deliver_at"] = late, soon, time.Now().Add(-time.Hour)
	publishEvents(node, "acme", list)
	waitForDelivery(node, "past", "status", "delivered")
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	node.Restart()

	if early := soon.Sub(filterByEventID(receiver.WaitForIDs("soon"), "soon")[0].At); early > clockTolerance {
		t.Errorf("the event arrived %v before deliver_at", early)
	}
	pending := listAll[delivery](node, acme+"/deliveries?event_id=late&")
	if len(pending) != 1 || pending[0].Status != "pending" || !pending[0].NextAttemptAt.Equal(late) {
		t.Errorf("expected one pending delivery scheduled for %v, got %+v", late, pending)
	}
	expectReceived(t, receiver, "past", "soon")
}

func TestRetryAfterAnOverlapIsSignedWithTheNewSecret(t *testing.T) {
	t.Parallel()
	const overlap = 2 * time.Second
	node, receiver := startNode(t), testbed.NewReceiver(t)
	// This scheme carries both signatures during an overlap. The minimum retry delay is half the base.
	sub := node.Subscribe("acme", receiver.URL, object{"signatures": []string{"standard"}, "retry": newRetryPolicy("4s", "4s", 2)})
	setStatusFunc(receiver, failFirstAttempt)
	isSignedWith := func(request testbed.Request, secret string) bool {
		_, err := signer.Verifier{Scheme: signer.Standard, Secrets: []string{secret}}.Verify(request.Header, request.Body)
		return err == nil
	}
	first, second := sub.Secret, node.Post(sub.Path+"/secret/rotate", object{"overlap": overlap.String()}).ExpectStatus(http.StatusOK).Text("secret")
	publishIDs(node, "retried")
	if retried := receiver.WaitForRequests(2)[1]; isSignedWith(retried, first) || !isSignedWith(retried, second) {
		t.Errorf("after the overlap the retry has the headers %v", retried.Header)
	}

	third := node.Post(sub.Path+"/secret/rotate", object{"overlap": "1h"}).ExpectStatus(http.StatusOK).Text("secret")
	publishIDs(node, "next")
	if next := receiver.WaitForRequests(3)[2]; isSignedWith(next, first) || !isSignedWith(next, second) || !isSignedWith(next, third) {
		t.Errorf("during the second overlap a request has the headers %v", next.Header)
	}
}

func TestConnectionErrorAndRedirectAreRecordedAndRetried(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	url := strings.Replace(receiver.URL, "//", "//user:hunter2@", 1) + "/hook?token=hunter3"
	node.Subscribe("acme", url, object{"retry": newRetryPolicy("10ms", "10ms", 3)})
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Webhook-Attempt") {
		case "1":
			panic(http.ErrAbortHandler)
		case "2":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}
	})
	publishIDs(node, "e")

	history := node.Get(waitForDelivery(node, "e", "status", "delivered"))
	expectFields(t, history, object{"attempt_count": 3})
	expectContains(t, history.Text("attempts.0.error"), "closed")
	expectContains(t, history.Text("attempts.1.error"), "redirect")
	expectReceived(t, receiver, "e", "e", "e")
	node.WaitForLog("attempt failed")
	if shown := node.Logs() + string(history.Body); strings.Contains(shown, "hunter") {
		t.Errorf("the URL's password or query is in:\n%s", shown)
	}
}
