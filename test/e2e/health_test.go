package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestOpenCircuitPreservesBacklogDuringOutage(t *testing.T) {
	t.Parallel()
	// The whole retry schedule takes at most 150 ms.
	const base, attempts, outage = 50 * time.Millisecond, 3, 4 * time.Second
	node, receiver := startNode(t, "--circuit-after", "200ms"), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy(base.String(), base.String(), attempts)})
	receiver.SetStatus(http.StatusBadGateway)
	load := startLoad(t, node)
	node.WaitForValue(sub.Path, "health.state", "down")
	node.WaitForValue("/v1/status", "in_flight", "0")
	opened, deadBefore := len(receiver.Requests()), node.Get(sub.Path).Int("health.dead")

	<-time.After(outage)
	load.waitForMore(20, 0)
	accepted := load.stop()
	probes := receiver.Requests()[opened:]
	for i := 1; i < len(probes); i++ {
		if interval, minInterval := probes[i].At.Sub(probes[i-1].At), min(base<<i, 30*time.Second); interval < minInterval-clockTolerance {
			t.Fatalf("request %d with the circuit open arrived after %v, expected at least %v", i+1, interval, minInterval)
		}
	}
	expectFields(t, node.Get("/v1/status"), object{"subscriptions_down": 1, "troubled.0.id": sub.ID})
	expectFields(t, waitForNotice(node, "subscription.down"), object{"data.tenant": "acme", "data.subscription_id": sub.ID})

	receiver.SetStatus(http.StatusOK)
	recoveredAt, failed := time.Now(), len(receiver.Requests())
	if elapsed := receiver.WaitForRequests(failed + 1)[failed].At.Sub(recoveredAt); elapsed > 35*time.Second {
		t.Errorf("the backlog began to arrive after %v", elapsed)
	}
	waitForIdle(node)
	receiver.WaitForIDs(accepted...)
	dead := listDeadLetters(node)
	if len(dead) > deadBefore+failed-opened {
		t.Errorf("%d deliveries were dead-lettered while the circuit was open, with %d probes", len(dead)-deadBefore, failed-opened)
	}
	for _, deadLetter := range dead {
		if sent := len(filterByEventID(receiver.Requests(), deadLetter.EventID)); sent != attempts {
			t.Errorf("%s was dead-lettered after %d requests, expected %d", deadLetter.EventID, sent, attempts)
		}
	}
	expectFields(t, node.Get(sub.Path), object{"health.state": "healthy"})
	expectFields(t, waitForNotice(node, "subscription.recovered"), object{"data.subscription_id": sub.ID})
}

func failPoison(request testbed.Request) int {
	if strings.HasPrefix(request.ID(), "poison") {
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

func TestPoisonEventsDoNotBlockOtherEvents(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t, "--circuit-after", "10ms"), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("20ms", "50ms", 4)})
	setStatusFunc(receiver, failPoison)
	var expected []string
	for _, poison := range makeIDs("poison", 3) {
		good := makeIDs("after-"+poison, 20)
		publishIDs(node, append([]string{poison}, good...)...)
		expected = slices.Concat(expected, good, slices.Repeat([]string{poison}, 4))
	}
	waitForIdle(node)
	publishIDs(node, "last")
	waitForIdle(node)

	expectReceived(t, receiver, append(expected, "last")...)
	expectFields(t, node.Get(sub.Path), object{"status": "active", "health.state": "healthy", "health.dead": 3})
}

func TestOnePoisonEventDoesNotOpenCircuit(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t, "--circuit-after", "10ms", "--disable-after", "50ms"), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("10ms", "20ms", 30)})
	setStatusFunc(receiver, failPoison)
	publishIDs(node, "poison")

	expectFields(t, node.Get(waitForDelivery(node, "poison", "status", "dead")), object{"attempt_count": 30, "dead_reason": "attempts_exhausted"})
	expectFields(t, node.Get(sub.Path), object{"status": "active", "health.state": "failing"})
	expectFields(t, waitForNotice(node, "subscription.dead_letters"), object{"data.count": 1})
	expectFields(t, node.Get("/v1/tenants/_system/events"), object{"items.#": 1})
}

