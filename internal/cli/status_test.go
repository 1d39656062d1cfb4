package cli_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestStatusReportsUnreachableShard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0, "--cluster-require-full-coverage", "no")
	node := testbed.StartWith(t, testbed.Options{Redis: &testbed.Redis{URL: cluster.URL, Mode: cluster.Mode}})
	const tenants = 30
	for i := range tenants {
		node.Publish("customer"+strconv.Itoa(i), "order.paid", "{}")
	}
	u := newUserOnNode(t, node)
	expectEqual(t, `complete status contains "at least"`, strings.Contains(u.run("status").String(), "at least"), false)
	node.Get("/v1/status?partial=yes").ExpectStatus(422)

	suspended, reachableTenants := cluster.Servers[0], tenants
	for _, key := range suspended.Client().Keys(t.Context(), "*:tenant-uids").Val() {
		reachableTenants -= int(suspended.Client().HLen(t.Context(), key).Val())
	}
	suspended.Suspend()
	textStatus := u.start(nil, "status")
	apiErr := node.Get("/v1/status").ExpectStatus(503)
	expectEqual(t, "error detail contains the shard address", strings.Contains(apiErr.Text("detail"), suspended.Addr), true)
	textStatus.expectExit(3).expectOutput(suspended.Addr, "at least "+strconv.Itoa(reachableTenants)+"\n", "1 shard could not be read")

	suspended.Kill() // a refused connection is detected sooner than a timeout
	expectEqual(t, "stdout with --json", u.runWithExitCode(3, "status", "--json").expectOutput(suspended.Addr).getStdout(), "")

	suspended.Restart()
	node.WaitForValue("/v1/status?partial=true", "tenants", strconv.Itoa(tenants))
	expectEqual(t, "missing shards after the restart", len(decodeOutput[client.Status](u.run("status", "--json")).MissingShards), 0)
}
