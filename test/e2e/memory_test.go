package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	memoryBudget    = 24 << 20
	largeEventBytes = 16 << 10
	largeBatchSize  = 16
)

// withoutArchive returns the options of a node that must trim or throttle, because it cannot evict.
func withoutArchive(args ...string) testbed.Options {
	return testbed.Options{ArchiveURL: testbed.ArchiveOff, Args: args}
}

// buildLargeBatch returns a batch request body with incompressible events.
func buildLargeBatch(random *rand.ChaCha8, ids []string) string {
	randomBytes, items := make([]byte, largeEventBytes/4*3), make([]string, len(ids))
	for i, id := range ids {
		_, _ = random.Read(randomBytes)
		items[i] = `{"id":"` + id + `","type":"order.paid","data":"` + base64.StdEncoding.EncodeToString(randomBytes) + `"}`
	}
	return `{"events":[` + strings.Join(items, ",") + `]}`
}

func expectWithinBudget(t *testing.T, store *testbed.Redis) {
	t.Helper()
	for _, client := range store.Clients() {
		peak, err := strconv.Atoi(client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory_peak"))
		if err != nil || peak > memoryBudget {
			t.Errorf("used_memory_peak is %d, expected at most %d (%v)", peak, memoryBudget, err)
		}
	}
}

func TestHistoryIsTrimmedToMemoryBudget(t *testing.T) {
	t.Parallel()
	node, receiver := startNodeWith(t, withoutArchive("--memory", strconv.Itoa(memoryBudget))), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, object{"retry": oneAttempt, "timeout": "60s"})
	setStatusFunc(receiver, failPoison)
	publishIDs(node, "poison", "early")
	publishEvents(node, "small", newEvents(makeIDs("e", 10)...))
	cursor := node.Get(acme + "/feed?limit=1").Text("next_cursor")

	random := rand.NewChaCha8([32]byte{})
	for n := range 3 * memoryBudget / (largeEventBytes * largeBatchSize) {
		node.Post(acme+"/events/batch", buildLargeBatch(random, makeIDs(fmt.Sprint("large-", n), largeBatchSize))).ExpectStatus(http.StatusAccepted)
		receiver.WaitForRequests((n - 4) * largeBatchSize) // bounds the backlog, as a healthy endpoint does
	}
	waitForIdle(node)
	expectWithinBudget(t, node.Redis)

	node.Get(acme + "/events/early").ExpectStatus(http.StatusNotFound)
	node.Get(acme + "/feed?after=" + cursor).ExpectStatus(http.StatusGone)
	if node.Get("/v1/status").Text("history_since") == "" {
		t.Error("the status has no history_since")
	}
	expectFields(t, node.Get("/v1/status"), object{"early_trim.cause": "memory"})
	notice := node.WaitForValue("/v1/tenants/_system/events?type=history.trimmed_early", "items.0.type", "history.trimmed_early")
	expectFields(t, node.Get("/v1/tenants/_system/events/"+notice.Text("items.0.id")), object{"data.cause": "memory"})
	node.WaitForLog("history is trimmed before --retention")
	if metrics := string(node.Get("/metrics").Body); !strings.Contains(metrics, `recapito_history_trimmed_early_timestamp_seconds{cause="memory"} 1`) {
		t.Error("the metrics have no time for the early trim")
	}
	expectFields(t, node.Get(waitForDelivery(node, "poison", "status", "dead")), object{"event.data": "poison"})
	expectFields(t, node.Get("/v1/tenants/small/feed"), object{"items.#": 10})
	node.Post(acme+"/events", newEvent("early")).ExpectStatus(http.StatusOK)
	node.Post(acme+"/events", object{"id": "early", "type": "order.paid", "data": "other"}).ExpectStatus(http.StatusConflict)
}

func TestBacklogThrottlesOnlyItsTenant(t *testing.T) {
	t.Parallel()
	// With one partition the two tenants share a primary on a cluster too.
	node := startNodeWith(t, withoutArchive("--memory", strconv.Itoa(memoryBudget), "--partitions", "1"))
	receiver, small := testbed.NewReceiver(t), testbed.NewReceiver(t)
	node.Subscribe("small", small.URL, nil)
	sub := node.Subscribe("acme", receiver.URL, nil)
	node.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)

	var accepted []string
	random := rand.NewChaCha8([32]byte{})
	for n := 0; ; n++ {
		ids := makeIDs(fmt.Sprint("large-", n), largeBatchSize)
		response := node.Post(acme+"/events/batch", buildLargeBatch(random, ids))
		if response.Status != http.StatusAccepted {
			if response.ExpectStatus(http.StatusTooManyRequests).Header.Get("Retry-After") == "" {
				t.Error("the 429 has no Retry-After")
			}
			break
		}
		if accepted = append(accepted, ids...); len(accepted)*largeEventBytes > memoryBudget {
			t.Fatalf("a backlog of %d events was accepted, which is over the budget", len(accepted))
		}
	}
	// Throttling starts near 70%, of which the allocator's rounding takes a fifth, and Redis' scripts and buffers 4 MB.
	if len(accepted)*largeEventBytes < memoryBudget*2/5 {
		t.Errorf("the tenant was throttled with only %d events pending", len(accepted))
	}
	small.WaitForIDs(node.Publish("small", "order.paid", "{}"))
	waitForNotice(node, "memory.pressure")
	expectWithinBudget(t, node.Redis)

	node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	receiver.WaitForIDs(accepted...)
	node.WaitForValue("/v1/status", "pressure", "none")
	receiver.WaitForIDs(node.Publish("acme", "order.paid", "{}"))
}
