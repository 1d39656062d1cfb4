package e2e

import (
	"bytes"
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// runCommand runs a command against the node's store, and returns its output.
func runCommand(t *testing.T, node *testbed.Node, args ...string) (string, error) {
	t.Helper()
	cmd := testbed.NewCommand(t, args...)
	cmd.Env = append(cmd.Env, node.StoreEnv()...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func mustRunCommand(t *testing.T, node *testbed.Node, args ...string) {
	t.Helper()
	if output, err := runCommand(t, node, args...); err != nil {
		t.Fatalf("recapito %s: %v\n%s", args[0], err, output)
	}
}

func TestImportWithDifferentPartitionCount(t *testing.T) {
	t.Parallel()
	source, orders, broken := startNode(t, "--partitions", "4"), testbed.NewReceiver(t), testbed.NewReceiver(t)
	broken.SetStatus(http.StatusInternalServerError)
	source.Subscribe("acme", broken.URL, object{"id": "broken", "retry": oneAttempt, "event_types": []string{"order.*"}, "headers": object{"X-Plan": "gold"}})
	publishIDs(source, makeIDs("dead", 5)...)
	waitForIdle(source)
	sub := source.Subscribe("globex", orders.URL, object{"ordered": true})
	source.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	pending := makeInterleavedIDs(5, 20)
	publishEvents(source, "globex", newKeyedEvents(pending...))
	key := source.Post("/v1/api-keys", object{"name": "reader", "role": "read"}).ExpectStatus(http.StatusCreated).Text("key")
	source.Do(http.MethodPut, "/v1/event-types/order.paid", object{"description": "An order was paid."})

	file := filepath.Join(t.TempDir(), "backup.jsonl")
	mustRunCommand(t, source, "export", file)
	target := withSpecValidation(t, testbed.New(t, testbed.Options{}))
	mustRunCommand(t, target, "import", "--partitions", "7", file)
	target.Restart()

	for _, path := range []string{acme + "/subscriptions?", "/v1/tenants/globex/subscriptions?", "/v1/event-types?"} {
		got, expected := listAll[object](target, path), listAll[object](source, path)
		for _, item := range slices.Concat(got, expected) {
			delete(item, "health") // not exported
		}
		if len(got) != 1 || !reflect.DeepEqual(got, expected) {
			t.Errorf("%s is\n%v, expected\n%v", path, got, expected)
		}
	}
	compareByEventID := func(a, b delivery) int { return cmp.Compare(a.EventID, b.EventID) }
	got, expected := slices.SortedFunc(slices.Values(listDeadLetters(target)), compareByEventID), slices.SortedFunc(slices.Values(listDeadLetters(source)), compareByEventID)
	if len(got) != 5 || !reflect.DeepEqual(got, expected) {
		t.Errorf("the dead letters are\n%+v, expected\n%+v", got, expected)
	}
	target.WithKey(key).Get("/v1/tenants").ExpectStatus(http.StatusOK)

	target.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	waitForIdle(target)
	mustRunCommand(t, target, "import", file) // a second import must neither pause the subscription nor resend events
	waitForIdle(target)
	expectFields(t, target.Get(sub.Path), object{"status": "active"})
	expectOrderPerKey(t, getEventIDs(orders.Requests()), pending)
	for _, request := range orders.Requests() {
		if err := signer.Verify(request.Header, request.Body, sub.Secret); err != nil {
			t.Fatal(err)
		}
	}

	broken.SetStatus(http.StatusOK)
	expectFields(t, target.Post(acme+"/dead-letters/redrive", object{}), object{"count": 5})
	if redriven := broken.WaitForRequests(10)[9]; redriven.Header.Get("X-Plan") != "gold" || redriven.Attempt() != 2 {
		t.Errorf("a redrive after the import had the headers %v", redriven.Header)
	}
}

func TestExportOfEmptyStoreKeepsExistingFile(t *testing.T) {
	t.Parallel()
	node, file := startNode(t), filepath.Join(t.TempDir(), "backup.jsonl")
	node.Subscribe("acme", testbed.NewReceiver(t).URL, nil)
	mustRunCommand(t, node, "export", file)
	for range 2 { // the first export must not initialize a store that the second would find
		output, err := runCommand(t, node, "export", "--redis-prefix", "mistyped", file)
		if expectContains(t, output, "holds no Recapito data"); err == nil {
			t.Error("the export succeeded")
		}
	}
	output, _ := runCommand(t, startNode(t), "import", file)
	expectContains(t, output, "Imported 1 subscription")
}

func TestTruncatedImportFailsAndCanBeRetried(t *testing.T) {
	t.Parallel()
	source, receiver := startNode(t), testbed.NewReceiver(t)
	sub := source.Subscribe("acme", receiver.URL, object{"ordered": true})
	source.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	pending := makeInterleavedIDs(2, 20)
	publishEvents(source, "acme", newKeyedEvents(pending...))
	file, truncatedFile := filepath.Join(t.TempDir(), "backup.jsonl"), filepath.Join(t.TempDir(), "cut.jsonl")
	mustRunCommand(t, source, "export", file)
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}

	target := startNode(t)
	lineEnd := bytes.LastIndexByte(content[:len(content)/2], '\n') + 1
	for _, length := range []int{lineEnd, lineEnd + 20} {
		if err := os.WriteFile(truncatedFile, content[:length], 0o600); err != nil {
			t.Fatal(err)
		}
		output, err := runCommand(t, target, "import", truncatedFile)
		if expectContains(t, output, "truncated"); err == nil {
			t.Errorf("importing the first %d bytes of %d succeeded", length, len(content))
		}
	}

	mustRunCommand(t, target, "import", file)
	target.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	waitForIdle(target)
	expectOrderPerKey(t, getEventIDs(receiver.Requests()), pending)
}
