package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestEveryChangeHasAnAuditEntryAfterAKill(t *testing.T) {
	t.Parallel()
	node, receiver := startNode(t), testbed.NewReceiver(t)
	var acknowledgedIDs sync.Map
	var requestCount atomic.Int64
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 1000 {
				id := fmt.Sprint("s", requestCount.Add(1))
				response, err := node.TryRequest(http.MethodPost, acme+"/subscriptions", object{"id": id, "url": receiver.URL})
				if err != nil || response.Status != http.StatusCreated {
					return
				}
				acknowledgedIDs.Store(id, true)
			}
		})
	}
	testbed.WaitUntil(t, func() error {
		if count := requestCount.Load(); count < 40 {
			return fmt.Errorf("%d requests were sent; expected 40", count)
		}
		return nil
	})
	node.Kill()
	node.Redis.Kill()
	writers.Wait()
	node.Redis.Restart()
	node.Restart()

	outcomes := map[any]string{}
	for _, entry := range listAll[map[string]any](node, "/v1/audit?") {
		outcomes[entry["resource_id"]] = entry["outcome"].(string)
	}
	for id := range acknowledgedIDs.Range {
		if outcomes[id] != "succeeded" {
			t.Errorf("the acknowledged subscription %s has the outcome %q; expected succeeded", id, outcomes[id])
		}
	}

	// An export also has the entries of interrupted requests, which the log lists only after a timeout.
	file := filepath.Join(t.TempDir(), "export.jsonl")
	mustRunCommand(t, node, "export", file)
	export, err := os.ReadFile(file)
	for _, subscription := range listAll[map[string]any](node, acme+"/subscriptions?") {
		if !strings.Contains(string(export), fmt.Sprintf(`"subscription:acme/%s"`, subscription["id"])) {
			t.Errorf("the subscription %s exists, but the export has no entry for it; error: %v", subscription["id"], err)
		}
	}
	mustRunCommand(t, node, "import", file)
	expectFields(t, node.Get("/v1/audit?action=store.*"), object{
		"items.0.action": "store.imported", "items.0.actor.type": "command", "items.1.action": "store.exported",
	})
}
