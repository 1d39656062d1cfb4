//go:build upgrade

package upgrade

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	format1Commit = "fee285c"
	acme          = "/v1/tenants/acme"
	// The migration takes one step for each 200 idempotency records, so this many leave time to kill it.
	trimmedIDCount = 20_000
)

type object = testbed.Object

func TestFormat1(t *testing.T) {
	binary := buildCommit(t, format1Commit)
	t.Run("a data directory opens whole", func(t *testing.T) { testDataDirectory(t, binary, false) })
	t.Run("a killed migration resumes", func(t *testing.T) { testDataDirectory(t, binary, true) })
	t.Run("a running node cannot write", func(t *testing.T) { testFence(t, binary) })
}

// buildCommit returns the path of the recapito binary of that commit.
func buildCommit(t *testing.T, commit string) string {
	root, dir := testbed.FindModuleRoot(t), t.TempDir()
	if output, err := exec.Command("git", "-C", root, "cat-file", "-e", commit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("the git history lacks commit %s; fetch it with git fetch --unshallow (%v: %s)", commit, err, output)
	}
	for _, args := range [][]string{
		{"git", "-C", root, "archive", "--output", filepath.Join(dir, "source.tar"), commit},
		{"tar", "-xf", "source.tar"},
		{"go", "build", "-trimpath", "-buildvcs=false", "-o", "recapito", "./cmd/recapito"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, output)
		}
	}
	return filepath.Join(dir, "recapito")
}

func newEvent(id string) object {
	return object{"id": id, "type": "order.paid", "data": id, "tags": []string{"tag"}, "ordering_key": "key"}
}

// fixture is what seedStore created.
type fixture struct {
	receiver, failingReceiver *testbed.Receiver
	paused, failing           testbed.Subscription
	apiKey, apiKeyID          string
}