func TestThrottlingResponseDelaysWholeSubscription(t *testing.T) {
	t.Parallel()
	const retryDelay = 2 * time.Second
	for name, c := range map[string]struct {
		status     int
		base       string
		retryAfter func() string
	}{
		"429 with seconds":        {http.StatusTooManyRequests, "10ms", func() string { return "2" }},
		"429 without Retry-After": {http.StatusTooManyRequests, retryDelay.String(), func() string { return "" }},
		"503 with a date": {http.StatusServiceUnavailable, "10ms", func() string {
			return time.Now().Add(retryDelay + 2*time.Second).UTC().Format(http.TimeFormat) // truncates to whole seconds
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, receiver := startNode(t, "--retry-base", c.base), testbed.NewReceiver(t)
			node.Subscribe("acme", receiver.URL, nil)
			var throttled atomic.Bool
			receiver.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
				if !throttled.Swap(true) {
					w.Header().Set("Retry-After", c.retryAfter())
					w.WriteHeader(c.status)
				}
			})
			publishIDs(node, "first")
			receiver.WaitForRequests(1)
			node.WaitForValue("/v1/status", "in_flight", "0")
			publishIDs(node, "second")
			waitForIdle(node)

			expectReceived(t, receiver, "first", "first", "second")
			requests := receiver.Requests()
			if interval := requests[1].At.Sub(requests[0].At); interval < retryDelay-clockTolerance {
				t.Errorf("%s arrived after %v, expected a delay of at least %v", requests[1].ID(), interval, retryDelay)
			}
		})
	}
}

func TestGoneDisablesUntilResumed(t *testing.T) {
	t.Parallel()
	node, receiver, operator := startNode(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	node.Subscribe("_system", operator.URL, object{"event_types": []string{"subscription.disabled"}})
	sub := node.Subscribe("acme", receiver.URL, object{"max_in_flight": 1})
	receiver.SetStatus(http.StatusGone)
	publishIDs(node, "first", "queued")
	expectFields(t, node.WaitForValue(sub.Path, "health.dead", "2"), object{"status": "disabled", "disabled_reason": "endpoint_gone"})
	expectContains(t, string(operator.WaitForRequests(1)[0].Body), `"subscription_id":"`+sub.ID+`"`)

	publishIDs(node, "later")
	deadLetters := node.Get(acme + "/dead-letters?dead_reason=subscription_disabled")
	expectFields(t, deadLetters, object{"items.#": 3})
	node.Post(acme+"/dead-letters/"+deadLetters.Text("items.0.id")+"/redrive", nil).ExpectStatus(http.StatusConflict)
	expectFields(t, node.Post(acme+"/dead-letters/redrive", object{}), object{"count": 0, "skipped": 3})
	expectReceived(t, receiver, "first")

	receiver.SetStatus(http.StatusOK)
	expectFields(t, node.Post(sub.Path+"/resume", nil), object{"status": "active", "disabled_reason": ""})
	expectFields(t, node.Post(acme+"/dead-letters/redrive", object{}), object{"count": 3})
	waitForIdle(node)
	expectReceived(t, receiver, "first", "first", "queued", "later")
	expectFields(t, node.Get(sub.Path), object{"health.state": "healthy", "health.dead": 0})
}

func TestContinuousFailureDisablesSubscription(t *testing.T) {
	t.Parallel()
	const after = 2 * time.Second
	node, receiver := startNode(t, "--disable-after", after.String()), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("200ms", "200ms", 100)})
	receiver.SetStatus(http.StatusNotFound)
	publishIDs(node, makeIDs("e", 3)...)

	response := node.WaitForValue(sub.Path, "health.dead", "3")
	expectFields(t, response, object{"status": "disabled", "disabled_reason": "failing_too_long", "health.pending": 0})
	disabledAt, err := time.Parse(time.RFC3339, response.Text("disabled_at"))
	if failureDuration := disabledAt.Sub(receiver.Requests()[0].At); err != nil || failureDuration < after-clockTolerance {
		t.Errorf("the subscription was disabled after %v of failures (%v)", failureDuration, err)
	}
	expectFields(t, waitForNotice(node, "subscription.disabled"), object{"data.reason": "failing_too_long"})
}

