package cli_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPublishAcrossTenants(t *testing.T) {
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	u := newUserOnNode(t, node)
	node.Subscribe("a", receiver.URL, nil)
	node.Subscribe("b", receiver.URL, nil)

	file := u.writeTempFile(`{"tenant": "a", "id": "first", "type": "n", "data": 1}
{"tenant": "b", "data": 2}
{"type": "n", "data": 1}
{"tenant": "b", "id": "last", "type": "n", "data": 4}`)
	u.runWithExitCode(1, "publish", "--file", file).expectOutput("line 2: type is required", "Published 3 events, with 2 deliveries.", "rejected 1 event")
	u.expectNumberedEvents(1)
	receiver.WaitForIDs("first", "last")
	u.withStdin(`{"tenant": "", "type": "n", "data": 1}`).runWithExitCode(1, "publish", "--file", "-").expectOutput("line 1: tenant must not be empty")

	u.run("broadcasts", "create", "notice", "--id", "notice-1", "--data", `{"n": 1.10}`).expectOutput("completed", "3 of 3", "2 tenants")
	for _, request := range receiver.WaitForRequests(4)[2:] {
		expectEqual(t, "id", request.ID(), "notice-1")
	}
	u.run("broadcasts", "list").expectOutput("notice-1", "completed")
}
