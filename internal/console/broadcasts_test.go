package console_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestBroadcastsPage(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	node.Subscribe("acme", receiver.URL, nil)
	const submitLabel = "Publish in all tenants"
	form := signInToConsole(t, node, node.Key).get("/console/broadcasts").expect(200, "No broadcasts")
	form.submit(submitLabel, "type", "not a type").expect(422, "Event type must be")
	form.submit(submitLabel, "type", "notice", "id", "notice-1").expect(200, "Broadcast started.")
	node.WaitForValue("/v1/broadcasts/notice-1", "status", "completed")
	form.get("/console/broadcasts").submit(submitLabel, "type", "notice", "id", "notice-1").expect(200, "already published", "Completed", "1 of 1")
	receiver.WaitForIDs("notice-1")
}
