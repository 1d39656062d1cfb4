package console_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestPortalPreviewsAndFixesTransformation(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	subscription := node.Subscribe("acme", receiver.URL, object{
		"id": "shop", "headers": object{"X-Token": "confidential"}, "transform": object{"expression": "data.missing"},
	})
	node.Publish("acme", "order.paid", `{"name":"<script>x</script>","total":1.10}`)
	deliveryID := node.WaitForValue("/v1/tenants/acme/dead-letters", "items.#", "1").Text("items.0.id")

	portal := signInToPortal(t, node, "acme")
	portal.get("/portal/acme/dead-letters").expect(200, "Transformation failed")
	portal.get("/portal/acme/endpoints/shop/test").submit("Send test").expect(200, "Not sent", "no such key: missing")
	editor := portal.get("/portal/acme/deliveries/"+deliveryID).followLink("Fix the transformation").expect(200, "line 1, column 5: no such key: missing")
	editor = editor.submit("Preview", "transform.expression", `{"who": data.name, "sum": data.total}`).expect(200, `"sum": 1.10`, "<script>x</script>", "X-Token: ********")
	if preview := editor.findByID("preview"); strings.Contains(getText(editor.root), "confidential") || len(findElements(preview, "script")) > 0 {
		t.Errorf("the preview has a header value or markup from the event: %s", getText(preview))
	}
	if expression := node.Get(subscription.Path).Text("transform.expression"); expression != "data.missing" {
		t.Errorf("Preview saved the expression %s", expression)
	}
	editor.submit("Save changes", "transform.expression", "data.").expect(422, "line 1, column")
	editor.submit("Save changes", "body.encoding", "form").expect(200, "Changes saved.")

	portal.get("/portal/acme/endpoints/shop/settings").submit("Save changes").expect(200, "Changes saved.", `"sum": data.total`)
	portal.get("/portal/acme/deliveries/" + deliveryID).submit("Redrive").expect(200)
	if request := receiver.WaitForRequests(1)[0]; string(request.Body) != "who=%3Cscript%3Ex%3C%2Fscript%3E&sum=1.10" || request.Header.Get("X-Token") != "confidential" {
		t.Errorf("received %s with %v", request.Body, request.Header)
	}

	portal.get("/portal/acme/new-endpoint").submit("Add endpoint", "url", receiver.URL, "transform.preset", "discord").
		followLink("Transform").expect(200, "allowed_mentions")
}
