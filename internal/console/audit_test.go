package console_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestAuditPages(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--trusted-proxies", "127.0.0.1")
	node.WithHeader("X-Forwarded-For", "192.0.2.7").Subscribe("acme", testbed.NewReceiver(t).URL, object{"id": "shop"})
	const actor = "<b>Jane</b>"
	_, token, _ := strings.Cut(node.Post("/v1/tenants/acme/portal-links", object{"actor": actor}).Text("url"), "#")
	portal := newBrowserClient(t, node)
	portal.post("/portal/enter", "token", token).expect(200)
	portal.get("/portal/acme/endpoints/shop/signing").expect(200)
	if count := node.Get("/v1/audit?action=subscription.secret_read").Int("items.#"); count != 0 {
		t.Errorf("the signing page recorded %d secret reads without revealing the secret; expected 0", count)
	}
	portal.get("/portal/acme/endpoints/shop/signing?reveal=yes").expect(200)

	history := portal.get("/portal/acme/endpoints/shop").followLink("History").expect(200, "subscription.secret_read", actor, "subscription.created", "The operator")
	if strings.Contains(history.source, actor) || strings.Contains(history.source, "192.0.2.7") {
		t.Errorf("the history has unescaped text or the operator's address: %s", history.source)
	}

	operator := signInToConsole(t, node, node.Key)
	operator.get("/console").followLink("Audit log").expect(200, "session.started", "root key", "192.0.2.7")
	operator.get("/console/audit?action=a*").expect(422, "not a type")
	operator.get("/console/audit?action=session.start").expect(422, "session.started")
	file := operator.get("/console/audit?action=session.started&export=csv").expect(200).source
	if strings.Count(file, "session.started") != 2 || !strings.Contains(file, actor) {
		t.Errorf("the CSV is %s; expected both sign-ins", file)
	}
	signInToConsole(t, node, createKey(node, "admin", "acme")).get("/console/audit").expect(403)
}
