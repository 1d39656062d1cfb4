package email

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

type object = testbed.Object

var credentials = url.UserPassword(smtpUser, smtpPassword).String() + "@"

func startNode(t *testing.T, smtpURL, interval string) *testbed.Node {
	node := testbed.Start(t, "--smtp-url", smtpURL, "--smtp-from", "Acme <webhooks@acme.example>", "--email-interval", interval, "--circuit-after", "10ms")
	node.WaitForLog("this node sends email")
	return node
}

// disableSubscription creates a subscription in tenant, and makes its endpoint respond with 410.
func disableSubscription(t *testing.T, node *testbed.Node, tenant, id string, contacts ...string) (testbed.Subscription, *testbed.Receiver) {
	receiver := testbed.NewReceiver(t)
	receiver.SetStatus(http.StatusGone)
	sub := node.Subscribe(tenant, receiver.URL, object{"id": id, "event_types": []string{id}, "contact_emails": contacts})
	node.Publish(tenant, id, "{}")
	node.WaitForValue(sub.Path, "status", "disabled")
	return sub, receiver
}

func recoverSubscription(node *testbed.Node, tenant string, sub testbed.Subscription, receiver *testbed.Receiver) {
	receiver.SetStatus(http.StatusOK)
	node.Post(sub.Path+"/resume", nil).ExpectStatus(http.StatusOK)
	node.Publish(tenant, sub.ID, "{}")
	node.WaitForValue("/v1/tenants/_system/events?type=subscription.recovered", "items.#", "1")
}

func waitForMetric(t *testing.T, node *testbed.Node, line string) {
	t.Helper()
	testbed.WaitUntil(t, func() error {
		if !strings.Contains(string(node.Get("/metrics").Body), "\n"+line+"\n") {
			return fmt.Errorf("/metrics lacks %s", line)
		}
		return nil
	})
}

func expectMessageCount(t *testing.T, server *smtpServer, prefix string, expected int) {
	t.Helper()
	if messages := server.listMessages(prefix); len(messages) != expected {
		t.Errorf("%s got %d messages, expected %d: %v", prefix, len(messages), expected, messages)
	}
}

func TestDownAndRecoveredOverStartTLS(t *testing.T) {
	t.Parallel()
	server, certificate, receiver := newSMTPServer(t), testbed.NewCertificate(t), testbed.NewReceiver(t)
	server.listen(certificate, false)
	node := startNode(t, "smtp://"+credentials+server.address+"?starttls=true&tls_ca="+certificate.CertFile, "1h")
	receiver.SetStatus(http.StatusBadGateway)
	node.Subscribe("acme", strings.Replace(receiver.URL, "//", "//user:secret1@", 1)+"/secret2?token=secret3", object{
		"contact_emails": []string{"ops@example.com"}, "retry": object{"base": "10ms", "cap": "10ms", "max_attempts": 100},
		"description": "Café <b>\r\n.\r\nBcc: other@example.com\u202e https://example.com/secret4",
	})
	for range 3 {
		node.Publish("acme", "order.paid", "{}")
	}
	down := server.waitForMessage("ops@example.com", "is down")
	receiver.SetStatus(http.StatusOK)
	server.waitForMessage("ops@example.com", "has recovered")

	for name, expected := range map[string]string{
		"Subject": "Webhook endpoint at 127.0.0.1 is down", "From": `"Acme" <webhooks@acme.example>`, "To": "<ops@example.com>",
		"Content-Type": "text/plain; charset=UTF-8", "Auto-Submitted": "auto-generated", "Bcc": "",
	} {
		if got := down.header.Get(name); got != expected {
			t.Errorf("%s is %q, expected %q", name, got, expected)
		}
	}
	if !strings.Contains(down.body, `Description: "Café <b>\r\n.\r\nBcc: other@example.com\u202e https://example.com/********"`) ||
		!strings.Contains(down.body, "502") || strings.Contains(fmt.Sprint(down), "secret") {
		t.Errorf("expected the escaped description, the status and no secret in %v", down)
	}
	if !down.isEncrypted || down.user != smtpUser {
		t.Errorf("isEncrypted = %v, user = %q; expected TLS and %s", down.isEncrypted, down.user, smtpUser)
	}
	waitForMetric(t, node, `recapito_emails_total{result="sent"} 2`)
}

func TestFailingRecipientsDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	server, certificate := newSMTPServer(t), testbed.NewCertificate(t)
	server.listen(certificate, true)
	permanent := map[string]int{"RCPT unknown@example.com": 550, "DATA spam@example.com": 554}
	temporary := map[string]int{"RCPT greylisted@example.com": 451, "RCPT full@example.com": 552, "DATA busy@example.com": 421}
	var contacts []string
	for _, failures := range []map[string]int{permanent, temporary} {
		for command, code := range failures {
			server.setReplyCode(command, code)
			contacts = append(contacts, strings.Fields(command)[1])
		}
	}
	node := startNode(t, "smtps://"+credentials+server.address+"?tls_ca="+certificate.CertFile, "2s")
	disableSubscription(t, node, "acme", "shop", append(contacts, "ops@example.com")...)
	server.waitForMessage("ops@example.com", "410 Gone")

	for command := range temporary {
		server.waitForCommands(command, 2)
		server.setReplyCode(command, 0)
	}
	waitForMetric(t, node, `recapito_emails_total{result="sent"} 4`)
	waitForMetric(t, node, `recapito_emails_total{result="rejected"} 2`)
	waitForMetric(t, node, "recapito_email_backlog 0")
	expectMessageCount(t, server, "", 4)
	for command := range permanent {
		if count := server.countCommands(command); count != 1 {
			t.Errorf("got %s %d times, expected once", command, count)
		}
	}
}

