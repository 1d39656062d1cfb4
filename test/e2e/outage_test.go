package e2e

import (
	"errors"
	"flag"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

var outageDuration = flag.Duration("e2e.outage", 45*time.Second, "how long Redis stays down in the long outage")

// waitForWritable waits until every server accepts writes. Cluster members reject them briefly after startup.
func waitForWritable(t *testing.T, store *testbed.Redis) {
	t.Helper()
	for _, client := range store.Clients() {
		testbed.WaitUntil(t, func() error {
			if store.Mode == "cluster" && !strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") {
				return errors.New("the cluster is down")
			}
			return client.Ping(t.Context()).Err()
		})
	}
}

func TestNodeRecoversFromLongRedisOutage(t *testing.T) {
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, object{"timeout": "60s", "max_in_flight": 1})
	release := receiver.BlockResponses()
	publishIDs(node, "in-flight", "queued")
	receiver.WaitForRequests(1)

	linesBefore := strings.Count(node.Logs(), "\n")
	node.Redis.Kill()
	release(http.StatusOK)
	startedAt := time.Now()
	t.Parallel() // called late, so that the outage overlaps the other tests

	for first := true; first || time.Since(startedAt) < *outageDuration; first = false {
		rejection := node.Post(acme+"/events", newEvent("rejected")).ExpectStatus(http.StatusServiceUnavailable)
		if rejection.Header.Get("Retry-After") == "" {
			t.Fatal("the 503 has no Retry-After")
		}
		node.Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)
		node.Get("/healthz").ExpectStatus(http.StatusOK)
	}
	if lines := strings.Count(node.Logs(), "\n") - linesBefore; lines > 4+int(time.Since(startedAt)/(15*time.Second)) {
		t.Errorf("the node logged %d lines during the outage", lines)
	}

	node.Redis.Restart()
	waitForWritable(t, node.Redis)
	recoveredAt := time.Now()
	if elapsed := receiver.WaitForRequests(2)[1].At.Sub(recoveredAt); elapsed > 5*time.Second {
		t.Errorf("delivery resumed %v after Redis became writable", elapsed)
	}
	waitForReady(t, node)
	publishIDs(node, "after")
	waitForIdle(node)
	receiver.WaitForIDs("in-flight", "queued", "after")
	node.Get(acme + "/events/rejected").ExpectStatus(http.StatusNotFound)
}

func waitForReady(t *testing.T, node *testbed.Node) {
	t.Helper()
	testbed.WaitUntil(t, func() error {
		if response := node.Get("/readyz"); response.Status != http.StatusOK {
			return errors.New(string(response.Body))
		}
		return nil
	})
}

func TestEmptyRedisIsReinitializedAfterRestart(t *testing.T) {
	t.Parallel()
	node, before, after := startNode(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	node.Subscribe("acme", before.URL, object{"id": "shop"})
	publishIDs(node, "old")
	waitForIdle(node)

	node.Redis.RestartEmpty()
	waitForReady(t, node)

	expectFields(t, node.Post(acme+"/events", newEvent("unmatched")).ExpectStatus(http.StatusAccepted), object{"deliveries": 0})
	node.Subscribe("acme", after.URL, object{"id": "shop"})
	publishIDs(node, "new")
	waitForIdle(node)
	expectReceived(t, before, "old")
	expectReceived(t, after, "new")

	// The running node stores its key fingerprint again, so a node with a different key still fails to start.
	const otherKey = "YW5vdGhlci1lbmNyeXB0aW9uLWtleS0wMTIzNDU2Nzg="
	testbed.WaitUntil(t, func() error {
		for _, client := range node.Redis.Clients() {
			if len(client.Keys(t.Context(), "*:format").Val()) > 0 {
				return nil
			}
		}
		return errors.New("the format is not recorded")
	})
	expectContains(t, testbed.New(t, testbed.Options{Redis: node.Redis}).ExpectStartFailure("--encryption-key", otherKey), "another key")
}

func TestScriptFlushCausesNoErrors(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	load := startLoad(t, node)
	for range 10 {
		load.waitForMore(8, 0)
		for _, client := range node.Redis.Clients() {
			if err := client.ScriptFlush(t.Context()).Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
	load.waitForMore(8, 0)

	accepted := load.stop()
	if failed := load.getCounts().FailedPublishes; failed > 0 {
		t.Errorf("%d publish requests failed", failed)
	}
	waitForIdle(node)
	expectReceived(t, receiver, accepted...)
}

func expectContains(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, expected := range substrings {
		if !strings.Contains(text, expected) {
			t.Errorf("expected %q in:\n%s", expected, text)
		}
	}
}
