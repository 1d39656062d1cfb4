package egress

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
)

func TestPingTimeoutClosesUnresponsiveHTTP2Connection(t *testing.T) {
	t.Parallel()
	connectionClosed := make(chan struct{}, 1)
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.Copy(io.Discard, conn)
			connectionClosed <- struct{}{}
		},
	}
	server.StartTLS()
	defer server.Close()
	defer server.CloseClientConnections()

	config := Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}}
	pool := config.newPool(server.Client().Transport.(*http.Transport).TLSClientConfig, false, func() {})
	// Divide instead of assigning, so that the test fails if the pool disables pings.
	pool.small.HTTP2.SendPingTimeout /= 100
	pool.small.HTTP2.PingTimeout /= 100

	ctx, cancel := context.WithTimeout(t.Context(), idleTimeout/2)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("{}"))
	if response, err := pool.roundTrip(request); err == nil {
		_ = response.Body.Close()
		t.Fatal("got a response, expected an error from an unresponsive server")
	}
	select {
	case <-connectionClosed:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		t.Error("the connection was still open at the request's deadline")
	}
}
