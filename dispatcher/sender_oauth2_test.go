package dispatcher_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
)

// startTokenEchoServer responds with the request's Authorization header.
func startTokenEchoServer(t *testing.T) *countingServer {
	t.Helper()
	return startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) })
}

func writeTokenError(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"error":%q}`, code)
}

func TestTokenRequestHasParamsAndUserAgent(t *testing.T) {
	t.Parallel()
	tokens := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"access_token":"%s %s %s %s"}`, r.PostFormValue("audience"), r.PostForm["grant_type"], r.Header.Get("Accept"), r.UserAgent())
	})
	endpoint, sender := startTokenEchoServer(t), newLoopbackSender(t)
	for expected, edit := range map[string]func(*webhook.Subscription){
		"Bearer a&b [client_credentials] application/json Recapito/": func(sub *webhook.Subscription) { sub.OAuth2.Params = map[string]string{"audience": "a&b"} },
		"Bearer c [account_credentials] application/json Acme/1": func(sub *webhook.Subscription) {
			sub.OAuth2.Params, sub.Headers = map[string]string{"audience": "c", "grant_type": "account_credentials"}, map[string]string{"user-agent": "Acme/1"}
		},
	} {
		sub := newSubscription(t, endpoint.URL, withOAuth2(tokens.URL), edit, func(sub *webhook.Subscription) { sub.ID = "shop" })
		if got := sender.Send(t.Context(), sub, testEvent, 1); !strings.HasPrefix(got.Response, expected) {
			t.Errorf("got %+v, expected %q", got, expected)
		}
	}
}

func TestLooselyTypedTokenResponses(t *testing.T) {
	t.Parallel()
	endpoint := startTokenEchoServer(t)
	for _, test := range []struct {
		contentType, body string
		fetchCount        int64 // for two attempts
	}{
		{"text/plain", `{"access_token":"t","expires_in":3600}`, 1},
		{"application/x-www-form-urlencoded", `{"access_token":"t"}`, 1},
		{"application/json", "access_token=t&expires_in=3600\n", 1},
		{"text/html", "\ufeff" + `{"access_token":"t","token_type":"BearerToken","expires_in":"3599","scope":["a"]}`, 1},
		{"application/json", `{"access_token":"t","expires_in":3599.5,"token_type":null,"refresh_token":1}`, 1},
		{"application/json", `{"access_token":"t","expires_in":"","error":null}`, 1},
		{"application/json", `{"accessToken":"t","expiresIn":1e30}`, 1},
		{"application/json", `{"access_token":"t","expires_in":"0.000001"}`, 2},
	} {
		tokens := startCountingServer(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", test.contentType)
			_, _ = io.WriteString(w, test.body)
		})
		sender, sub := newLoopbackSender(t), newSubscription(t, endpoint.URL, withOAuth2(tokens.URL))
		sender.Send(t.Context(), sub, testEvent, 1)
		if got := sender.Send(t.Context(), sub, testEvent, 1); got.Response != "Bearer t" || tokens.requests.Load() != test.fetchCount {
			t.Errorf("%s: got %+v after %d token requests, expected %d", test.body, got, tokens.requests.Load(), test.fetchCount)
		}
	}
}

func TestEachClientAuthStyleWorksAndReportsTheRealError(t *testing.T) {
	t.Parallel()
	const secret = "a+b/c="
	endpoint := startTokenEchoServer(t)
	for style, isAuthenticated := range map[string]func(*http.Request) bool{
		"escaped Basic":   func(r *http.Request) bool { _, password, _ := r.BasicAuth(); return password == "a%2Bb%2Fc%3D" },
		"unescaped Basic": func(r *http.Request) bool { _, password, _ := r.BasicAuth(); return password == secret },
		"form":            func(r *http.Request) bool { return r.PostFormValue("client_secret") == secret },
	} {
		tokens := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !isAuthenticated(r):
				writeTokenError(w, http.StatusUnauthorized, "invalid_client")
			case r.URL.Path != "/":
				writeTokenError(w, http.StatusBadRequest, r.URL.Path[1:])
			default:
				_, _ = io.WriteString(w, `{"access_token":"t","expires_in":-1}`)
			}
		})
		sender := newLoopbackSender(t)
		send := func(path string) dispatcher.Result {
			sub := newSubscription(t, endpoint.URL, withOAuth2(tokens.URL+path), func(sub *webhook.Subscription) { sub.ID, sub.OAuth2.ClientSecret = "shop", secret })
			return sender.Send(t.Context(), sub, testEvent, 1)
		}
		for _, code := range []string{"invalid_scope", "unauthorized_client"} {
			expectResult(t, send("/"+code), dispatcher.Unreachable, 0, "400 Bad Request ("+code+")")
		}
		expectResult(t, send("/"), dispatcher.NoFault, 200, "")
		before := tokens.requests.Load()
		expectResult(t, send("/"), dispatcher.NoFault, 200, "")
		if count := tokens.requests.Load() - before; count != 1 {
			t.Errorf("%s: a renewal took %d requests, expected 1", style, count)
		}
	}
}

func TestRejectedTokenIsRenewedWithBackoff(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		endpoint := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" || r.Header.Get("Authorization") != "Bearer token-2" {
				w.WriteHeader(status)
			}
		})
		tokens, sender := startTokenServer(t, 3600), newLoopbackSender(t)
		expectResult(t, sender.Send(t.Context(), newSubscription(t, endpoint.URL, withOAuth2(tokens.URL)), testEvent, 1), dispatcher.NoFault, 200, "")

		tokens = startTokenServer(t, 3600)
		denied, before := newSubscription(t, endpoint.URL+"/denied", withOAuth2(tokens.URL)), endpoint.requests.Load()
		for range 20 {
			expectResult(t, sender.Send(t.Context(), denied, testEvent, 1), dispatcher.NoFault, status, "returned 40")
		}
		if fetched, sent := tokens.requests.Load(), endpoint.requests.Load()-before; fetched != 2 || sent != 21 {
			t.Errorf("%d: 20 attempts made %d token requests and %d deliveries, expected 2 and 21", status, fetched, sent)
		}
	}
}

func TestTokenEndpointRetryAfter(t *testing.T) {
	t.Parallel()
	endpoint := startTokenEchoServer(t)
	var throttledCount atomic.Int64
	tokens := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if delay := r.URL.Path[1:]; delay == "120" || throttledCount.Add(1) == 1 {
			w.Header().Set("Retry-After", delay)
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		_, _ = io.WriteString(w, `{"access_token":"t"}`)
	})
	sender, sub := newLoopbackSender(t), newSubscription(t, endpoint.URL, withOAuth2(tokens.URL+"/120"))
	for range 5 {
		got := sender.Send(t.Context(), sub, testEvent, 1)
		if expectResult(t, got, dispatcher.Unreachable, 0, "token endpoint returned 429"); got.RetryAfter < time.Minute || got.RetryAfter > 2*time.Minute {
			t.Errorf("RetryAfter is %v, expected just under 2m", got.RetryAfter)
		}
	}
	if count := tokens.requests.Load(); count != 1 {
		t.Errorf("got %d token requests during Retry-After, expected 1", count)
	}

	sub = newSubscription(t, endpoint.URL, withOAuth2(tokens.URL+"/0.05"))
	<-time.After(sender.Send(t.Context(), sub, testEvent, 1).RetryAfter)
	expectResult(t, sender.Send(t.Context(), sub, testEvent, 2), dispatcher.NoFault, 200, "")
}
