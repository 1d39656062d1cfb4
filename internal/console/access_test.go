package console_test

import (
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// crawl follows every console and portal link reachable from start, expects 200 from each, and returns the pages by URL.
func crawl(browser *browserClient, start string) map[string]*page {
	browser.t.Helper()
	pages := map[string]*page{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		pageURL, _, _ := strings.Cut(queue[0], "#")
		if pages[pageURL] != nil || !strings.HasPrefix(pageURL, "/console") && !strings.HasPrefix(pageURL, "/portal") {
			continue
		}
		pages[pageURL] = browser.get(pageURL).expect(200)
		for _, node := range findElements(pages[pageURL].root) {
			if hasAttribute(node, "style") || node.Data == "style" || node.Data == "script" && !hasAttribute(node, "src") {
				browser.t.Errorf("%s has an inline style or script in <%s>", pageURL, node.Data)
			}
			queue = append(queue, getAttribute(node, "href"), getAttribute(node, "src"))
		}
		policy := pages[pageURL].Header.Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || !strings.HasSuffix(policy, "frame-ancestors 'none'") {
			browser.t.Errorf("%s has Content-Security-Policy %q", pageURL, policy)
		}
	}
	return pages
}

func TestPagesMatchRolePermissions(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	receiver := testbed.NewReceiver(t)
	receiver.SetStatus(400)
	const secret = "the-secret-of-acme-0123456789"
	node.Subscribe("acme", receiver.URL, object{"id": "shop", "secret": secret, "headers": object{"X-Token": "header-value"}, "retry": object{"max_attempts": 1}})
	node.Do("PUT", "/v1/event-types/order.paid", object{"description": "Paid.", "example": object{"order": 1}}).ExpectStatus(200)
	node.Post("/v1/tenants/acme/events", object{"id": "own", "type": "order.paid", "data": 1, "tags": []string{"order:1"}}).ExpectStatus(202)
	addFailingEndpoint(t, node, "globex", "globex-shop")
	node.Post("/v1/tenants/globex/events", object{"id": "globex-event", "type": "globex.paid", "data": "globex data"}).ExpectStatus(202)
	node.WaitForValue("/v1/status", "dead", "2")
	otherTenantDeliveryID := node.Get("/v1/tenants/globex/dead-letters").Text("items.0.id")

	for name, role := range map[string]struct {
		browser                *browserClient
		start                  string
		seesSecret, seesOthers bool
	}{
		"root":         {signInToConsole(t, node, node.Key), "/console", true, true},
		"read":         {signInToConsole(t, node, createKey(node, "read", "")), "/console", false, true},
		"tenant admin": {signInToConsole(t, node, createKey(node, "admin", "acme")), "/console", true, false},
		"subscriber":   {signInToConsole(t, node, createKey(node, "subscriber", "acme")), "/console", true, false},
		"portal":       {signInToPortal(t, node, "acme"), "/portal/acme", true, false},
	} {
		var all strings.Builder
		pages := crawl(role.browser, role.start)
		for pageURL, page := range pages {
			all.WriteString(page.source)
			if strings.Contains(page.source, secret) && (!strings.HasSuffix(pageURL, "reveal=yes") || page.Header.Get("Cache-Control") != "no-store") {
				t.Errorf("%s: %s contains the secret without reveal=yes or without Cache-Control: no-store", name, pageURL)
			}
		}
		wasShown := func(text string) bool { return strings.Contains(all.String(), text) }
		if len(pages) < 15 || wasShown(secret) != role.seesSecret || wasShown("globex") != role.seesOthers || wasShown("header-value") {
			t.Errorf("%s: crawled %d pages; secret shown: %v, other tenant shown: %v, header value shown: %v", name, len(pages), wasShown(secret), wasShown("globex"), wasShown("header-value"))
		}
	}

	t.Run("actions hidden from a role are also rejected", func(t *testing.T) {
		t.Parallel()
		reader := signInToConsole(t, node, createKey(node, "read", ""))
		for _, action := range []string{"keys", "branding", "event-types/edit", "dead-letters/redrive", "tenants/acme/dead-letters/discard", "tenants/acme/endpoints/shop/delete"} {
			reader.post("/console/"+action).expect(403, "may not")
		}
		reader.get("/console/tenants/acme/endpoints/shop/signing?reveal=yes").expect(403)

		portal := signInToPortal(t, node, "acme")
		for _, action := range []string{"publish", "portal-links", "portal-links/revoke", "delete", "events/own/erase"} {
			portal.post("/portal/acme/"+action, "confirmation", "acme").expect(403, "may not")
		}
		portal.get("/portal/acme/endpoints/shop/settings").
			submit("Save changes", "tuning", "yes", "max_in_flight", "64").expect(403, "requires the admin role")
		for _, path := range []string{"endpoints/globex-shop", "events/globex-event", "events/globex-event/data", "deliveries/" + otherTenantDeliveryID} {
			portal.get("/portal/acme/" + path).expect(404)
		}
		portal.post("/portal/acme/deliveries/" + otherTenantDeliveryID + "/discard").expect(404)
		signInToConsole(t, node, createKey(node, "admin", "acme")).get("/console/tenants/globex/endpoints").expect(404)
	})
}
