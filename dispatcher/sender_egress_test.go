package dispatcher_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func withOAuth2(tokenURL string) func(*webhook.Subscription) {
	return func(sub *webhook.Subscription) {
		sub.OAuth2 = &webhook.OAuth2{TokenURL: tokenURL, ClientID: "recapito", ClientSecret: "hunter2", Scopes: []string{"a", "b"}}
	}
}

func TestGuardBlocksEveryConnectionToBlockedAddress(t *testing.T) {
	t.Parallel()
	blocked := startCountingServer(t, nil, respondOK)
	sender := newSender(t, egress.Config{AllowHTTP: true})
	// hooks.test passes the check at registration, and resolves to loopback only when it is dialled.
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "hooks.test"} {
		for _, target := range []string{blocked.urlWithHost(host), "https" + blocked.urlWithHost(host)[4:]} {
			for _, sub := range []*webhook.Subscription{
				newSubscription(t, target),
				newSubscription(t, target, withTLS(webhook.TLS{CA: testbed.NewCertificateFor(t, "hooks.test", time.Hour).CertPEM})),
				newSubscription(t, blocked.URL, withOAuth2(target)),
			} {
				expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, "--allow-networks")
				if attempt := sender.Test(t.Context(), sub, testEvent); !strings.Contains(attempt.Error, "loopback") {
					t.Errorf("a test request to %s: %+v", target, attempt)
				}
			}
		}
	}
	// Connections are accepted in order, so once this one is served, all earlier ones have been counted.
	expectResult(t, newLoopbackSender(t).Send(t.Context(), newSubscription(t, blocked.urlWithHost("hooks.test")), testEvent, 1), dispatcher.NoFault, 200, "")
	if leaked := blocked.connections.Load() - 1; leaked != 0 {
		t.Errorf("%d connections bypassed the guard", leaked)
	}
}

func TestSendVerifiesServerCertificate(t *testing.T) {
	t.Parallel()
	valid, expired, other := testbed.NewCertificateFor(t, "hooks.test", time.Hour), testbed.NewCertificateFor(t, "hooks.test", -time.Hour), testbed.NewCertificateFor(t, "other.test", time.Hour)
	for _, test := range []struct {
		serverCert    *testbed.Certificate
		ca, errorText string
	}{
		{valid, "", "not from a trusted authority"},
		{valid, other.CertPEM, "not from a trusted authority"},
		{expired, expired.CertPEM, "expired"},
		{other, other.CertPEM, "another host name"},
	} {
		server := startCountingServer(t, newServerTLSConfig(test.serverCert, "h2"), respondOK)
		sub := newSubscription(t, server.urlWithHost("hooks.test"), withTLS(webhook.TLS{CA: test.ca}))
		expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, test.errorText)
	}
}

func TestMutualTLSNeverSharesAConnection(t *testing.T) {
	t.Parallel()
	for protocol, version := range map[string]string{"http/1.1": "HTTP/1.1", "h2": "HTTP/2.0"} {
		serverCert, client := testbed.NewCertificateFor(t, "hooks.test", time.Hour), testbed.NewCertificateFor(t, "ada", time.Hour)
		config := newServerTLSConfig(serverCert, protocol)
		config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
		config.ClientCAs.AppendCertsFromPEM([]byte(client.CertPEM))
		server := startCountingServer(t, config, func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, r.Proto, " ", len(r.TLS.VerifiedChains))
		})

		windowsPEM := "\ufeff" + strings.ReplaceAll(serverCert.CertPEM, "\n", "\r\n")
		identity := withTLS(webhook.TLS{CA: windowsPEM, ClientCert: client.CertPEM, ClientKey: client.KeyPEM})
		target, sender := server.urlWithHost("hooks.test"), newLoopbackSender(t)
		expectedBodies := map[*webhook.Subscription]string{
			newSubscription(t, target, identity):                             version + " 1",
			newSubscription(t, target, identity):                             version + " 1",
			newSubscription(t, target, withTLS(webhook.TLS{CA: windowsPEM})): version + " 0",
		}
		for range 3 {
			for sub, expected := range expectedBodies {
				if got := sender.Send(t.Context(), sub, testEvent, 1); got.Response != expected {
					t.Errorf("got %+v, expected %s", got, expected)
				}
			}
		}
		if connections := server.connections.Load(); connections < 3 || connections >= 9 {
			t.Errorf("%s: three subscriptions made %d connections for nine requests", protocol, connections)
		}
	}
}

