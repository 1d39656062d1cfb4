package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestFirstDeliveryNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.StartWith(t, testbed.Options{Private: true}), testbed.NewReceiver(t)
	u := newUserOnNode(t, node)
	u.env = []string{"RECAPITO_DATA_DIR=" + node.DataDir}

	secret := u.run("subscriptions", "create", receiver.URL).waitForOutput(`whsec_\S+`)
	u.run("publish", "order.paid", "--data", `{"order": 42}`).expectOutput("in tenant default, for 1 subscription.")
	request := receiver.WaitForRequests(1)[0]
	expectEqual(t, "signature", signer.Verify(request.Header, request.Body, secret), nil)
	u.run("status").expectOutput(node.URL, "accepted events are on disk")
	u.runWithExitCode(5, "events", "get", "nothing").expectOutput("--tenant")

	other := testbed.NewReceiver(t)
	other.SetStatus(http.StatusNotFound)
	u.runWithExitCode(5, "status", "--url", other.URL).expectOutput("not from Recapito's API")
	expectEqual(t, "the key sent to another server", other.WaitForRequests(1)[0].Header.Get("Authorization"), "")

	expectEqual(t, "shutdown", node.Terminate(), nil)
	u.runWithExitCode(3, "status").expectOutput("no response from "+node.URL, "recapito serve")
}

func TestSubscriptions(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	sub := decodeOutput[client.Subscription](u.run("subscriptions", "create", receiver.URL, "--id", "shop", "--json",
		"--events", "order.*, user.created", "--signature", "github", "-H", "X-Team: pay: ments", "--ordered",
		"--settings", "@"+u.writeTempFile("\ufeff{\"timeout\": \"30s\",\r\n\"retry\": {\"cap\": \"1m\"}}"), "--set", "retry.max_attempts=3", "--set", "metadata.crm.id=42"))
	expectEqual(t, "settings", fmt.Sprint(sub.EventTypes, sub.Signatures, sub.Ordered, sub.Timeout, sub.Retry.Cap, sub.Retry.MaxAttempts, sub.Metadata),
		"[order.* user.created] [github] true 30s 1m0s 3 map[crm.id:42]")
	expectEqual(t, "secret", u.run("subscriptions", "secret", "shop").getStdout(), sub.Secret)

	u.run("subscriptions", "test", "shop").expectOutput("delivered", "200 OK")
	expectEqual(t, "header", receiver.WaitForRequests(1)[0].Header.Get("X-Team"), "pay: ments")
	receiver.SetStatus(http.StatusTeapot)
	u.runWithExitCode(1, "subscriptions", "test", "shop").expectOutput("failed", "418")

	sub = decodeOutput[client.Subscription](u.run("subscriptions", "update", "shop", "--json", "--signature", "none", "--set", "timeout=null", "--endpoint", receiver.URL+"/v2"))
	expectEqual(t, "update", fmt.Sprint(sub.Signatures, sub.Timeout, sub.Retry.MaxAttempts, " ", sub.URL), "[] 15s 3 "+receiver.URL+"/v2")
	u.runWithExitCode(1, "subscriptions", "create", receiver.URL, "--set", "event_type=a").expectOutput("did you mean event_types?")
	u.runWithExitCode(1, "subscriptions", "create", receiver.URL, "--set", "max_in_flight=0").expectOutput("max_in_flight must")
	for _, zero := range []string{"timeout=0s", "retry.base=0s", "retry.cap=0s", "retry.max_attempts=0"} {
		u.runWithExitCode(1, "subscriptions", "create", receiver.URL, "--set", zero).expectOutput(strings.Split(zero, "=")[0] + " must be more than zero")
	}
	u.runWithExitCode(1, "listen", "--set", "timeout=0s").expectOutput("timeout must be more than zero")

	rotated := u.run("subscriptions", "rotate-secret", "shop", "--overlap", "2d").getStdout()
	secret := must(u.tenant.Secret(t.Context(), "shop"))
	expectEqual(t, "rotation", fmt.Sprint(secret.Secret, time.Until(secret.OverlapEndsAt).Round(time.Hour)), fmt.Sprint(rotated, 48*time.Hour))
	u.run("subscriptions", "end-overlap", "shop")
	expectEqual(t, "overlap ended", must(u.tenant.Secret(t.Context(), "shop")).OverlapEndsAt.IsZero(), true)

	u.run("subscriptions", "pause", "shop")
	u.node.Publish(u.name, "order.paid", "1")
	expectEqual(t, "row", u.run("subscriptions", "list").getStdout(), "shop\tpaused\thealthy\t1\t0\torder.*,user.created\t"+sub.URL)
	u.runWithExitCode(2, "subscriptions", "delete", "shop").expectOutput("1 pending delivery", "--yes")
	u.run("subscriptions", "delete", "shop", "--yes")
	expectEqual(t, "empty list", u.run("subscriptions", "list", "--json").getStdout(), "[]")
}

