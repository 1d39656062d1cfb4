package dispatcher_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestMethodAndContentType(t *testing.T) {
	t.Parallel()
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprint(w, r.Method, " ", r.Header["Content-Type"], " ", len(body) > 0)
	})
	sender := newLoopbackSender(t)
	for _, test := range []struct{ method, contentType, scheme, expected string }{
		{"", "", "timestamped", "POST [application/json; charset=utf-8] true"},
		{"PUT", "", "github", "PUT [application/json] true"},
		{"PATCH", "application/vnd.acme+json;v=2", "github", "PATCH [application/vnd.acme+json;v=2] true"},
	} {
		sub := newSubscription(t, server.URL, func(sub *webhook.Subscription) {
			sub.Method, sub.ContentType, sub.Signatures = test.method, test.contentType, []string{test.scheme}
		})
		if got := sender.Send(t.Context(), sub, testEvent, 1); got.Response != test.expected {
			t.Errorf("got %+v, expected %q", got, test.expected)
		}
	}
}

func TestSuccessStatuses(t *testing.T) {
	t.Parallel()
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Location", "/500")
		w.WriteHeader(status)
	})
	sender := newLoopbackSender(t)
	for _, test := range []struct {
		listed    []int
		status    int
		errorText string
	}{
		{nil, 204, ""},
		{nil, 302, "returned 302"},
		{[]int{302}, 302, ""},
		{[]int{302}, 204, ""},
		{[]int{302}, 301, "returned 301"},
		{[]int{200, 409}, 409, ""},
		{[]int{200, 409}, 202, "202 Accepted, which is not in success_statuses"},
	} {
		sub := newSubscription(t, fmt.Sprint(server.URL, "/", test.status), func(sub *webhook.Subscription) { sub.SuccessStatuses = test.listed })
		expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, test.status, test.errorText)
	}
}

func TestRedirectErrorShowsLocation(t *testing.T) {
	t.Parallel()
	sender := newLoopbackSender(t)
	for location, expected := range map[string]string{
		"https://u:hunter2@hooks.test/private?key=hunter2#hunter2": "301 Moved Permanently with Location https://hooks.test/private?…; redirects are not followed",
		"/private/":                            "with Location ORIGIN/private/;",
		"/private;\u202e<b>":                   "with Location ORIGIN/private;%E2%80%AE%3Cb%3E;",
		"/private" + strings.Repeat("a", 5000): "aaa…; redirects",
		"":                                     "301 Moved Permanently; redirects",
	} {
		server := startCountingServer(t, nil, respondRaw("HTTP/1.1 301 Moved\r\nContent-Length: 0\r\nLocation: "+location+"\r\n\r\n"))
		got := sender.Send(t.Context(), newSubscription(t, server.URL), testEvent, 1)
		expectResult(t, got, dispatcher.NoFault, 301, strings.Replace(expected, "ORIGIN", server.URL, 1))
		if logged := webhook.MaskURLPathsInText(got.Error); strings.Contains(got.Error, "hunter2") || strings.Contains(logged, "private") || len(got.Error) > 400 {
			t.Errorf("the error is %q, and is logged as %q", got.Error, logged)
		}
	}
}

func TestHeaderNamesRenameStandardHeaders(t *testing.T) {
	t.Parallel()
	svix := webhook.HeaderNames{Signature: "svix-signature", ID: "svix-id", Timestamp: "svix-timestamp"}
	for _, test := range []struct {
		schemes  []string
		names    webhook.HeaderNames
		expected signer.Headers
	}{
		{[]string{"standard", "ed25519"}, svix, signer.Headers{Signature: "svix-signature", ID: "svix-id", Timestamp: "svix-timestamp"}},
		{[]string{"standard"}, webhook.HeaderNames{Signature: "Webhook-Signature"}, signer.Standard.Headers()},
		{[]string{"standard"}, webhook.HeaderNames{ID: "X-Id"}, signer.Standard.Headers()},
		{[]string{"standard", "hex"}, svix, signer.Standard.Headers()},
	} {
		receiver := testbed.NewReceiver(t)
		sub := newSubscription(t, receiver.URL, func(sub *webhook.Subscription) { sub.Signatures, sub.HeaderNames = test.schemes, test.names })
		expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, 200, "")
		request := receiver.WaitForRequests(1)[0]
		verifier := signer.Verifier{Scheme: signer.Standard, Secrets: []string{sub.Secrets.Current.Text}, Headers: test.expected}
		if _, err := verifier.Verify(request.Header, request.Body); err != nil || len(request.Header.Values(test.expected.ID)) != 1 {
			t.Errorf("%v with %+v: %v in %v", test.schemes, test.names, err, request.Header)
		}
		if isRenamed := test.expected != signer.Standard.Headers(); isRenamed && request.Header.Get("webhook-signature")+request.Header.Get("webhook-id") != "" {
			t.Errorf("the default names were also sent: %v", request.Header)
		}
	}
}