// startTokenServer issues token-1, token-2 and so on.
func startTokenServer(t *testing.T, expiresIn int) *countingServer {
	t.Helper()
	var issued atomic.Int64
	return startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if id != "recapito" || secret != "hunter2" || r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "a b" {
			t.Errorf("unexpected token request: credentials %s:%s, form %v", id, secret, r.PostForm)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":%d}`, issued.Add(1), expiresIn)
	})
}

func TestOAuth2TokenIsSharedAndRenewedOnce(t *testing.T) {
	t.Parallel()
	var accepted atomic.Value
	endpoint := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != accepted.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	tokens, sender := startTokenServer(t, 3600), newLoopbackSender(t)
	sub := newSubscription(t, endpoint.URL, withOAuth2(tokens.URL))
	for _, token := range []string{"Bearer token-1", "Bearer token-2"} {
		accepted.Store(token)
		sendConcurrently(t, sender, sub, 10, 3)
	}

	accepted.Store("none")
	before := endpoint.requests.Load()
	expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, 401, "returned 401")
	if fetched, sent := tokens.requests.Load(), endpoint.requests.Load()-before; fetched != 3 || sent != 2 {
		t.Errorf("got %d token requests in total and %d requests for the rejected attempt, expected 3 and 2", fetched, sent)
	}
}

func TestOAuth2TokenIsNotUsedOnceExpired(t *testing.T) {
	t.Parallel()
	tokens := startTokenServer(t, -1)
	sendConcurrently(t, newLoopbackSender(t), newSubscription(t, startCountingServer(t, nil, respondOK).URL, withOAuth2(tokens.URL)), 1, 2)
	if fetched := tokens.requests.Load(); fetched != 2 {
		t.Errorf("%d tokens for two attempts", fetched)
	}
}

func TestOAuth2ErrorMessages(t *testing.T) {
	t.Parallel()
	endpoint := startCountingServer(t, nil, respondOK)
	const jsonHeaders = "\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"
	for response, errorText := range map[string]string{
		"401 No" + jsonHeaders + `{"error":"invalid_client","error_description":"hunter2"}`: "the token endpoint returned 401 Unauthorized (invalid_client)",
		"500 No" + jsonHeaders + `{"error":"hunter2"}`:                                      "returned 500",
		"307 Go\r\nLocation: " + endpoint.URL + jsonHeaders:                                 "returned 307",
		"200 OK" + jsonHeaders + `<html>`:                                                   "no usable access_token",
		"200 OK" + jsonHeaders + `{"access_token":"a\nb"}`:                                  "no usable access_token",
	} {
		tokens := startCountingServer(t, nil, respondRaw("HTTP/1.1 "+response))
		got := newLoopbackSender(t).Send(t.Context(), newSubscription(t, endpoint.URL, withOAuth2(tokens.URL+"?key=hunter2")), testEvent, 1)
		if expectResult(t, got, dispatcher.Unreachable, 0, errorText); strings.Contains(got.Error, "hunter2") {
			t.Errorf("the error contains a secret: %s", got.Error)
		}
	}

	unresponsive := startCountingServer(t, nil, hijackConnection(func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) }))
	sub := newSubscription(t, endpoint.URL, withOAuth2(unresponsive.URL), withTimeout(50*time.Millisecond))
	expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.TimedOut, 0, "no OAuth2 token was issued: the request timed out")
	if endpoint.connections.Load() != 0 {
		t.Error("the endpoint was called without a token")
	}
}

