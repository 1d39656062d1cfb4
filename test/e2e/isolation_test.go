package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestHangingEndpointsDoNotDelayOthers(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--timeout", "60s", "--partitions", "1")
	hanging, healthy := testbed.NewReceiver(t), testbed.NewReceiver(t)
	hanging.BlockResponses()
	for _, tenant := range []string{"acme", "globex"} {
		for range 10 {
			node.Subscribe(tenant, hanging.URL, nil)
		}
		publishEvents(node, tenant, newEvents(makeIDs("backlog", 100)...))
	}
	hanging.WaitForRequests(20)

	node.Subscribe("acme", healthy.URL, nil)
	for _, id := range makeIDs("e", 20) {
		publishIDs(node, id)
		healthy.WaitForIDs(id)
	}
	if timedOut := readMetric(t, node, `recapito_attempts_total{outcome="retry"}`); timedOut > 0 {
		t.Errorf("the healthy endpoint was served only after %d hanging attempts had timed out", timedOut)
	}
}

func TestDeletingSubscriptionOrTenantCancelsDeliveries(t *testing.T) {
	t.Parallel()
	for name, owner := range map[string]string{"subscription": acme + "/subscriptions/shop", "tenant": acme} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, old, successor := startNode(t, "--timeout", "60s"), testbed.NewReceiver(t), testbed.NewReceiver(t)
			settings := object{"id": "shop", "max_in_flight": 1, "retry": newRetryPolicy("200ms", "200ms", 100)}
			node.Subscribe("acme", old.URL, settings)
			deleted := make(chan struct{})
			old.SetHandler(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Webhook-Id") == "in-flight" {
					blockUntil(r, deleted)
				}
				w.WriteHeader(http.StatusInternalServerError)
			})
			publishIDs(node, "retrying", "in-flight", "queued")
			before := getEventIDs(old.WaitForIDs("retrying", "in-flight"))

			node.Do(http.MethodDelete, owner, nil).ExpectStatus(http.StatusNoContent)
			sub := node.Subscribe("acme", successor.URL, settings)
			close(deleted)
			waitForIdle(node)

			expectFields(t, node.Get(sub.Path), object{"health.state": "healthy", "health.pending": 0, "health.dead": 0, "health.last_error": ""})
			remaining := listDeliveries(node)
			if expected := map[string]int{"subscription": 3, "tenant": 0}[name]; len(remaining) != expected {
				t.Errorf("%d deliveries are listed, expected %d", len(remaining), expected)
			}
			for _, d := range remaining {
				if d.Status != "cancelled" {
					t.Errorf("expected status cancelled, got %+v", d)
				}
			}
			publishIDs(node, "new")
			waitForIdle(node)
			expectReceived(t, old, before...)
			expectReceived(t, successor, "new")
		})
	}
}

func TestTenantLifecycleLeaksNoResources(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--retention", "1s", "--idempotency-window", "1s", "--dead-letter-retention", "1s", "--audit-retention", "1s", "--partitions", "1")
	runCycle := func(tenant string) {
		receiver := testbed.NewReceiver(t)
		setStatusFunc(receiver, failPoison)
		for range 4 {
			node.Subscribe(tenant, receiver.URL, object{"retry": newRetryPolicy("10ms", "10ms", 2), "max_in_flight": 2})
		}
		publishEvents(node, tenant, newEvents(append(makeIDs("poison", 10), makeIDs("e", 40)...)...))
		waitForIdle(node)
		node.WaitForValue("/v1/tenants/"+tenant+"/events", "items.#", "0")

		receiver.BlockResponses()
		publishEvents(node, tenant, newEvents(makeIDs("unsent", 20)...))
		node.Do(http.MethodDelete, "/v1/tenants/"+tenant, nil).ExpectStatus(http.StatusNoContent)
		receiver.SetStatus(http.StatusOK)
		receiver.CloseClientConnections()
		waitForIdle(node)
		receiver.Close()
	}
	measureUsage := func() map[string]int {
		keys, bytes := measurePersistentKeys(t, node.Redis)
		return map[string]int{
			"keys": keys, "bytes in Redis": bytes,
			"goroutines": readMetric(t, node, "go_goroutines"), "descriptors": readMetric(t, node, "process_open_fds"),
		}
	}
	baseline := measureUsage()
	for _, tenant := range makeIDs("tenant", 3) {
		runCycle(tenant)
	}

	// The tolerance covers the system and audit tenants, the statistics, a few more Redis connections, and an idle worker for
	// each of the 8 concurrent attempts. A leak of one per subscription would add 12.
	tolerance := map[string]int{"keys": 10, "bytes in Redis": 4096, "goroutines": 11, "descriptors": 10}
	testbed.WaitUntil(t, func() error {
		for name, used := range measureUsage() {
			if used > baseline[name]+tolerance[name] {
				return fmt.Errorf("%s grew from %d to %d", name, baseline[name], used)
			}
		}
		return nil
	})
}

// measurePersistentKeys returns the number and total size of the keys without a TTL.
func measurePersistentKeys(t *testing.T, store *testbed.Redis) (keys, bytes int) {
	for _, client := range store.Clients() {
		for _, key := range client.Keys(t.Context(), "*").Val() {
			if client.TTL(t.Context(), key).Val() == -1 {
				keys, bytes = keys+1, bytes+int(client.MemoryUsage(t.Context(), key).Val())
			}
		}
	}
	return keys, bytes
}

// readMetric returns the value of series, which is a metric name with its labels.
func readMetric(t *testing.T, node *testbed.Node, series string) int {
	t.Helper()
	for line := range strings.Lines(string(node.Get("/metrics").ExpectStatus(http.StatusOK).Body)) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				t.Fatal(err)
			}
			return int(value)
		}
	}
	t.Fatalf("/metrics has no series %s", series)
	return 0
}