func TestPeerTakesOverAfterCrashDuringOutage(t *testing.T) {
	t.Parallel()
	server := newSMTPServer(t)
	node := startNode(t, "smtp://"+credentials+server.address, "2s")
	peer := node.StartPeer()
	sub, receiver := disableSubscription(t, node, "acme", "shop", "first@example.com", "second@example.com")
	recoverSubscription(node, "acme", sub, receiver)
	node.WaitForLog("connection refused")

	// A permanent reply to MAIL concerns the configuration, and discards no message.
	server.setReplyCode("MAIL", 550)
	server.setReplyCode("RCPT second@example.com", 451)
	server.listen(nil, false)
	server.waitForCommands("MAIL", 1)
	server.setReplyCode("MAIL", 0)
	server.waitForCommands("RCPT second@example.com", 1)
	node.Kill()
	server.setReplyCode("RCPT second@example.com", 0)

	server.waitForMessage("second@example.com", "has recovered")
	server.waitForMessage("first@example.com", "has recovered")
	waitForMetric(t, peer, "recapito_email_backlog 0")
	expectMessageCount(t, server, "", 2)
	if logs := node.Logs() + peer.Logs(); strings.Contains(logs, "ssword") {
		t.Errorf("the log contains the SMTP password: %s", logs)
	}
}

func TestRateLimitDelaysAndCoalesces(t *testing.T) {
	t.Parallel()
	server := newSMTPServer(t)
	server.listen(nil, false)
	node := startNode(t, "smtp://"+server.address, "1h")
	var spellings []string
	for i := range 8 {
		spellings = append(spellings, fmt.Sprintf("us%ser+%d@example.com", strings.Repeat(".", i%2), i))
	}
	flooding, _ := disableSubscription(t, node, "acme", "flooding", spellings...)
	waitForMetric(t, node, `recapito_emails_total{result="sent"} 5`)
	node.Do(http.MethodDelete, flooding.Path, nil).ExpectStatus(http.StatusNoContent)

	// Neither a restart nor a new subscription resets the limit, and another tenant has its own.
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	node.Restart()
	sub, receiver := disableSubscription(t, node, "acme", "shop", "user@example.com")
	disableSubscription(t, node, "acme", "billing", "user@example.com")
	recoverSubscription(node, "acme", sub, receiver)
	disableSubscription(t, node, "globex", "other", "user@example.com")
	server.waitForMessage("user@example.com", "Account: globex")
	waitForMetric(t, node, "recapito_email_backlog 2")
	expectMessageCount(t, server, "", 6)

	// The bucket is a time in the registry, so moving that time back simulates waiting for the interval.
	if err := node.Terminate(); err != nil {
		t.Fatal(err)
	}
	refillBuckets(t, node.Redis)
	node.Restart()
	digest := server.waitForMessage("user@example.com", "Account: acme")
	if subject, expected := digest.header.Get("Subject"), "Webhook endpoints: 1 disabled, 1 recovered"; subject != expected {
		t.Errorf("the subject is %q, expected %q", subject, expected)
	}
	waitForMetric(t, node, "recapito_email_backlog 0")
	expectMessageCount(t, server, "", 7)
}

func TestTenantLimitCoversManyAddresses(t *testing.T) {
	t.Parallel()
	server := newSMTPServer(t)
	server.listen(nil, false)
	node := startNode(t, "smtp://"+server.address, "24h")
	for i := range 11 {
		var contacts []string
		for j := range 10 {
			contacts = append(contacts, fmt.Sprintf("catchall-%d-%d@example.com", i, j))
		}
		disableSubscription(t, node, "acme", fmt.Sprint("shop", i), contacts...)
	}
	waitForMetric(t, node, `recapito_emails_total{result="sent"} 100`)
	disableSubscription(t, node, "globex", "other", "ops@example.com")
	server.waitForMessage("ops@example.com", "Account: globex")
	waitForMetric(t, node, "recapito_email_backlog 1")
	expectMessageCount(t, server, "catchall", 100)
}

// refillBuckets moves the full_at of every rate limit back by a thousand years.
func refillBuckets(t *testing.T, server *testbed.Redis) {
	client := server.Clients()[0]
	for _, key := range client.Keys(t.Context(), "*:document-records:email").Val() {
		for id, record := range client.HGetAll(t.Context(), key).Val() {
			if err := client.HSet(t.Context(), key, id, strings.Replace(record, `"full_at":"2`, `"full_at":"1`, 1)).Err(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestNoCredentialsAreSentWithoutVerifiedTLS(t *testing.T) {
	t.Parallel()
	for expectedError, certificate := range map[string]*testbed.Certificate{"does not support STARTTLS": nil, "unknown authority": testbed.NewCertificate(t)} {
		server := newSMTPServer(t)
		server.listen(certificate, false)
		startNode(t, "smtp://"+credentials+server.address+"?starttls=true", "1h").WaitForLog(expectedError)
		if count := server.countCommands("AUTH"); count != 0 {
			t.Errorf("%s: got AUTH %d times, expected none", expectedError, count)
		}
	}
}
