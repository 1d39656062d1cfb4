package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// shortTimeout makes leases expire soon, but is long enough for an attempt on a loaded machine.
const shortTimeout = 8 * time.Second

func TestAcceptedEventsSurviveAKill(t *testing.T) {
	t.Parallel()
	killNode, restartNode := (*testbed.Node).Kill, func(node *testbed.Node) { node.Restart() }
	for name, c := range map[string]struct {
		private       bool
		kill, restart func(*testbed.Node)
	}{
		"the service":                       {kill: killNode, restart: restartNode},
		"the service and its private Redis": {kill: killNode, restart: restartNode, private: true},
		"Redis": {
			kill:    func(node *testbed.Node) { node.Redis.Kill() },
			restart: func(node *testbed.Node) { node.Redis.Restart() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, receiver := startNodeWith(t, testbed.Options{Private: c.private}), testbed.NewReceiver(t)
			node.Subscribe("acme", receiver.URL, object{"timeout": shortTimeout.String(), "retry": oneAttempt})
			load := startLoad(t, node)
			receiver.WaitForRequests(30)
			release := receiver.BlockResponses()
			receiver.WaitForRequests(len(receiver.Requests()) + 5)

			c.kill(node)
			release(http.StatusOK)
			load.waitForMore(0, 4)
			c.restart(node)
			load.waitForMore(30, 0)

			accepted := load.stop()
			receiver.WaitForIDs(accepted...)
			waitForIdle(node)
			stored := listDeliveries(node)
			if len(stored) < len(accepted) {
				t.Errorf("%d events were accepted, but only %d deliveries are listed", len(accepted), len(stored))
			}
			for _, d := range stored {
				if d.Status != "delivered" || d.AttemptCount != 1 {
					t.Errorf("expected status delivered with 1 attempt, got %+v", d)
				}
			}
		})
	}
}

func TestAttemptInterruptedByKillIsNotCounted(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{"timeout": shortTimeout.String(), "retry": oneAttempt})
	receiver.BlockResponses()
	publishIDs(node, "interrupted")
	receiver.WaitForRequests(1)

	node.Kill()
	receiver.SetStatus(http.StatusOK)
	node.Restart()

	requests := receiver.WaitForRequests(2)
	if interval := requests[1].At.Sub(requests[0].At); interval > shortTimeout+10*time.Second {
		t.Errorf("the event was resent after %v, with a timeout of %v", interval, shortTimeout)
	}
	if string(requests[1].Body) != string(requests[0].Body) {
		t.Errorf("the body changed from %s to %s", requests[0].Body, requests[1].Body)
	}
	expectFields(t, node.Get(waitForDelivery(node, "interrupted", "status", "delivered")), object{"attempt_count": 1})
	expectFields(t, node.Get(sub.Path), object{"health.state": "healthy", "health.last_error": ""})
	expectReceived(t, receiver, "interrupted", "interrupted")
}

func TestLeaseExceedsMaxTimeout(t *testing.T) {
	nodes, receiver := startNodes(t, 2), testbed.NewReceiver(t)
	nodes[0].Subscribe("acme", receiver.URL, object{"timeout": "60s"})
	release, responded := receiver.BlockResponses(), make(chan struct{})
	publishIDs(nodes[0], "slow")
	receiver.WaitForRequests(1)
	time.AfterFunc(55*time.Second, func() {
		release(http.StatusOK)
		close(responded)
	})
	t.Parallel() // called late, so that the 55 s delay overlaps the other tests

	<-responded
	waitForDelivery(nodes[1], "slow", "status", "delivered")
	expectReceived(t, receiver, "slow")
}

func TestResultOfExpiredLeaseIsIgnored(t *testing.T) {
	t.Parallel()
	staleNode, receiver := startNode(t), testbed.NewReceiver(t)
	sub := staleNode.Subscribe("acme", receiver.URL, object{"timeout": shortTimeout.String(), "retry": newRetryPolicy("10ms", "10ms", 5)})
	release := receiver.BlockResponses()
	publishIDs(staleNode, "contested")
	receiver.WaitForRequests(1)

	staleNode.Suspend()
	release(http.StatusInternalServerError)
	receiver.SetStatus(http.StatusOK)
	other := withSpecValidation(t, staleNode.StartPeer())
	path := waitForDelivery(other, "contested", "status", "delivered")

	staleNode.Resume()
	staleNode.WaitForLog("attempt failed")
	if err := staleNode.Terminate(); err != nil { // graceful shutdown submits the stale result
		t.Fatal(err)
	}
	expectFields(t, other.Get(path), object{"status": "delivered", "attempt_count": 1, "attempts.#": 1, "attempts.0.status_code": 200})
	expectFields(t, other.Get(sub.Path), object{"health.state": "healthy", "health.pending": 0})
	expectReceived(t, receiver, "contested", "contested")
}

func TestShutdownIsBoundedAndLosesNothing(t *testing.T) {
	t.Parallel()
	for name, redisDown := range map[string]bool{"Redis up": false, "Redis down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, receiver := startNode(t), testbed.NewReceiver(t)
			// The timeout exceeds the shutdown grace period. With Redis down the leases must expire, so it is shorter.
			timeout := map[bool]string{false: "60s", true: "20s"}[redisDown]
			node.Subscribe("acme", receiver.URL, object{"timeout": timeout, "retry": oneAttempt, "max_in_flight": 2})
			receiver.BlockResponses()
			ids := makeIDs("e", 5)
			publishIDs(node, ids...)
			hanging := getEventIDs(receiver.WaitForRequests(2))

			if redisDown {
				node.Redis.Kill()
			}
			signalled := time.Now()
			if err := node.Terminate(); err != nil {
				t.Fatal(err)
			}
			if elapsed := time.Since(signalled); elapsed > 30*time.Second {
				t.Errorf("the shutdown took %v", elapsed)
			}
			expectReceived(t, receiver, hanging...)

			receiver.SetStatus(http.StatusOK)
			if redisDown {
				node.Redis.Restart()
				waitForWritable(t, node.Redis)
			}
			node.Restart()
			waitForIdle(node)
			expectReceived(t, receiver, append(ids, hanging...)...)
			expectFields(t, node.Get("/v1/status"), object{"dead": 0})
		})
	}
}
