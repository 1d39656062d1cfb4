package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// smallBudget keeps these tests short. An idle Redis takes about a quarter of it.
const smallBudget = 8 << 20

// startSmallNode starts a node without an archive, whose tenants share a primary on a cluster too.
func startSmallNode(t *testing.T, args ...string) *testbed.Node {
	t.Helper()
	return testbed.StartWith(t, withoutArchive(append([]string{"--memory", strconv.Itoa(smallBudget), "--partitions", "1"}, args...)...))
}

func expectUsedWithinBudget(t *testing.T, node *testbed.Node) {
	t.Helper()
	status := node.Get("/v1/status")
	used, budget := status.Int("memory.0.used"), status.Int("memory.0.budget")
	t.Logf("%d%% of the budget is used", 100*used/budget)
	if used > budget {
		t.Errorf("Redis uses %d bytes; expected at most %d", used, budget)
	}
}

// publishUntilRejected returns the first response that is not 202.
func publishUntilRejected(t *testing.T, maxRequests int, publish func(index int) *testbed.Response) *testbed.Response {
	t.Helper()
	for i := range maxRequests {
		if response := publish(i); response.Status != http.StatusAccepted {
			return response
		}
	}
	t.Fatalf("%d requests were accepted; expected a rejection", maxRequests)
	return nil
}

func expectDetail(t *testing.T, response *testbed.Response, expected string) {
	t.Helper()
	if detail := response.Text("detail"); !strings.Contains(detail, expected) {
		t.Errorf("the detail is %q; expected it to mention %q", detail, expected)
	}
}

// fillRedis adds another application's data, until freeBytes of the budget are left.
func fillRedis(t *testing.T, node *testbed.Node, freeBytes int) {
	t.Helper()
	const chunkBytes = 60_000
	status := node.Get("/v1/status")
	chunkCount := (status.Int("memory.0.budget") - freeBytes - status.Int("memory.0.used")) / (64 << 10)
	for _, client := range node.Redis.Clients() {
		// On a cluster, only the primary of this slot accepts the keys.
		for _, key := range client.Keys(t.Context(), "*:partition-state").Val() {
			for i := range chunkCount {
				client.Set(t.Context(), fmt.Sprint("other:", key, i), strings.Repeat("x", chunkBytes), 0)
			}
		}
	}
}

func TestBrokenEndpointAffectsNoOtherEndpointOrTenant(t *testing.T) {
	t.Parallel()
	node, gone, healthy := startSmallNode(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	gone.SetStatus(http.StatusGone)
	broken := node.Subscribe("acme", gone.URL, object{"event_types": []string{"order.paid"}})
	node.Subscribe("acme", healthy.URL, object{"event_types": []string{"user.created"}})
	publishEvents(node, "small", newEvents(makeIDs("e", 10)...))

	random := rand.NewChaCha8([32]byte{})
	rejection := publishUntilRejected(t, 800, func(i int) *testbed.Response {
		node.Get("/v1/status") // paces the burst, so that a memory check runs before it has crossed every level of this small budget
		return node.Post(acme+"/events/batch", buildLargeBatch(random, makeIDs(fmt.Sprint("large-", i), 1)))
	}).ExpectStatus(http.StatusTooManyRequests)
	expectDetail(t, rejection, "subscription "+broken.ID)
	expectDetail(t, rejection, "dead letters")

	for range 20 {
		healthy.WaitForIDs(node.Publish("acme", "user.created", "{}"))
		node.Publish("small", "order.paid", "{}")
	}
	expectFields(t, waitForNotice(node, "memory.pressure"), object{"data.largest_consumer": "dead_letters"})
	expectFields(t, node.Get("/v1/tenants/small/feed"), object{"items.#": 30})
	expectUsedWithinBudget(t, node)
}

func TestAttemptRecordsStayWithinBudget(t *testing.T) {
	t.Parallel()
	node, receiver := startSmallNode(t, "--memory", "32MiB"), testbed.NewReceiver(t)
	receiver.SetHandler(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("not found ", 100), http.StatusNotFound)
	})
	var subs []testbed.Subscription
	for range 40 {
		subs = append(subs, node.Subscribe("acme", receiver.URL, object{"retry": newRetryPolicy("100ms", "100ms", 3)}))
		node.Post(subs[len(subs)-1].Path+"/pause", nil).ExpectStatus(http.StatusOK)
	}
	node.Publish("small", "order.paid", "{}")
	fillRedis(t, node, 11<<20) // about 4,000 deliveries fit before throttling; their responses would take 13 MiB
	publishUntilRejected(t, 1000, func(i int) *testbed.Response {
		return node.Post(acme+"/events", newEvent(fmt.Sprint("e", i)))
	}).ExpectStatus(http.StatusTooManyRequests)

	// Every attempt is made after publishing has stopped.
	pendingCount := node.Get(acme).Text("pending")
	for _, sub := range subs {
		node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	}
	node.WaitForValue(acme, "dead", pendingCount)
	expectUsedWithinBudget(t, node)
	node.Publish("small", "order.paid", "{}")
}

