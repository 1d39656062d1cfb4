package cli_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestListenForwardsSameRequestAsSubscription(t *testing.T) {
	u, endpoint, localReceiver := newUser(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	sub := u.node.Subscribe(u.name, endpoint.URL, testbed.Object{
		"event_types": []string{"order.*"}, "filter": "data.total > 1", "signatures": []string{"github"},
		"header_names": testbed.Object{"id": "X-Shop-Event"}, "body": testbed.Object{"id_field": "eventId"}, "headers": testbed.Object{"X-Team": "payments"},
	})
	u.node.Publish(u.name, "old", "1")
	p := u.start(nil, "listen", "--subscription", sub.ID, "--forward", strings.TrimPrefix(localReceiver.URL, "http://")+"/hooks", "--count", "1", "-H", "X-Team: payments")
	p.waitForOutput("Ready")
	u.node.Publish(u.name, "user.created", `{"total": 2}`)
	u.node.Publish(u.name, "order.paid", `{"total": 0}`)
	id := u.node.Publish(u.name, "order.paid", `{"total": 1.10, "note": "<é>"}`)
	p.expectExit(0).expectOutput(id, "200 OK")

	sent, forwarded := endpoint.WaitForRequests(1)[0], localReceiver.WaitForRequests(1)[0]
	expectEqual(t, "path", forwarded.URI, "/hooks")
	expectEqual(t, "body", string(forwarded.Body), string(sent.Body))
	for _, header := range []http.Header{sent.Header, forwarded.Header} {
		header.Del("X-Webhook-Timestamp")
		header.Del("Connection")
	}
	expectEqual(t, "headers", fmt.Sprint(forwarded.Header), fmt.Sprint(sent.Header))
}

func TestListenSurvivesServerAndReceiverRestarts(t *testing.T) {
	t.Parallel()
	node := testbed.StartWith(t, testbed.Options{Guarded: true})
	peer := node.StartPeer()
	u, localReceiver := newUserOnNode(t, node), testbed.NewReceiver(t)
	p := u.start(nil, "listen", "--forward", localReceiver.URL)
	secret := p.waitForOutput(`(whsec_\S+)\nReady`)

	node.Kill()
	missed := peer.Publish(u.name, "a", "1")
	p.waitForOutput("retrying in")
	node.Restart()
	request := localReceiver.WaitForIDs(missed)[0]
	expectEqual(t, "signature", signer.Verify(request.Header, request.Body, secret), nil)
	p.waitForOutput("200 OK")

	localReceiver.Close()
	waiting := peer.Publish(u.name, "a", "2")
	p.waitForOutput("Waiting for " + localReceiver.URL)
	cursor := p.interrupt().expectExit(0).waitForOutput(`--after (\S+)`)

	p = u.start(nil, "listen", "--forward", localReceiver.URL, "--after", cursor, "--count", "1", "--json")
	p.waitForOutput("Waiting for")
	restarted := testbed.NewUnstartedReceiver(t)
	restarted.Listener.Close()
	restarted.Listener = must(net.Listen("tcp", localReceiver.Listener.Addr().String()))
	restarted.SetStatus(http.StatusTeapot)
	restarted.Start()
	p.expectExit(0).expectOutput(secret, `"id":"`+waiting, `"status_code":418`)
}
