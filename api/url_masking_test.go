package api_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestReadKeySeesNoURLPathOrQuery(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.startDispatcher()
	n.receiver.SetHandler(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.RequestURI)
		w.WriteHeader(http.StatusFound)
		_, _ = fmt.Fprintf(w, "Cannot POST %q", r.RequestURI)
	})
	url := strings.Replace(n.receiver.URL, "//", "//hunter2:x@", 1) + "/hunter2?key=hunter2"
	sub := n.Subscribe("acme", url, object{"retry": object{"max_attempts": 1}})
	event := n.Publish("acme", "a", "1")
	id := n.WaitForValue(acme+"/dead-letters", "items.#", "1").Text("items.0.id")
	n.Subscribe("acme", n.receiver.URL, object{"oauth2": object{"token_url": url, "client_id": "a", "client_secret": "b"}})

	reader, subscriber := n.newKeyClient("read", ""), n.newKeyClient("subscriber", "acme")
	for _, path := range []string{
		sub.Path, acme + "/subscriptions", acme + "/events/" + event, acme + "/deliveries", acme + "/deliveries/" + id,
		acme + "/dead-letters", acme + "/dead-letters/" + id, "/v1/dead-letters", "/v1/status",
	} {
		if body := reader.Get(path).ExpectStatus(200).Body; bytes.Contains(body, []byte("hunter2")) {
			t.Errorf("GET %s with a read key: %s", path, body)
		}
	}
	expectFields(t, reader.Get(acme+"/deliveries/"+id), "attempts.0.url", n.receiver.URL+"/********", "attempts.0.status_code", "302")
	expectFields(t, reader.Get("/v1/status"), "troubled.#", "1")
	expectFields(t, subscriber.Get(sub.Path), "url", strings.Replace(url, ":x@", ":********@", 1))
	expectFields(t, subscriber.Get(acme+"/deliveries/"+id), "attempts.0.url", n.receiver.URL+"/hunter2")
}

func TestMetricsKeyReadsOnlyMetrics(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	scraper := n.newKeyClient("metrics", "")
	scraper.Get("/metrics").ExpectStatus(200)
	for _, path := range []string{"/v1/status", "/v1/tenants", "/v1/event-types", acme + "/subscriptions"} {
		scraper.Get(path).ExpectStatus(403)
	}
	n.expectErrors(post, "/v1/api-keys", errorCase{`{"name": "a", "role": "metrics", "tenant": "acme"}`, 422, "tenant", "omitted"})
}
