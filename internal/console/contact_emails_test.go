package console_test

import (
	"fmt"
	"testing"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestContactEmailsInPortal(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--smtp-url", fmt.Sprint("smtp://127.0.0.1:", redistest.ReservePort(t)), "--smtp-from", "webhooks@example.com")
	sub := node.Subscribe("acme", testbed.NewReceiver(t).URL, object{"id": "shop"})
	browser := signInToPortal(t, node, "acme")

	rejected := browser.get("/portal/acme/endpoints/shop/settings").submit("Save changes", "contact_emails", "a@example.com, b@").expect(422, "Contact emails (item 2)")
	rejected.submit("Save changes", "contact_emails", "a@example.com, b@example.com").expect(200, "Changes saved.", "b@example.com")
	if got := fmt.Sprint(node.Get(sub.Path).Value("contact_emails")); got != "[a@example.com b@example.com]" {
		t.Errorf("contact_emails is %s, expected both addresses", got)
	}
	browser.get("/portal/acme/endpoints/shop/settings").submit("Save changes", "contact_emails", "").expect(200, "Changes saved.")
	if got := node.Get(sub.Path).Text("contact_emails.0"); got != "" {
		t.Errorf("contact_emails has %s after the field was cleared", got)
	}
}
