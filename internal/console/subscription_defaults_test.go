package console_test

import (
	"net/url"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPortalEndpointStartsWithTheDefaults(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	form := signInToConsole(t, node, node.Key).get("/console/subscription-defaults")
	form.submit("Save changes", "retry.schedule", "5s, soon").expect(422, `"soon"`)
	form.submit("Save changes", "signatures", "standard", "header_names.signature", "Acme-Signature", "headers", "X-Env: live", "retry.schedule", "5s, 5m").
		expect(200, "Changes saved.").submit("Save changes").expect(200, "Changes saved.")

	// The name tests escaping in links and in the session cookie's path.
	tenant := url.PathEscape("auth0|org:7@acme.com")
	added := signInToPortal(t, node, tenant).get("/portal/"+tenant+"/new-endpoint").
		submit("Add endpoint", "url", receiver.URL, "method", "PUT", "http_version", "1.1", "content_type", "text/plain", "success_statuses", "200, 302").
		expect(200, "auth0|org:7@acme.com", "with delays of 5s, 5m", "PUT as text/plain over HTTP/1.1", "302")
	added.followLink("Edit").submit("Save changes").expect(200, "with delays of 5s, 5m", "PUT as text/plain over HTTP/1.1", "302")

	node.Publish(tenant, "order.paid", `{}`)
	if header := receiver.WaitForRequests(1)[0].Header; header.Get("X-Env") != "live" || header.Get("Acme-Signature") == "" || header.Get("Content-Type") != "text/plain" {
		t.Errorf("the endpoint received %v", header)
	}
	signInToPortal(t, node, "style.css").get("/portal/style.css/endpoints").expect(200, "Endpoints")
}