func TestRejectedPublishesCreateNoTenants(t *testing.T) {
	t.Parallel()
	node := startSmallNode(t)
	node.Publish("acme", "order.paid", "{}")
	fillRedis(t, node, smallBudget/16)
	publishToNewTenant := func(i int) *testbed.Response {
		return node.Post(fmt.Sprint("/v1/tenants/t", i, "/events"), newEvent("e"))
	}
	rejection := publishUntilRejected(t, 5000, publishToNewTenant).ExpectStatus(http.StatusServiceUnavailable)
	expectDetail(t, rejection, "other applications' data")
	expectUsedWithinBudget(t, node)

	fillRedis(t, node, -smallBudget) // so that trimming cannot end the rejections
	node.WaitForValue("/v1/status", "pressure", "refusing")
	waitForNotice(node, "memory.pressure")
	tenantCount := node.Get("/v1/status").Text("tenants")
	for i := range 100 {
		publishToNewTenant(5000 + i).ExpectStatus(http.StatusServiceUnavailable)
	}
	expectFields(t, node.Get("/v1/status"), object{"tenants": tenantCount})
}

func TestImportStaysWithinBudget(t *testing.T) {
	t.Parallel()
	source, target := startNode(t), startSmallNode(t)
	source.Post(source.Subscribe("acme", testbed.NewReceiver(t).URL, nil).Path+"/pause", nil).ExpectStatus(http.StatusOK)
	random := rand.NewChaCha8([32]byte{})
	for i := range 3 * smallBudget / 2 / (largeEventBytes * largeBatchSize) {
		source.Post(acme+"/events/batch", buildLargeBatch(random, makeIDs(fmt.Sprint("large-", i), largeBatchSize))).ExpectStatus(http.StatusAccepted)
	}
	runCommand := func(node *testbed.Node, args ...string) (string, error) {
		cmd := testbed.NewCommand(t, args...)
		cmd.Env = append(cmd.Env, node.StoreEnv()...)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	file := filepath.Join(t.TempDir(), "backup.jsonl")
	if output, err := runCommand(source, "export", file); err != nil {
		t.Fatalf("export: %v: %s", err, output)
	}

	// Without --memory, the import uses the service's budget.
	if output, err := runCommand(target, "import", file); err == nil || !strings.Contains(output, "does not fit in the memory budget") {
		t.Fatalf("the import returned %v; expected an error about the budget in: %s", err, output)
	}
	expectUsedWithinBudget(t, target)
	target.Publish("small", "order.paid", "{}")

	target.Restart("--memory", "64MiB")
	if output, err := runCommand(target, "import", "--memory", "64MiB", file); err != nil {
		t.Fatalf("import with a larger budget: %v: %s", err, output)
	}
	expectFields(t, target.Get(acme), object{"pending": source.Get(acme).Text("pending")})
}

func TestShorterWindowEndsALockoutByIdempotencyRecords(t *testing.T) {
	t.Parallel()
	node := startSmallNode(t)
	node.Publish("small", "order.paid", "{}")
	fillRedis(t, node, 3*smallBudget/8)
	var rejection *testbed.Response
	for requestCount := 0; rejection == nil || !strings.Contains(rejection.Text("detail"), "its idempotency records"); requestCount++ {
		if requestCount > 2000 {
			t.Fatalf("no rejection named the idempotency records; the last is %q", rejection.Text("detail"))
		}
		response := node.Post(acme+"/events/batch", object{"events": newEvents(makeIDs(fmt.Sprint("batch", requestCount), 100)...)})
		if response.Status != http.StatusAccepted {
			rejection = response.ExpectStatus(http.StatusTooManyRequests)
		}
	}
	expectDetail(t, rejection, "--idempotency-window")
	expectUsedWithinBudget(t, node)

	node.Restart("--idempotency-window", "1s")
	testbed.WaitUntil(t, func() error {
		if response := node.Post(acme+"/events", newEvent("batch0-0")); response.Status != http.StatusAccepted {
			return fmt.Errorf("the first id is still rejected or remembered: %s", response.Body)
		}
		return nil
	})
}
