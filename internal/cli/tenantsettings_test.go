package cli_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestTenantSettingsAndSubscriptionPut(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	tenant := client.NewID()
	u.run("tenants", "update", tenant, "--display-name", "Acme \u202eInc.", "--metadata", "a.b=1", "--metadata", "c=2", "--publish-rate", "100/s", "--max-subscriptions", "1").
		expectOutput("Created tenant " + tenant)
	u.run("tenants", "update", tenant, "--remove-metadata", "c", "--publish-rate", "none", "--delivery-rate", "5/1d").
		expectOutput(`Acme \u202eInc.`, "a.b=1\n", "Delivery rate   5 per", "0 of at most 1")
	u.runWithExitCode(2, "tenants", "update", tenant, "--publish-rate", "100").expectOutput("count/duration")
	u.runWithExitCode(1, "tenants", "update", tenant, "--publish-rate", "0/1s").expectOutput("limits.publish_rate.count")

	put := []string{"subscriptions", "put", "shop", "--tenant", tenant, "--endpoint", receiver.URL, "--json"}
	created, repeated := decodeOutput[client.Subscription](u.run(put...)), decodeOutput[client.Subscription](u.run(put...))
	expectEqual(t, "the creation has a secret", strings.HasPrefix(created.Secret, "whsec_"), true)
	expectEqual(t, "ETag", repeated.ETag, created.ETag)

	replaced := decodeOutput[client.TenantSummary](u.run("tenants", "put", tenant, "--settings", `{"display_name": "Acme"}`, "--json"))
	expectEqual(t, "limits", replaced.Limits, client.TenantLimits{})
	expectEqual(t, "display name", replaced.DisplayName, "Acme")
}
