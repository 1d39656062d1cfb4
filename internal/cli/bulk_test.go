package cli_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestRedriveThatSkipsEverythingFails(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusGone) // disables the subscription
	u.createDeadLetters(receiver, "a")
	u.run("dead-letters", "redrive", "--dry-run").expectOutput("Skipped 1 dead letter")
	u.runWithExitCode(1, "dead-letters", "redrive", "--yes").expectOutput("Skipped 1 dead letter")
	u.run("dead-letters", "redrive", "--yes", "--type", "other").expectOutput("Redrove 0 dead letters")
}

func TestDryRunBoundExcludesLaterDeadLetters(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusBadRequest)
	u.createDeadLetters(receiver, "a")
	dryRun := u.run("dead-letters", "purge", "--dry-run", "--until", "2999-01-01")
	bound := regexp.MustCompile(`--until (\S+Z)`).FindStringSubmatch(dryRun.stdout.String())
	if bound == nil {
		t.Fatalf("the dry run printed no bound: %s", dryRun.stdout.String())
	}
	u.node.Publish(u.name, "a", "1")
	u.node.WaitForValue("/v1/tenants/"+u.name, "dead", "2")
	u.run("dead-letters", "purge", "--yes", "--until", bound[1]).expectOutput("Purged 1 dead letter")
}

func TestSendNowAndIfMatch(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusBadRequest)
	subscription := u.node.Subscribe(u.name, receiver.URL, testbed.Object{"retry": testbed.Object{"schedule": []string{"1h"}}})
	u.node.Publish(u.name, "a", "1")
	u.node.WaitForValue(subscription.Path, "health.state", "failing")
	u.run("subscriptions", "send-now", subscription.ID, "--yes").expectOutput("Queued 1 retrying delivery")
	receiver.WaitForRequests(2)

	etag := u.node.Get(subscription.Path).Text("etag")
	u.run("subscriptions", "update", subscription.ID, "--description", "first", "--if-match", etag)
	u.runWithExitCode(1, "subscriptions", "update", subscription.ID, "--description", "second", "--if-match", etag).expectOutput("has changed")
}
