package cli_test

import (
	"testing"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestAudit(t *testing.T) {
	u := newUser(t)
	u.run("subscriptions", "create", testbed.NewReceiver(t).URL, "--id", "shop")
	u.run("portal", "link", "--actor", "jane")

	u.run("audit", "--subscription", "shop").expectOutput("subscription.created", "root key", "127.0.0.1", "url")
	entries := decodeOutput[[]client.AuditEntry](u.run("audit", "--action", "portal_link.*", "--since", "1h", "--json"))
	expectEqual(t, "entries", len(entries), 1)
	expectEqual(t, "actor", entries[0].Details["actor"], "jane")
	u.run("audit", "--all-tenants", "--actor", "nobody").expectOutput("Found no audit entries.")
}