// createDeadLetters creates a subscription whose id is the tenant's name, and one dead letter for each of types.
func (u user) createDeadLetters(receiver *testbed.Receiver, types ...string) {
	u.node.Subscribe(u.name, receiver.URL, testbed.Object{"id": u.name, "retry": testbed.Object{"max_attempts": 1}})
	for _, eventType := range types {
		u.node.Publish(u.name, eventType, `{"order":42}`)
	}
	u.waitForDeadLetters(len(types))
}

func (u user) waitForDeadLetters(count int) {
	u.Helper()
	u.node.WaitForValue("/v1/tenants/"+u.name, "pending", "0")
	u.node.WaitForValue("/v1/tenants/"+u.name, "dead", fmt.Sprint(count))
}

func TestRecovery(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusTeapot)
	u.createDeadLetters(receiver, "a", "a", "b", "c")
	receiver.SetStatus(http.StatusOK)

	u.run("status").expectOutput(u.name, "418")
	u.run("tenants", "list", "--with-dead-letters").expectOutput(u.name)
	u.run("dead-letters", "list", "--limit", "2").expectOutput("the first 2")
	deadLetters := decodeOutput[[]client.Delivery](u.run("dead-letters", "list", "--type", "c", "--since", "1h", "--json"))
	u.run("dead-letters", "get", deadLetters[0].ID).expectOutput("attempts_exhausted", "418", `"order": 42`)
	u.run("dead-letters", "purge", deadLetters[0].ID)

	u.runWithExitCode(2, "dead-letters", "purge").expectOutput("purge 3 dead letters", "--yes")
	u.runWithExitCode(2, "dead-letters", "purge", "--subscription", "", "--yes").expectOutput("must not be empty")
	u.run("dead-letters", "purge", "--dry-run", "--yes").expectOutput("Would purge 3 dead letters")
	u.waitForDeadLetters(3)
	expectEqual(t, "redriven", decodeOutput[client.Tally](u.run("dead-letters", "redrive", "-A", "--subscription", u.name, "--type", "a", "--yes", "--json")).Count, 2)
	u.waitForDeadLetters(1)

	delivered := decodeOutput[[]client.Delivery](u.run("deliveries", "list", "--status", "delivered", "--json"))
	u.run("deliveries", "resend", delivered[0].ID, delivered[1].ID)
	receiver.WaitForRequests(4 + 2 + 2)
	u.run("subscriptions", "replay", u.name, "--since", "1h", "--yes").expectOutput("Replayed 2 events")
	receiver.WaitForRequests(4 + 2 + 2 + 2)
	u.run("tenants", "stats", u.name, "--by", "minute").waitForOutput(`Z\t\d+\t`)

	u.run("events", "erase", deadLetters[0].EventID, "--yes")
	u.runWithExitCode(1, "events", "data", deadLetters[0].EventID).expectOutput("erased")
	u.runWithExitCode(2, "tenants", "delete", u.name).expectOutput("1 subscription")
	u.run("tenants", "delete", u.name, "--yes")
	u.runWithExitCode(5, "subscriptions", "get", u.name)
}

func TestBulkPurgePromptsAndExcludesNewDeadLetters(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusTeapot)
	u.createDeadLetters(receiver, "a", "a")

	for keys, code := range map[string]int{"\n": 1, "\x03": 130} {
		p, terminalInput := u.startOnTerminal("dead-letters", "purge")
		p.waitForOutput(`Purge 2 dead letters in tenant \w+\? \[y/N\]`)
		must(io.WriteString(terminalInput, keys))
		p.expectExit(code)
	}

	p, terminalInput := u.startOnTerminal("dead-letters", "purge")
	p.waitForOutput(`\[y/N\]`)
	u.node.Publish(u.name, "late", "1")
	u.waitForDeadLetters(3)
	must(io.WriteString(terminalInput, "y\n"))
	p.expectExit(0).expectOutput("Purged 2 dead letters", "% |")
	u.waitForDeadLetters(1)
}

func TestKeysCatalogAndPortal(t *testing.T) {
	u := newUser(t)
	key := decodeOutput[client.APIKey](u.run("keys", "create", "checkout", "--role", "publish", "--expires", "90d", "--json"))
	expectEqual(t, "key", fmt.Sprint(key.Tenant, time.Until(key.ExpiresAt).Round(time.Hour)), fmt.Sprint(u.name, 90*24*time.Hour))
	u.runWithExitCode(2, "keys", "create", "x", "--role", "admin", "--tenant", "").expectOutput("--tenant must be")
	u.run("keys", "list").expectOutput(key.ID)
	u.run("publish", "a", "-d", "1", "--api-key", "", "--api-key-file", u.writeTempFile(key.Key+"\r\n")).expectOutput("no subscription matches it")
	u.runWithExitCode(4, "events", "list", "--api-key", key.Key)
	u.run("keys", "revoke", key.ID)
	u.runWithExitCode(4, "publish", "a", "-d", "1", "--api-key", key.Key).expectOutput("--api-key")

	u.run("event-types", "set", u.name, "--schema", `{"required": ["order"]}`)
	u.run("event-types", "set", u.name, "--description", "Paid.").expectOutput("Paid.", `"required"`)
	u.runWithExitCode(1, "publish", u.name, "--data", "{}").expectOutput("order")
	u.run("event-types", "delete", u.name)
	u.runWithExitCode(5, "event-types", "get", u.name)

	expectEqual(t, "link", strings.HasPrefix(u.run("portal", "link").getStdout(), u.node.URL+"/portal"), true)
	u.run("portal", "revoke").expectOutput("Revoked")
}

