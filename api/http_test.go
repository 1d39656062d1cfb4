package api_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/api"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestRequestBodyFraming(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	const event = `{"type":"a","data":1}`
	chunk := func(text string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(text), text) }
	for name, test := range map[string]struct {
		path, rest   string
		readTimeout  time.Duration
		status       int
		expectedText string
	}{
		"form content type":             {"events", "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 21\r\n\r\n" + event, 0, 202, `"deliveries":0`},
		"chunked":                       {"events", "Transfer-Encoding: chunked\r\n\r\n" + chunk(event[:5]) + chunk(event[5:]) + chunk(""), 0, 202, `"deliveries":0`},
		"chunked over the limit":        {"events", "Transfer-Encoding: chunked\r\n\r\n" + chunk(strings.Repeat(" ", 2*maxPayload)) + chunk(""), 0, 413, "--max-payload"},
		"invalid chunked encoding":      {"events", "Transfer-Encoding: chunked\r\n\r\n" + event + "\r\n", 0, 400, "body_cut_off"},
		"Content-Length over the limit": {"events/batch", "Content-Length: 16777217\r\n\r\n", 0, 413, "16 MiB"},
		"stalled":                       {"events", "Content-Length: 21\r\n\r\n" + event[:5], 200 * time.Millisecond, 408, "body_too_slow"},
	} {
		server := httptest.NewUnstartedServer(n.handler)
		server.Config.ReadHeaderTimeout, server.Config.ReadTimeout = time.Minute, test.readTimeout
		server.Start()
		t.Cleanup(server.Close)
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "POST %s/%s HTTP/1.1\r\nHost: test\r\nAuthorization: bearer  %s\r\n%s", acme, test.path, testbed.RootKey, test.rest)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if body, _ := io.ReadAll(response.Body); response.StatusCode != test.status || !strings.Contains(string(body), test.expectedText) {
			t.Errorf("%s: got %d %s, expected %d with %q", name, response.StatusCode, body, test.status, test.expectedText)
		}
	}
}

func TestUnknownPathsAndMethods(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	expectFields(t, n.Get("/tenants/acme/events").ExpectStatus(404), "code", "no_such_route")
	if allowed := n.Do(post, acme+"/subscriptions/any", "{}").ExpectStatus(405).Header.Get("Allow"); allowed != "GET, PUT, PATCH, DELETE" {
		t.Errorf("Allow = %q, expected GET, PUT, PATCH, DELETE", allowed)
	}
	for _, id := range []string{"a%2Fb", "%00", "%FF", "%7Bx%7D", strings.Repeat("x", 300)} {
		for _, collection := range []string{"events", "subscriptions", "deliveries", "dead-letters"} {
			expectFields(t, n.Get(acme+"/"+collection+"/"+id).ExpectStatus(404), "code", "not_found")
		}
	}
	expectFields(t, n.Get("/v1/tenants//dead-letters").ExpectStatus(422), "field", "tenant")
}

func TestInvalidQueries(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("acme", "a", "1")
	for _, r := range []errorCase{
		{"/events?limit=0", 422, "limit", "1 to 500"},
		{"/events?limit=501", 422, "limit", "1 to 500"},
		{"/events?limit=ten", 422, "limit", "1 to 500"},
		{"/events?type=a&type=b", 422, "type", "twice"},
		{"/events?type=ord*er", 422, "type", "such as order.paid"},
		{"/events?tags=a", 422, "tags", "did you mean tag?"},
		{"/events?%FF=a", 422, "\uFFFD", "not a known"},
		{"/events?tag=50%", 400, "", "percent-encode"},
		{"/events?since=yesterday", 422, "since", "RFC 3339"},
		{"/events?since=2027-01-02T00:00:00Z&until=2027-01-01T00:00:00Z", 422, "until", "before since"},
		{"/events?cursor=not-ours!", 422, "cursor", ""},
		{"/deliveries?status=failed", 422, "status", "pending, delivered, dead or cancelled"},
		{"/deliveries?status_code=5xx", 422, "status_code", "100 to 999"},
		{"/deliveries?has_failed_attempts=1", 422, "has_failed_attempts", "true or false"},
		{"/events?q=%00", 422, "q", "control characters"},
		{"/dead-letters?dead_reason=old", 422, "dead_reason", "attempts_exhausted"},
		{"/feed?wait=30", 422, "wait", "duration"},
		{"/feed?wait=61s", 422, "wait", "60s"},
		{"/feed?after=nonsense", 422, "after", ""},
		{"/stats?resolution=day", 422, "resolution", "minute or hour"},
	} {
		r.check(t, n.Get(acme+r.body))
	}
	expectFields(t, n.Get(acme+"/events?since=2020-01-02T00:00:00+02:00&until=2999-01-02%2000:00:00Z&type=&cursor=").ExpectStatus(200), "items.#", "1")
}

func TestPanicIsLoggedAndHiddenFromClient(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	handler := api.New(api.Config{Logger: zerolog.New(&log), Ready: func(context.Context) error { panic("the cause") }})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(get, "/readyz", nil))
	if response.Code != 500 || strings.Contains(response.Body.String(), "panic") {
		t.Errorf("got %d %s, expected 500 without the panic message", response.Code, response.Body)
	}
	if !strings.Contains(log.String(), "panic: the cause") || !strings.Contains(log.String(), response.Header().Get("X-Request-Id")) {
		t.Errorf("expected the panic message and the request ID in the log: %s", &log)
	}
}

func TestRequestIDs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for sent, kept := range map[string]bool{"from-the-proxy": true, "<script>": false, "": false} {
		response := n.WithHeader("X-Request-Id", sent).Get(acme + "/events/absent").ExpectStatus(404)
		if id := response.Header.Get("X-Request-Id"); id == "" || id != response.Text("request_id") || (id == sent) != kept {
			t.Errorf("sent %q, got %q and %s", sent, id, response.Body)
		}
	}
}
