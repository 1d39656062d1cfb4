package cli_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestDurationsAcceptDays(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Args: []string{"--retention", "90d"}, Env: []string{"RECAPITO_RETRY_CAP=1d"}})
	u := newUserOnNode(t, node)
	create := []string{"subscriptions", "create", testbed.NewReceiver(t).URL, "--tenant", "acme", "--json"}
	u.run(create...).expectOutput(`"24h`)
	u.run(append(create, "--set", "retry.cap=2d")...).expectOutput(`"48h`)
	u.run("subscription-defaults", "update", "--set", "retry.cap=3d", "--json").expectOutput(`"72h`)
}
