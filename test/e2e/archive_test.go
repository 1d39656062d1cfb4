package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestDefaultArchiveKeepsHistoryWithinDiskBudget(t *testing.T) {
	t.Parallel()
	const diskBudget = 2 << 20
	args := []string{"--archive-after", "0s", "--disk", strconv.Itoa(diskBudget), "--memory", "16MiB"}
	node, receiver := startNodeWith(t, testbed.Options{Private: true, ArchiveURL: testbed.ArchiveDefault, Args: args}), testbed.NewReceiver(t)
	privateRedis := redis.NewClient(&redis.Options{Network: "unix", Addr: filepath.Join(datadir.Dir(node.DataDir).RedisDir(), "redis.sock")})
	defer privateRedis.Close()
	random := rand.NewChaCha8([32]byte{})
	publishLargeBatch := func(ids []string) *testbed.Response {
		return node.Post(acme+"/events/batch", buildLargeBatch(random, ids))
	}

	// An event that has left Redis survives a restart.
	sub := node.Subscribe("acme", receiver.URL, nil)
	publishIDs(node, "early")
	testbed.WaitUntil(t, func() error { return testbed.CheckAllEvicted(privateRedis) })
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	node.Restart()
	expectFields(t, node.Get(acme+"/events/early"), object{"data": "early", "deliveries.0.status": "delivered"})
	expectFields(t, node.Get("/v1/status"), object{"archive.budget": diskBudget, "archive.error": "", "early_trim": ""})

	// History is trimmed first.
	for n := range 3 * diskBudget / 2 / (largeEventBytes * largeBatchSize) {
		publishLargeBatch(makeIDs(fmt.Sprint("finished-", n), largeBatchSize)).ExpectStatus(http.StatusAccepted)
	}
	node.WaitForValue(acme+"/events/early", "status", "404")
	node.WaitForValue("/v1/status", "early_trim.cause", "disk")

	// Dead letters are never trimmed, so they fill the disk and then Redis.
	receiver.SetStatus(http.StatusGone)
	var deadIDs []string
	testbed.WaitUntil(t, func() error {
		ids := makeIDs(fmt.Sprint("dead-", len(deadIDs)), largeBatchSize)
		response := publishLargeBatch(ids)
		if response.Status == http.StatusAccepted {
			deadIDs = append(deadIDs, ids...)
			return errors.New("publishing is not throttled")
		}
		response.ExpectStatus(http.StatusTooManyRequests)
		if text := node.Get("/v1/status").Text("archive.error"); !strings.Contains(text, "fill the disk budget") {
			return fmt.Errorf("archive.error is %q; expected it to name the disk budget", text)
		}
		return nil
	})
	node.WaitForValue(acme, "dead", strconv.Itoa(len(deadIDs)))

	// Redriving them ends the throttling.
	receiver.SetStatus(http.StatusOK)
	node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	testbed.WaitUntil(t, func() error {
		node.Post(acme+"/dead-letters/redrive", object{})
		if status := node.Get("/v1/status"); status.Int("dead") > 0 || status.Text("pressure") != "none" || status.Text("archive.error") != "" {
			return fmt.Errorf("the status is %s; expected no dead letter, pressure or error", status.Body)
		}
		return nil
	})
	receiver.WaitForIDs(append(deadIDs, node.Publish("acme", "order.paid", "{}"))...)
}