// startTCPServer listens on loopback, and closes each connection when serve returns.
func startTCPServer(t *testing.T, serve func(net.Conn)) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// startUnresponsiveServer reads and never writes. It closes the returned channel when a peer closes its connection.
func startUnresponsiveServer(t *testing.T) (address string, closed <-chan struct{}) {
	t.Helper()
	done, signalClosed := context.WithCancel(context.Background())
	t.Cleanup(signalClosed)
	return startTCPServer(t, func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn)
		signalClosed()
	}), done.Done()
}

func expectClosed(t *testing.T, closed <-chan struct{}) {
	t.Helper()
	select {
	case <-closed:
	case <-time.After(10 * time.Second):
		t.Error("the socket is still open 10 s after the attempt ended")
	}
}

func withTimeout(timeout time.Duration) func(*webhook.Subscription) {
	return func(sub *webhook.Subscription) { sub.Timeout = webhook.Duration(timeout) }
}

func TestSendClosesSocketOnHandshakeTimeout(t *testing.T) {
	t.Parallel()
	address, closed := startUnresponsiveServer(t)
	sub := newSubscription(t, "https://"+address, withTimeout(time.Second))
	expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.TimedOut, 0, "timed out after 1s")
	expectClosed(t, closed)
}

func TestProxyHandshakeTimeoutIsProxyFailure(t *testing.T) {
	t.Parallel()
	address, _ := startUnresponsiveServer(t)
	sub := newSubscription(t, "https://hooks.test", withTimeout(4*time.Second))
	expectResult(t, newProxiedSender(t, "https://"+address).Send(t.Context(), sub, testEvent, 1), dispatcher.ProxyFailed, 0, "proxy could not be reached")
}

func TestBrokenProxyIsProxyFailure(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(net.Conn){
		"closes the connection": func(net.Conn) {},
		"sends invalid HTTP":    func(conn net.Conn) { _, _ = io.WriteString(conn, "SSH-2.0\r\n"); _, _ = io.Copy(io.Discard, conn) },
		"never responds":        func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
	} {
		for route, edit := range map[string]func(*webhook.Subscription){
			"https": func(*webhook.Subscription) {},
			"http":  func(sub *webhook.Subscription) { sub.URL = "http://hooks.test" },
			"token": withOAuth2("https://hooks.test/token"),
		} {
			t.Run(name+"/"+route, func(t *testing.T) {
				t.Parallel()
				sub := newSubscription(t, "https://hooks.test", withTimeout(time.Second), edit)
				got := newProxiedSender(t, "http://"+startTCPServer(t, serve)).Send(t.Context(), sub, testEvent, 1)
				expectResult(t, got, dispatcher.ProxyFailed, 0, "the egress proxy")
			})
		}
	}
}

func TestLiveProxyClosingConnectIsEndpointFailure(t *testing.T) {
	t.Parallel()
	proxy := startCountingServer(t, nil, respondRaw("")) // net/http handles OPTIONS * without calling the handler
	got := newProxiedSender(t, proxy.URL).Send(t.Context(), newSubscription(t, "https://hooks.test"), testEvent, 1)
	expectResult(t, got, dispatcher.Unreachable, 0, "the egress proxy closed the connection")
}

func TestProxyIsNotUsedForNameThatResolvesToBlockedAddress(t *testing.T) {
	t.Parallel()
	proxy := startCountingServer(t, nil, respondOK)
	sender := newSender(t, egress.Config{Proxy: &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}, AllowHTTP: true})
	const unresolvableURL = "http://known-to-the-proxy.test"
	for _, sub := range []*webhook.Subscription{
		newSubscription(t, "http://hooks.test"), newSubscription(t, "https://HOOKS.test."),
		newSubscription(t, unresolvableURL, withOAuth2("https://hooks.test/token")),
	} {
		expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, "loopback")
	}
	expectResult(t, sender.Send(t.Context(), newSubscription(t, unresolvableURL), testEvent, 1), dispatcher.NoFault, 200, "")
	if count := proxy.requests.Load(); count != 1 {
		t.Errorf("the proxy received %d requests, expected only the last", count)
	}
}

