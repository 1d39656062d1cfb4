package dispatcher_test

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

var (
	testEvent    = &webhook.Event{ID: "evt_1", Type: "order.paid", Timestamp: "2027-01-02T18:00:00.000Z", Data: []byte(`{"order":42}`)}
	loopbackOnly = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	respondOK    = func(http.ResponseWriter, *http.Request) {}
)

// newSender returns a Sender that resolves names with a stub DNS server on loopback.
func newSender(t testing.TB, config egress.Config) *dispatcher.Sender {
	t.Helper()
	config.Resolver = startStubResolver(t)
	client := egress.New(config)
	t.Cleanup(client.Close)
	return dispatcher.NewSender(client, time.Minute)
}

func newLoopbackSender(t testing.TB) *dispatcher.Sender {
	t.Helper()
	return newSender(t, egress.Config{AllowNetworks: loopbackOnly})
}

// startStubResolver resolves hooks.test to 127.0.0.1 and returns NXDOMAIN for every other name.
func startStubResolver(t testing.TB) *net.Resolver {
	t.Helper()
	socket, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		packet := make([]byte, 1500)
		for {
			size, peer, err := socket.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:size]) != nil {
				return
			}
			message.Response, message.RecursionAvailable = true, true
			if question := message.Questions[0]; question.Name.String() != "hooks.test." {
				message.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
				message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			reply, _ := message.Pack()
			_, _ = socket.WriteTo(reply, peer)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", socket.LocalAddr().String())
	}}
}

func newSubscription(t testing.TB, url string, edits ...func(*webhook.Subscription)) *webhook.Subscription {
	t.Helper()
	sub := &webhook.Subscription{ID: webhook.NewID(), Tenant: "acme", Settings: webhook.DefaultSettings()}
	sub.URL, sub.Secrets.Current = url, webhook.NewSecret("")
	for _, edit := range edits {
		edit(sub)
	}
	if err := sub.Validate(); err != nil {
		t.Fatal(err)
	}
	sub.Prepare()
	return sub
}

func withTLS(settings webhook.TLS) func(*webhook.Subscription) {
	return func(sub *webhook.Subscription) { sub.TLS = &settings }
}

// expectResult checks the fault, the status, and that got.Error contains errorText. An empty errorText means success.
func expectResult(t testing.TB, got dispatcher.Result, fault dispatcher.Fault, status int, errorText string) {
	t.Helper()
	if got.Fault != fault || got.StatusCode != status || !strings.Contains(got.Error, errorText) || got.Succeeded() != (errorText == "") {
		t.Errorf("got %+v, expected fault %d, status %d and %q", got, fault, status, errorText)
	}
}

// countingServer listens on loopback and counts connections and requests.
type countingServer struct {
	*httptest.Server
	connections, requests atomic.Int64
}

func startCountingServer(t testing.TB, tlsConfig *tls.Config, handler http.HandlerFunc) *countingServer {
	t.Helper()
	server := &countingServer{}
	server.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.requests.Add(1)
		handler(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			server.connections.Add(1)
		}
	}
	if server.TLS = tlsConfig; tlsConfig != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

// urlWithHost returns the server's URL with 127.0.0.1 replaced by host.
func (s *countingServer) urlWithHost(host string) string {
	return strings.Replace(s.URL, "127.0.0.1", host, 1)
}

// hijackConnection returns a handler that drains the request, calls use with the raw connection, and closes it.
func hijackConnection(use func(conn *net.TCPConn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			tcp, _ := conn.(*net.TCPConn)
			use(tcp)
			_ = conn.Close()
		}
	}
}

func respondRaw(response string) http.HandlerFunc {
	return hijackConnection(func(conn *net.TCPConn) { _, _ = io.WriteString(conn, response) })
}

func newServerTLSConfig(c *testbed.Certificate, protocol string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.Pair}, NextProtos: []string{protocol}, MinVersion: tls.VersionTLS12}
}