func TestPausedSubscriptionKeepsItsEvents(t *testing.T) {
	t.Parallel()
	nodes, paused, control := startNodes(t, 2), testbed.NewReceiver(t), testbed.NewReceiver(t)
	sub := nodes[0].Subscribe("acme", paused.URL, nil)
	nodes[0].Subscribe("acme", control.URL, nil)
	expectFields(t, nodes[0].Post(sub.Path+"/pause", nil), object{"status": "paused"})
	ids := makeIDs("e", 50)
	publishIDs(nodes[1], ids...)
	nodes[1].WaitForValue("/v1/status", "pending", "50")
	expectReceived(t, control, ids...)
	expectReceived(t, paused)

	nodes[1].Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	waitForIdle(nodes[0])
	expectReceived(t, paused, ids...)
}

func TestNoticesAreThrottledAndNotRecursive(t *testing.T) {
	t.Parallel()
	node, receiver, operator := startNode(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	systemSubscription := node.Subscribe("_system", operator.URL, nil)
	operator.SetStatus(http.StatusGone)
	receiver.SetStatus(http.StatusBadRequest)
	node.Subscribe("acme", receiver.URL, object{"retry": oneAttempt})
	publishIDs(node, "first")
	node.WaitForValue(systemSubscription.Path, "status", "disabled")
	publishIDs(node, makeIDs("more", 10)...)
	waitForIdle(node)

	// Notices are published in order, so after this one any notice about the events above would be in the feed.
	node.Subscribe("globex", operator.URL, nil)
	node.Publish("globex", "order.paid", "{}")
	waitForNotice(node, "subscription.disabled")
	var feed struct {
		Items []struct {
			Type string `json:"type"`
			Data object `json:"data"`
		} `json:"items"`
	}
	node.Get("/v1/tenants/_system/feed").Decode(&feed)
	var got []string
	for _, notice := range feed.Items {
		if notice.Data["tenant"] != "globex" {
			got = append(got, fmt.Sprint(notice.Type, " ", notice.Data["tenant"], " ", notice.Data["count"]))
		}
	}
	if expected := []string{"subscription.dead_letters acme 1"}; !slices.Equal(got, expected) {
		t.Errorf("the notices are %q, expected %q", got, expected)
	}
}

func TestProxyFailureDoesNotAffectEndpointHealth(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", redistest.ReservePort(t))
	node := startNode(t, "--proxy", "http://"+address, "--circuit-after", "10ms", "--disable-after", "50ms")
	endpoint := testbed.NewReceiver(t)
	sub := node.Subscribe("acme", endpoint.URL, object{"retry": newRetryPolicy("20ms", "20ms", 1)})
	healthyFields := object{"status": "active", "health.state": "healthy", "health.pending": 4, "health.dead": 0}
	publishIDs(node, makeIDs("e", 4)...)

	testbed.WaitUntil(t, func() error {
		for _, d := range listDeliveries(node) {
			if d.AttemptCount < 5 || !strings.Contains(d.LastError, "proxy") {
				return fmt.Errorf("expected 5 attempts and a proxy error, got %+v", d)
			}
		}
		return nil
	})
	expectFields(t, node.Get(sub.Path), healthyFields)

	proxy := testbed.NewUnstartedReceiver(t)
	proxy.SetStatus(http.StatusProxyAuthRequired)
	_ = proxy.Listener.Close()
	var err error
	if proxy.Listener, err = net.Listen("tcp", address); err != nil {
		t.Fatal(err)
	}
	proxy.Start()
	proxy.WaitForRequests(20)
	expectFields(t, node.Get(sub.Path), healthyFields)

	proxy.SetStatus(http.StatusOK) // simulates the endpoint's response
	waitForIdle(node)
	expectFields(t, node.Get(acme+"/deliveries?status=delivered"), object{"items.#": 4})
	expectReceived(t, endpoint)
}
