package console_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestTenantSettingsForm(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	const settingsPath, displayName = "/console/tenants/acme/settings", "<b>Ärzte</b> & Co"
	node.Do("PUT", "/v1/tenants/acme", testbed.Object{"metadata": testbed.Object{"note": "two\nlines"}}).ExpectStatus(201)
	admin := signInToConsole(t, node, node.Key)
	staleForm := admin.get(settingsPath)
	admin.get(settingsPath).submit("Save changes", "limits.publish_rate.count", "5").expect(422, "Publish interval is missing or zero")
	admin.get(settingsPath).submit("Save changes", "limits.subscriptions", "0", "limits.delivery_rate.count", "5", "limits.delivery_rate.per", "1m").
		expect(200, "Changes saved.")
	staleForm.submit("Save changes", "display_name", displayName).expect(200, "Changes saved.", displayName)
	admin.get("/console/tenants?tenant=%C3%A4rzte").expect(200, displayName, "acme")

	signInToConsole(t, node, createKey(node, "admin", "acme")).post(settingsPath, "display_name", displayName, "metadata", "note=two\nlines").expect(200)
	portal := signInToPortal(t, node, "acme")
	portal.post("/portal/acme/settings", "display_name", "x").expect(403)
	portal.get("/portal/acme/endpoints").expect(200, displayName, "Endpoints in use: 0 of 0.", "limited to 5 per 1m")
	portal.get("/portal/acme/new-endpoint").submit("Add endpoint", "url", testbed.NewReceiver(t).URL).expect(422, "reached its limit")
	if note := node.Get("/v1/tenants/acme").Text("metadata.note"); note != "two\nlines" {
		t.Errorf("metadata.note is %q; expected it to be unchanged", note)
	}
}
