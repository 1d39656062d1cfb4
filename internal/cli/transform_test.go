package cli_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestTransformFlagsAndPreview(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	file := u.writeTempFile("\ufeff{\r\n  \"tags\": tags,\r\n  \"n\": data.n\r\n}\r\n")
	u.run("subscriptions", "create", receiver.URL, "--id", "shop", "--transform", "@"+file, "--filter", `"eu" in tags`).expectOutput("data.n")
	u.run("subscriptions", "preview", "shop", "--data", `{"n": 1.10}`, "--tag", "eu").expectOutput("POST "+receiver.URL, "X-Webhook-Signature: t=", `{"tags":["eu"],"n":1.10}`)
	u.run("subscriptions", "preview", "shop", "--data", `{"n": 2}`, "--transform", "data", "--encoding", "form").expectOutput("\nn=2")
	u.runWithExitCode(1, "subscriptions", "preview", "shop").expectOutput("line 3, column 12: no such key: n")
	u.runWithExitCode(2, "subscriptions", "update", "shop", "--preset", "slack", "--transform", "data")

	localReceiver := testbed.NewReceiver(t)
	listener := u.start(nil, "listen", "--subscription", "shop", "--forward", localReceiver.URL, "--count", "1")
	listener.waitForOutput("Ready")
	u.node.Publish(u.name, "a", `{"n":1}`)
	u.node.Post("/v1/tenants/"+u.name+"/events", `{"type":"a","tags":["eu"],"data":{"n":2.0}}`).ExpectStatus(202)
	listener.expectExit(0)
	for _, endpoint := range []*testbed.Receiver{receiver, localReceiver} {
		expectEqual(t, "body", string(endpoint.WaitForRequests(1)[0].Body), `{"tags":["eu"],"n":2.0}`)
	}
	u.run("subscriptions", "update", "shop", "--transform", "@"+u.writeTempFile("[id, // a comment\rtype]\r")).expectOutput("type]")
	u.runWithExitCode(2, "subscriptions", "update", "shop", "--set", "transform.expression=@"+u.writeTempFile("\n")).expectOutput("the file is empty")
	u.run("subscriptions", "update", "shop", "--preset", "slack").expectOutput("slack")
}
