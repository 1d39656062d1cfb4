package console_test

import (
	"bytes"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func uploadLogo(browser *browserClient, contentType, image string, pairs ...string) *page {
	browser.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, value := range buildValues(pairs...) {
		_ = form.WriteField(name, value[0])
	}
	file, _ := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition("logo", "logo")}, "Content-Type": {contentType},
	})
	_, _ = file.Write([]byte(image))
	form.Close()
	return browser.send("POST", "/console/branding", form.FormDataContentType(), body.String())
}

func TestOperatorPages(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)

	t.Run("a key is shown once and can be revoked", func(t *testing.T) {
		t.Parallel()
		keys := signInToConsole(t, node, node.Key).get("/console/keys")
		keys.submit("Create key", "name", "tools", "role", "subscriber").expect(422, "Tenant is required")
		key := getText(keys.submit("Create key", "name", "tools", "role", "read", "expires_at", "2999-01-01T00:00").findByID("new-key"))
		reader := signInToConsole(t, node, key)
		if keys = keys.get("/console/keys"); strings.Contains(keys.source, key) {
			t.Error("the key list contains the key's token")
		}
		keys.submit("Revoke key").expect(200, "Key revoked.")
		reader.get("/console").expect(200, "Sign in")
	})

	t.Run("publishing validates data against the catalog schema", func(t *testing.T) {
		t.Parallel()
		browser := signInToConsole(t, node, node.Key)
		form := browser.get("/console/event-types").followLink("Add type")
		form.submit("Save type", "type", "shop/order.paid", "schema", "{").expect(422, "JSON Schema cannot be read")
		list := form.submit("Save type", "type", "shop/order.paid", "schema", `{"required": ["order"]}`).expect(200, "Changes saved.")
		form.submit("Save type", "type", "shop/order.paid").expect(422, "already exists in the catalog")
		list.followLink("shop/order.paid").submit("Save type", "description", "Paid in full.").expect(200, "Paid in full.")
		browser.get("/console/tenants/acme/publish").submit("Publish", "type", "shop/order.paid").expect(422, "order")
		list.followLink("shop/order.paid").submit("Remove type").expect(200, "The catalog is empty")
	})

	t.Run("submitting the publish form twice publishes one event", func(t *testing.T) {
		t.Parallel()
		form := signInToConsole(t, node, node.Key).get("/console/tenants/twice/publish")
		event := form.submit("Publish", "type", "hello").expect(200, "Event published.")
		if actual := event.followLink("Download").source; actual != "{\n  \"message\": \"Hello\"\n}" {
			t.Errorf("published data is %q, expected the form's default", actual)
		}
		form.submit("Publish", "type", "hello").expect(200, "Event published.")
		form.submit("Publish", "type", "other", "tags", "Order 1042, Acme Corp").expect(200, "TagsOrder 1042 Acme Corp")
		node.WithTest(t).WaitForValue("/v1/tenants/twice/events", "items.0.tags.#", "2")
		if count := node.WithTest(t).Get("/v1/tenants/twice/events").Int("items.#"); count != 2 {
			t.Errorf("%d events were stored, expected 2", count)
		}
		event.submit("Erase event").expect(200, "data was erased").get(event.path() + "/data").expect(410)
	})

	t.Run("portal links can be revoked, and tenant deletion requires its name", func(t *testing.T) {
		t.Parallel()
		node.WithTest(t).Publish("to-delete", "hello", "1")
		settings := signInToConsole(t, node, node.Key).get("/console/tenants").submit("Open", "tenant", "to-delete").followLink("Settings")
		_, token, _ := strings.Cut(getText(settings.submit("Create link").findByID("portal-link")), "#")
		portal := newBrowserClient(t, node).post("/portal/enter", "token", token).expect(200, "to-delete")
		settings.submit("Revoke links").expect(200, "revoked")
		portal.get(portal.path()).expect(401)
		settings.submit("Delete tenant", "confirmation", "wrong-name").expect(422, "nothing was deleted")
		node.WithTest(t).Get("/v1/tenants/to-delete").ExpectStatus(200)
		settings.submit("Delete tenant", "confirmation", "to-delete").expect(200, "Tenant deleted.")
		node.WithTest(t).Get("/v1/tenants/to-delete").ExpectStatus(404)
	})

	t.Run("branding and frame origins apply only to the portal", func(t *testing.T) {
		t.Parallel()
		const logo = `<svg xmlns="http://www.w3.org/2000/svg"/>`
		browser := signInToConsole(t, node, node.Key)
		uploadLogo(browser, "image/png", "<p>").expect(422, "Logo must be a PNG")
		saved := uploadLogo(browser, "image/svg+xml", logo, "name", "Acme <Pay>", "color", "yellow", "frame_origins", "https://a.example\r\nhttps://b.example/").
			expect(422, "Colour must be").submit("Save changes", "color", "#ffd400")
		saved.expect(200, "Changes saved.").submit("Save changes").expect(200, "Changes saved.")

		portal := signInToPortal(t, node, "acme").get("/portal/acme/endpoints").expect(200, "Acme <Pay>")
		for page, ancestors := range map[*page]string{portal: "https://a.example https://b.example", saved: "'none'"} {
			if policy := page.Header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors "+ancestors) {
				t.Errorf("%s has Content-Security-Policy %s", page.path(), policy)
			}
		}
		portal.get(getAttribute(findElements(portal.root, "link")[2], "href")).expect(200, "--brand: #ffd400; --on-brand: #000")
		image := portal.get(getAttribute(findElements(portal.root, "img")[0], "src"))
		if image.source != logo || !strings.Contains(image.Header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("logo body is %s, with headers %v", image.source, image.Header)
		}
		saved.submit("Save changes", "remove_logo", "yes").get("/portal/logo.img").expect(404)
	})

	t.Run("the API reference has every operation and no broken anchors", func(t *testing.T) {
		t.Parallel()
		reference := newBrowserClient(t, node).get("/docs").expect(200, `-d '{"type": "order.paid", "data": {"order": 42`, "retry.max_attempts")
		operations := regexp.MustCompile(`operationId: (\w+)`).FindAllSubmatch(recapito.OpenAPI, -1)
		if len(operations) == 0 {
			t.Fatal("openapi.yaml has no operations")
		}
		for _, operation := range operations {
			reference.findByID(string(operation[1]))
		}
		for _, link := range findElements(reference.root, "a") {
			if anchor, ok := strings.CutPrefix(getAttribute(link, "href"), "#"); ok {
				reference.findByID(anchor)
			}
		}
	})
}
