package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func expectCommandOutput(t *testing.T, node *testbed.Node, succeeds bool, expected string, args ...string) {
	t.Helper()
	if output, err := runCommand(t, node, args...); (err == nil) != succeeds || !strings.Contains(output, expected) {
		t.Fatalf("recapito %v: error %v, output:\n%s\nexpected success %t and %q", args, err, output, succeeds, expected)
	}
}

func runProgram(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func stopNode(t *testing.T, node *testbed.Node) {
	t.Helper()
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
}

// publishArchived publishes an event for a paused subscription, and waits until it has left Redis.
func publishArchived(t *testing.T, node *testbed.Node) (id string) {
	t.Helper()
	id = node.Publish("acme", "order.paid", `{"order": 42}`)
	node.WaitForValue(acme, "bytes", "0")
	return id
}

func TestCheckRepairsADataDirectoryFromBackups(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"", "archive", "redis"} { // "" restores an older Redis
		t.Run("lost="+lost, func(t *testing.T) {
			t.Parallel()
			archiveFile := filepath.Join(t.TempDir(), "archive.db")
			node := testbed.StartWith(t, testbed.Options{Private: true, Args: []string{"--archive-after", "0s"}, ArchiveURL: "sqlite://" + archiveFile})
			receiver, backup := testbed.NewReceiver(t), filepath.Join(t.TempDir(), "backup")
			sub := node.Subscribe("acme", receiver.URL, nil)
			node.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
			ids := []string{publishArchived(t, node)}
			if lost == "" {
				expectCommandOutput(t, node, true, "No fault found", "check")
				expectCommandOutput(t, node, false, "stop every node", "check", "--repair")
				stopNode(t, node)
				runProgram(t, "cp", "-a", node.DataDir, backup)
				node.Restart()
			}
			export := filepath.Join(t.TempDir(), "backup.jsonl")
			mustRunCommand(t, node, "export", export)
			ids = append(ids, publishArchived(t, node))
			stopNode(t, node)

			removedPath := filepath.Join(node.DataDir, "redis")
			if lost == "archive" {
				removedPath = archiveFile
			}
			if err := os.RemoveAll(removedPath); err != nil {
				t.Fatal(err)
			}
			repair := []string{"check", "--repair", "--lost", lost}
			if lost == "" {
				repair = repair[:2]
				runProgram(t, "cp", "-a", filepath.Join(backup, "redis"), node.DataDir)
				expectCommandOutput(t, node, false, "different times", "check")
			}
			if logs := node.ExpectStartFailure(); !strings.Contains(logs, "recapito "+strings.Join(repair, " ")) {
				t.Fatalf("serve reports %q; expected it to name %v", logs, repair)
			}
			expectCommandOutput(t, node, true, "Repaired", repair...)
			node.Restart()
			if lost == "redis" {
				mustRunCommand(t, node, "import", export)
				node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
				sub.Path = acme + "/subscriptions/" + listAll[object](node, acme+"/subscriptions?")[0]["id"].(string)
				node.Do(http.MethodPatch, sub.Path, object{"url": receiver.URL}).ExpectStatus(http.StatusOK)
			}
			if lost == "archive" {
				ids = []string{node.Publish("acme", "order.paid", `{"order": 42}`)}
			}
			node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
			receiver.WaitForIDs(ids...)
			node.WaitForValue(acme, "pending", "0")
		})
	}
}
