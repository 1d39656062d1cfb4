package cli_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestListenForwardsBatchesOfOne(t *testing.T) {
	u, endpoint, localReceiver := newUser(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	u.run("subscriptions", "create", endpoint.URL, "--id", "shop", "--batch", "50", "--set", "batch.max_wait=0s").
		expectOutput("up to 50 events and 1048576 bytes, after at most 0s")
	u.node.Publish(u.name, "order.paid", `{"total": 1.10}`)
	u.run("listen", "--subscription", "shop", "--forward", localReceiver.URL, "--from-start", "--count", "1")

	sent, forwarded := endpoint.WaitForRequests(1)[0], localReceiver.WaitForRequests(1)[0]
	expectEqual(t, "body", string(forwarded.Body), string(sent.Body))
	expectEqual(t, "id", forwarded.ID(), sent.ID())
	updated := decodeOutput[map[string]any](u.run("subscriptions", "update", "shop", "--batch", "0", "--json"))
	expectEqual(t, "batch after --batch 0", updated["batch"], nil)
}
