package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestHangingEndpointsDoNotExhaustDescriptors(t *testing.T) {
	t.Parallel()
	const hangingCount = 300
	// With this timeout, no hanging attempt releases its socket during the test.
	node := startNodeWith(t, testbed.Options{DescriptorLimit: 1024, Args: []string{"--timeout", "60s"}})
	hanging, healthy := testbed.NewReceiver(t), testbed.NewReceiver(t)
	release := hanging.BlockResponses()
	defer release(http.StatusOK)
	for range hangingCount {
		node.Subscribe("acme", hanging.URL, nil)
	}
	node.Subscribe("globex", healthy.URL, nil)
	publishIDs(node, makeIDs("e", 5)...)
	hanging.WaitForRequests(hangingCount)

	started := time.Now()
	healthy.WaitForIDs(node.Publish("globex", "order.paid", "{}"))
	testbed.NewClient(t, node.URL, "").Get("/healthz").ExpectStatus(http.StatusOK) // on a new connection
	elapsed := time.Since(started)
	if t.Logf("delivery and /healthz took %v", elapsed); elapsed > 10*time.Second {
		t.Error("expected no delay")
	}
	if count := readMetric(t, node, "process_open_fds"); count > 768 {
		t.Errorf("%d descriptors are open, expected at most 768", count)
	}
}