func TestOutputEscapesControlCharacters(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	const controlSequences = "\x1b]0;title\a\x1b[2J\u009b2J\u202e\r\x7fEND"
	const data = `{"text":"\u001b[2J` + "\u009b2J\u202e\x7f" + `END"}`
	receiver.SetHandler(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, controlSequences, http.StatusTeapot) })
	u.createDeadLetters(receiver)
	u.node.Do(http.MethodPatch, "/v1/tenants/"+u.name+"/subscriptions/"+u.name, testbed.Object{"description": controlSequences}).ExpectStatus(http.StatusOK)
	event := u.node.Publish(u.name, "a", data)
	u.waitForDeadLetters(1)
	deadLetterID := must(u.tenant.Event(t.Context(), event)).Deliveries[0].ID

	formattingPattern := regexp.MustCompile("\x1b\\[[0-9;]*m|\r\n")
	for _, args := range [][]string{
		{"subscriptions", "get", u.name}, {"subscriptions", "list", "--json"}, {"events", "data", event}, {"dead-letters", "get", deadLetterID},
		{"dead-letters", "get", deadLetterID, "--json"}, {"listen", "--from-start", "--count", "1"},
	} {
		p, _ := u.startOnTerminal(args...)
		screen := formattingPattern.ReplaceAllString(p.expectExit(0).expectOutput("END").String(), "")
		if strings.ContainsAny(screen, "\x1b\a\u009b\u202e\r\x7f") {
			t.Errorf("%q printed unescaped control characters: %q", args, screen)
		}
	}
	expectEqual(t, "description in JSON output", decodeOutput[client.Subscription](u.run("subscriptions", "get", u.name, "--json")).Description, controlSequences)
	expectEqual(t, "data written to a pipe", u.run("events", "data", event).stdout.String(), data)

	p, _ := u.startOnTerminal("deliveries", "list")
	lines := strings.Split(regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(p.expectExit(0).String(), ""), "\r\n")
	if column := strings.Index(lines[0], "STATUS"); column < 0 || !strings.HasPrefix(lines[1][column:], "dead") {
		t.Errorf("the table is not aligned:\n%s", p)
	}
}

func TestUsageErrorsIncludeHint(t *testing.T) {
	u := newUser(t)
	for line, expected := range map[string]string{
		"pubish":                        "did you mean publish?",
		"subscriptions lits --limit 3":  "did you mean list?",
		"subscriptions get":             "SUBSCRIPTION is missing",
		"--bogus":                       "unknown flag",
		"status now":                    `unexpected argument "now"`,
		"publish a":                     "--data is missing",
		"publish --file x --tag y":      "set it in each event",
		"events list --since 01/02/27":  "a date such as 2027-01-02",
		"deliveries list --status gone": "pending, delivered, dead or cancelled",
		"status --url localhost:8470":   "must have the form https://",
	} {
		u.runWithExitCode(2, strings.Fields(line)...).expectOutput(expected, "--help")
	}
}

func TestCompletion(t *testing.T) {
	u := newUser(t)
	u.node.Subscribe(u.name, testbed.NewReceiver(t).URL, testbed.Object{"id": "shop"})
	for line, expected := range map[string]string{
		"subscriptions pause sh":            "shop\t",
		"deliveries list --subscription sh": "shop\t",
		"events list --tenant " + u.name:    u.name,
		"keys create x --role sub":          "subscriber",
	} {
		u.run(slices.Insert(strings.Fields(line), 0, "__complete")...).waitForOutput("(?m)^" + expected)
	}
}

func TestStatusWarnsWhenWaitReplicasIsTooLow(t *testing.T) {
	t.Parallel()
	const risk = "a failover can lose"
	group := redistest.StartSentinel(t, 1)
	node := testbed.StartWith(t, testbed.Options{Redis: &testbed.Redis{URL: group.URL, Mode: group.Mode}, Args: []string{"--wait-replicas", "0"}})
	node.WaitForLog(risk)
	newUserOnNode(t, node).run("status").expectOutput(risk, "waits for 0 of 1 replica")

	waitingNode := node.StartPeer("--wait-replicas", "auto")
	newUserOnNode(t, waitingNode).run("status").expectOutput("accepted events are on disk (", "waits for 1 of 1 replica")
	expectEqual(t, "failover warning logged", strings.Contains(waitingNode.Logs(), risk), false)
}
