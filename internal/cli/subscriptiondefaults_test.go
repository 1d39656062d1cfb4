package cli_test

import (
	"fmt"
	"testing"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSubscriptionDefaultsAndRequestFlags(t *testing.T) {
	u, receiver := newUserOnNode(t, testbed.Start(t)), testbed.NewReceiver(t)
	const tenant = "--tenant=auth0|org:7@acme.com"
	u.run("subscription-defaults", "update", "--signature", "github", "-H", "X-Env: live", "--set", "body.canonical=true")
	u.run("subscription-defaults", "update", "--retry-schedule", "5s,5m").expectOutput("github", "X-Env", "5m")
	u.runWithExitCode(1, "subscription-defaults", "update", "--set", "ordered=true").expectOutput("ordered")

	sub := decodeOutput[client.Subscription](u.run("subscriptions", "create", receiver.URL, tenant, "--id", "shop", "--json",
		"--method", "PUT", "--content-type", "text/plain", "--success-statuses", "200,302", "--set", "http_version=1.1", "--set", "body.canonical=false",
		"--settings", `{"oauth2": {"token_url": "`+receiver.URL+`", "client_id": "a", "client_secret": "b"}}`, "--set", "oauth2.params.account.id=42"))
	expectEqual(t, "settings", fmt.Sprint(sub.Signatures, sub.Headers, sub.Body.Canonical, sub.SuccessStatuses, sub.OAuth2.Params),
		"[github] map[X-Env:********] false [200 302] map[account.id:42]")
	u.run("subscriptions", "get", "shop", tenant).expectOutput("PUT,text/plain,HTTP/1.1", "3 attempts, with delays of 5s, 5m")

	u.run("subscription-defaults", "reset")
	u.run("subscription-defaults", "get").expectOutput("timestamped")
}
