package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSearchAndBulkErasure(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusTeapot)
	u.createDeadLetters(receiver, "order.paid", "refund.created")
	u.run("publish", "note", "--id", "searched", "--tag", "=1+1", "--data", `"Jane@example.com"`)
	u.waitForDeadLetters(3)

	u.run("events", "list", "--search", "jane@", "--csv").expectOutput("id,accepted,type,tags,deliveries,tenant\nsearched,", ",note,'=1+1,1,")
	u.run("events", "list", "-A", "--id", "searched").expectOutput(u.name)
	u.run("tenants", "list", "--search", strings.ToUpper(u.name[2:])).expectOutput(u.name)
	failed := u.run("deliveries", "list", "--type", "order.*", "--status-code", "418", "--has-failed-attempts", "--since", "1h").expectOutput("order.paid")
	expectEqual(t, "further rows", strings.Count(failed.getStdout(), "\n"), 0)
	u.run("deliveries", "list", "--has-failed-attempts=false").expectOutput("Found no deliveries")

	u.runWithExitCode(2, "events", "erase", "--type", "note", "--yes").expectOutput("--tag or --search")
	u.runWithExitCode(2, "events", "erase", "--search", "jane@").expectOutput("erase 1 event", "--yes")
	u.run("events", "erase", "--search", "jane@", "--yes").expectOutput("Erased 1 event")
	u.waitForDeadLetters(2)
}