// seedStore creates history, dead letters, an ordered backlog, an API key and an event type.
func seedStore(t *testing.T, node *testbed.Node) fixture {
	f := fixture{receiver: testbed.NewReceiver(t), failingReceiver: testbed.NewReceiver(t)}
	f.failingReceiver.SetStatus(http.StatusNotFound)
	f.failing = node.Subscribe("acme", f.failingReceiver.URL, object{"retry": object{"max_attempts": 1}})
	f.paused = node.Subscribe("acme", f.receiver.URL, object{"ordered": true})
	node.Post(acme+"/events", newEvent("delivered")).ExpectStatus(http.StatusAccepted)
	node.WaitForValue(acme, "pending", "0")
	node.Post(f.paused.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	for _, id := range []string{"first", "second", "third"} {
		node.Post(acme+"/events", newEvent(id)).ExpectStatus(http.StatusAccepted)
	}
	node.WaitForValue(acme, "dead", "4")
	key := node.Post("/v1/api-keys", object{"name": "shop", "role": "subscriber", "tenant": "acme"}).ExpectStatus(http.StatusCreated)
	f.apiKey, f.apiKeyID = key.Text("key"), key.Text("id")
	node.Do(http.MethodPut, "/v1/event-types/order.paid", object{"description": "An order was paid."})
	return f
}

// seedTrimmedIDs leaves idempotency records whose events are gone, and returns the receipt for the key "trimmed".
func seedTrimmedIDs(node *testbed.Node) *testbed.Response {
	const path = "/v1/tenants/trimmed/events"
	receipt := node.Post(path, object{"idempotency_key": "trimmed", "type": "order.paid", "data": 0}).ExpectStatus(http.StatusAccepted)
	for first := 0; first < trimmedIDCount; first += 500 {
		node.Post(path+"/batch", newIDBatch(first)).ExpectStatus(http.StatusAccepted)
	}
	node.WaitForValue(path, "items.#", "0")
	return receipt
}

func readPages(node *testbed.Node, f fixture) map[string]any {
	pages := map[string]any{}
	for _, path := range []string{
		acme + "/subscriptions", f.paused.Path + "/secret", acme + "/events", acme + "/events?tag=tag", acme + "/events/delivered",
		acme + "/deliveries", acme + "/dead-letters", "/v1/dead-letters", "/v1/api-keys", "/v1/event-types/order.paid",
	} {
		var page any
		node.Get(path).ExpectStatus(http.StatusOK).Decode(&page)
		pages[path] = page
	}
	return pages
}

// expectSuperset checks that got has everything in expected. A later release may add fields.
func expectSuperset(t *testing.T, path string, got, expected any) {
	t.Helper()
	gotFields, _ := got.(map[string]any)
	gotItems, _ := got.([]any)
	if fields, ok := expected.(map[string]any); ok {
		for name, value := range fields {
			expectSuperset(t, path+"."+name, gotFields[name], value)
		}
	} else if items, ok := expected.([]any); ok && len(items) == len(gotItems) {
		for i, item := range items {
			expectSuperset(t, fmt.Sprint(path, ".", i), gotItems[i], item)
		}
	} else if !reflect.DeepEqual(got, expected) {
		t.Errorf("%s is %v after the migration; expected %v", path, got, expected)
	}
}

func testDataDirectory(t *testing.T, oldBinary string, killsMigration bool) {
	old := testbed.StartWith(t, testbed.Options{Binary: oldBinary, Private: true})
	old.Restart("--retention", "1s")
	receipt := seedTrimmedIDs(old)
	old.Restart()
	f := seedStore(t, old)
	expectedPages := readPages(old, f)
	if err := old.Terminate(); err != nil {
		t.Fatal(err)
	}

	node := testbed.New(t, testbed.Options{Private: true})
	if err := os.Rename(old.DataDir, node.DataDir); err != nil {
		t.Fatal(err)
	}
	if killsMigration {
		killDuringMigration(t, node)
	}
	node.Restart()
	if count := strings.Count(node.Logs(), "migrated the store"); count != 1 {
		t.Fatalf("the log reports %d finished migrations; expected 1", count)
	}
	expectSuperset(t, "", readPages(node, f), expectedPages)
	node.WithKey(f.apiKey).Get(acme + "/subscriptions").ExpectStatus(http.StatusOK)
	expectTrimmedIDs(t, node, receipt)

	f.failingReceiver.SetStatus(http.StatusOK)
	node.Post(acme+"/dead-letters/redrive", object{}).ExpectStatus(http.StatusOK)
	node.Post(f.paused.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	for i, request := range f.receiver.WaitForRequests(4) {
		if expected := []string{"delivered", "first", "second", "third"}[i]; request.ID() != expected {
			t.Errorf("request %d has the event %s; expected %s", i, request.ID(), expected)
		}
	}
	f.failingReceiver.WaitForRequests(8)
	node.WaitForValue(acme, "pending", "0")
	node.WaitForValue(acme, "dead", "0")
}

func expectTrimmedIDs(t *testing.T, node *testbed.Node, original *testbed.Response) {
	const path = "/v1/tenants/trimmed/events"
	repeat := node.Post(path, object{"idempotency_key": "trimmed", "type": "order.paid", "data": 0}).ExpectStatus(http.StatusOK)
	for _, field := range []string{"id", "timestamp", "deliveries"} {
		if repeat.Text(field) != original.Text(field) {
			t.Errorf("a repeat has the %s %s; expected %s", field, repeat.Text(field), original.Text(field))
		}
	}
	node.Post(path, object{"id": "id-0", "type": "order.paid", "data": 1}).ExpectStatus(http.StatusConflict)
	for first := 0; first < trimmedIDCount; first += 500 {
		node.Post(path+"/batch", newIDBatch(first))
	}
	if count := node.Get(path).Int("items.#"); count != 0 {
		t.Errorf("repeated ids created %d or more events; expected none", count)
	}
}

func newIDBatch(first int) object {
	events := make([]object, 500)
	for i := range events {
		events[i] = object{"id": fmt.Sprint("id-", first+i), "type": "order.paid", "data": 0}
	}
	return object{"events": events}
}

// killDuringMigration sends SIGKILL after some idempotency records are converted, and before the last.
func killDuringMigration(t *testing.T, node *testbed.Node) {
	node.Launch()
	var client *redis.Client
	testbed.WaitUntil(t, func() error {
		private, err := localredis.Attach(datadir.Dir(node.DataDir).RedisDir())
		if err != nil {
			return err
		}
		options, err := redis.ParseURL(private.URL)
		client = redis.NewClient(options)
		return err
	})
	defer client.Close()
	for node.IsRunning() && len(client.Keys(t.Context(), "*:idempotency-records:*").Val()) == 0 {
		continue // without a delay, since the migration takes under a second
	}
	node.Kill()
	if strings.Contains(node.Logs(), "migrated the store") {
		t.Fatal("the migration finished before the node was killed; raise trimmedIDCount")
	}
}

// dumpPersistentKeys omits the keys that expire, which are cached replies and statistics.
func dumpPersistentKeys(t *testing.T, store *testbed.Redis) map[string]string {
	values := map[string]string{}
	for _, client := range store.Clients() {
		for _, key := range client.Keys(t.Context(), "*").Val() {
			if client.TTL(t.Context(), key).Val() == -1 {
				values[key] = client.Dump(t.Context(), key).Val()
			}
		}
	}
	return values
}

func testFence(t *testing.T, oldBinary string) {
	old := testbed.StartWith(t, testbed.Options{Binary: oldBinary})
	f := seedStore(t, old)
	deadLetter := acme + "/dead-letters/" + old.Get(acme+"/dead-letters").Text("items.0.id")
	node := testbed.StartWith(t, testbed.Options{Redis: old.Redis})
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}

	expected := dumpPersistentKeys(t, old.Redis)
	for _, request := range []struct {
		method, path string
		body         any
	}{
		{http.MethodPost, acme + "/events", newEvent("late")},
		{http.MethodPost, "/v1/tenants/new/events", newEvent("late")},
		{http.MethodPost, "/v1/tenants/new/subscriptions", object{"url": f.receiver.URL}},
		{http.MethodPatch, f.paused.Path, object{"description": "late"}},
		{http.MethodPost, f.paused.Path + "/resume", nil},
		{http.MethodDelete, f.paused.Path, nil},
		{http.MethodPost, deadLetter + "/redrive", nil},
		{http.MethodPost, acme + "/dead-letters/purge", object{}},
		{http.MethodDelete, acme + "/events/first", nil},
		{http.MethodDelete, acme, nil},
		{http.MethodPost, "/v1/api-keys", object{"name": "late", "role": "admin"}},
		{http.MethodDelete, "/v1/api-keys/" + f.apiKeyID, nil},
		{http.MethodPut, "/v1/event-types/late", object{}},
		{http.MethodDelete, "/v1/event-types/order.paid", nil},
	} {
		old.Do(request.method, request.path, request.body).ExpectStatus(http.StatusInternalServerError)
	}
	old.WaitForLog("WRONGTYPE") // from its worker or its sweeper
	if got := dumpPersistentKeys(t, old.Redis); !maps.Equal(got, expected) {
		maps.DeleteFunc(got, func(key, value string) bool { return expected[key] == value })
		t.Errorf("the old node deleted a key, or changed these: %q", got)
	}
	if output := old.ExpectStartFailure(); !strings.Contains(output, "newer Recapito") {
		t.Errorf("the old binary failed to start with %s; expected an error about the format", output)
	}
}
