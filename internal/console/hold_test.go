package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestHoldIsShownAndOnlyManagersSeeTheURLPath(t *testing.T) {
	t.Parallel()
	const path = "/console/tenants/acme/endpoints/shop"
	node, receiver := testbed.Start(t, "--retry-base", "10ms"), testbed.NewReceiver(t)
	receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "1059")
		http.Error(w, r.RequestURI, http.StatusTooManyRequests)
	})
	sub := node.Subscribe("acme", receiver.URL+"/hunter2?key=hunter2", object{"id": "shop"})
	node.Publish("acme", "order.paid", "1")
	node.WaitForValue(sub.Path, "health.state", "failing")

	reader := signInToConsole(t, node, createKey(node, "read", ""))
	for pageURL, page := range crawl(reader, "/console") {
		if strings.Contains(getText(page.root), "hunter2") {
			t.Errorf("%s shows the URL's path to a read key", pageURL)
		}
	}
	reader.get(path).expect(200, "on hold until")

	receiver.SetStatus(http.StatusOK)
	signInToConsole(t, node, testbed.RootKey).get(path).expect(200, "hunter2").submit("Resume now")
	node.WaitForValue(sub.Path, "health.state", "healthy")
}