func TestUpstreamTimeoutBehindHealthyProxyIsEndpointTimeout(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	proxy := startCountingServer(t, nil, hijackConnection(func(conn *net.TCPConn) { // net/http handles OPTIONS * without calling the handler
		_, _ = io.Copy(io.Discard, conn)
		close(closed)
	}))
	sub := newSubscription(t, "https://hooks.test", withTimeout(time.Second))
	expectResult(t, newProxiedSender(t, proxy.URL).Send(t.Context(), sub, testEvent, 1), dispatcher.TimedOut, 0, "timed out after 1s")
	expectClosed(t, closed)
}

func newProxiedSender(t *testing.T, proxyURL string) *dispatcher.Sender {
	t.Helper()
	proxy, err := url.Parse(proxyURL)
	if err != nil {
		t.Fatal(err)
	}
	return newSender(t, egress.Config{Proxy: proxy, AllowHTTP: true, AllowNetworks: loopbackOnly})
}

func TestProxyVariablesAreIgnored(t *testing.T) {
	proxy, endpoint := startCountingServer(t, nil, respondOK), startCountingServer(t, nil, respondOK)
	t.Setenv("HTTP_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "")
	expectResult(t, newLoopbackSender(t).Send(t.Context(), newSubscription(t, endpoint.urlWithHost("hooks.test")), testEvent, 1), dispatcher.NoFault, 200, "")
	if proxy.connections.Load() != 0 {
		t.Error("the request went through the environment's proxy")
	}
}

func TestProxy(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificateFor(t, "hooks.test", time.Hour)
	endpoint := startCountingServer(t, newServerTLSConfig(certificate, "h2"), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) })
	tunnel := hijackConnection(func(clientConn *net.TCPConn) {
		upstreamConn, err := new(net.Dialer).DialContext(t.Context(), "tcp", endpoint.Listener.Addr().String())
		if err != nil {
			return
		}
		_, _ = io.WriteString(clientConn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(clientConn, upstreamConn) }()
		_, _ = io.Copy(upstreamConn, clientConn)
		_ = upstreamConn.Close()
	})
	proxy := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dTpw": // u:p
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.RequestURI == "hooks.test:443":
			tunnel(w, r)
		case r.RequestURI != "http://hooks.test/plain":
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	withTrustedCA := withTLS(webhook.TLS{CA: certificate.CertPEM})
	plain, secure := newSubscription(t, "http://hooks.test/plain"), newSubscription(t, "https://hooks.test/", withTrustedCA)

	authenticated := newProxiedSender(t, proxy.urlWithHost("u:p@127.0.0.1"))
	expectResult(t, authenticated.Send(t.Context(), plain, testEvent, 1), dispatcher.NoFault, 200, "")
	expectResult(t, authenticated.Send(t.Context(), secure, testEvent, 1), dispatcher.NoFault, 407, "the endpoint returned 407")
	expectResult(t, authenticated.Send(t.Context(), newSubscription(t, "https://nowhere.test/"), testEvent, 1), dispatcher.Unreachable, 0, "proxy returned 502")

	before := proxy.requests.Load()
	guarded := newSender(t, egress.Config{Proxy: &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}, AllowHTTP: true})
	for _, sub := range []*webhook.Subscription{newSubscription(t, endpoint.URL), newSubscription(t, plain.URL, withOAuth2(endpoint.urlWithHost("localhost")))} {
		expectResult(t, guarded.Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, "loopback")
	}
	if proxy.requests.Load() != before {
		t.Error("a blocked address was passed to the proxy")
	}

	unauthenticated, down := newProxiedSender(t, proxy.URL), newProxiedSender(t, reserveClosedPortURL(t, proxy))
	for _, sub := range []*webhook.Subscription{plain, secure, newSubscription(t, plain.URL, withOAuth2("https://hooks.test/token"))} {
		expectResult(t, unauthenticated.Send(t.Context(), sub, testEvent, 1), dispatcher.ProxyFailed, 0, "proxy returned 407")
		expectResult(t, down.Send(t.Context(), sub, testEvent, 1), dispatcher.ProxyFailed, 0, "proxy could not be reached")
	}
}
