package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestImportRestoresADeletedTenantOnlyOnRequest(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	sub := node.Subscribe("acme", receiver.URL, object{})
	node.Post(sub.Path+"/pause", nil).ExpectStatus(http.StatusOK)
	publishIDs(node, "kept", "erased")
	file := filepath.Join(t.TempDir(), "backup.jsonl")
	mustRunCommand(t, node, "export", file)
	node.Do(http.MethodDelete, acme+"/events/erased", nil).ExpectStatus(http.StatusNoContent)
	node.Do(http.MethodDelete, acme, nil).ExpectStatus(http.StatusNoContent)

	if output, err := runCommand(t, node, "import", file); err != nil || !strings.Contains(output, "skipped: 3. --restore-deleted") {
		t.Fatalf("import returned %v with %q; expected 3 deleted records to be skipped", err, output)
	}
	node.Get(acme).ExpectStatus(http.StatusNotFound)

	mustRunCommand(t, node, "import", "--restore-deleted", file)
	node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	waitForIdle(node)
	if got := getEventIDs(receiver.Requests()); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("the receiver got %q; expected only the event that was not erased", got)
	}
}
