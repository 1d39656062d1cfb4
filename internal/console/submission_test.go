package console_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestRepeatedSubmissionActsOnce(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	browser := signInToConsole(t, node, node.Key)

	keys := browser.get("/console/keys")
	responses := make([]*page, 4)
	var group sync.WaitGroup
	for i := range responses {
		group.Go(func() { responses[i] = keys.submit("Create key", "name", "tools") })
	}
	group.Wait()
	key, resultURL := getText(responses[0].findByID("new-key")), responses[0].Request.URL.RequestURI()
	for _, response := range slices.Concat(responses, []*page{browser.get(resultURL)}) {
		response.expect(200, key)
	}
	otherSession := signInToConsole(t, node, node.Key)
	if count := node.Get("/v1/api-keys").Int("items.#"); count != 1 || strings.Contains(otherSession.get(resultURL).source, key) {
		t.Errorf("%d keys exist; expected 1, which only its own session can see", count)
	}

	// Another session has no recorded outcome, like the retry of a request that timed out after its write.
	form := browser.get("/console/tenants/acme/new-endpoint")
	endpoint := form.submit("Add endpoint", "url", receiver.URL).expect(200, "Endpoint added.")
	form.browserClient = otherSession
	form.submit("Add endpoint", "url", receiver.URL).expect(200, "Endpoint added.")
	if count := node.Get("/v1/tenants/acme").Int("subscriptions"); count != 1 {
		t.Errorf("%d endpoints exist; expected 1", count)
	}

	receiver.SetStatus(410)
	test, settings := endpoint.followLink("Test"), endpoint.followLink("Edit")
	for range 2 {
		test.submit("Send test").expect(200, "410 Gone", "in response to a test it changes nothing", "Healthy")
	}
	for range 2 {
		settings.submit("Delete endpoint").expect(200, "Endpoint deleted.")
	}
	if count := len(receiver.Requests()); count != 1 {
		t.Errorf("%d test requests were sent; expected 1", count)
	}
	browser.post("/console/tenants/acme/dead-letters/discard?continue=yes").expect(410, "count again")
}

func TestConcurrentEditsMergeOrConflict(t *testing.T) {
	t.Parallel()
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	subscription := node.Subscribe("acme", receiver.URL+"/old", object{"id": "shop"})
	form := signInToPortal(t, node, "acme").get("/portal/acme/endpoints/shop/settings")

	form.submit("Save changes", "url", receiver.URL+"/new", "ordered", "yes").expect(200, "Changes saved.")
	form.submit("Save changes", "description", "first").expect(200, "Changes saved.")
	conflict := form.submit("Save changes", "description", "second").expect(409, `Description was changed to "first"`)
	conflict.submit("Save changes").expect(200, "Changes saved.")
	if stored := node.Get(subscription.Path); stored.Text("url") != receiver.URL+"/new" || stored.Text("description") != "second" || stored.Value("ordered") != true {
		t.Errorf("an edit was lost: %s", stored.Body)
	}

	editor := form.followLink("Transform")
	editor.submit("Save changes", "format", "slack").expect(200, "Changes saved.")
	editor.submit("Save changes", "format", "discord").expect(409, `Format was changed to "slack"`)
}
