package console_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPortalEndpointUsesTenantRequestFormat(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	signInToConsole(t, node, node.Key).get("/console/tenants/acme/settings").submit("Save changes", "request_format", "svix").expect(200, "Changes saved.")
	signInToPortal(t, node, "acme").get("/portal/acme/new-endpoint").submit("Add endpoint", "url", receiver.URL).expect(200)
	id := node.Publish("acme", "order.paid", `{"total": 1}`)
	if request := receiver.WaitForRequests(1)[0]; request.Header.Get("svix-id") != id || string(request.Body) != `{"total": 1}` {
		t.Errorf("the endpoint received %s with %v; expected the bare payload with svix-id", request.Body, request.Header)
	}
}
