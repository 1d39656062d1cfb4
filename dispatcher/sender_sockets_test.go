package dispatcher_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestIdleConnectionsAreClosedAtSocketLimit(t *testing.T) {
	t.Parallel()
	sender := newSender(t, egress.Config{AllowNetworks: loopbackOnly, MaxSockets: 4})
	certificate := testbed.NewCertificateFor(t, "hooks.test", time.Hour)
	first := startCountingServer(t, nil, respondOK)
	subs := []*webhook.Subscription{newSubscription(t, first.URL)}
	for range 4 {
		secure := startCountingServer(t, newServerTLSConfig(certificate, "http/1.1"), respondOK)
		subs = append(subs,
			newSubscription(t, startCountingServer(t, nil, respondOK).URL),
			newSubscription(t, secure.urlWithHost("hooks.test"), withTLS(webhook.TLS{CA: certificate.CertPEM})))
	}
	for _, sub := range append(subs, subs[0]) {
		expectResult(t, sender.Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, 200, "")
	}
	if count := first.connections.Load(); count != 2 {
		t.Errorf("the first endpoint accepted %d connections, expected 2: its idle one must have been closed", count)
	}
}

func TestSocketLimitIsLocalFailure(t *testing.T) {
	t.Parallel()
	sender, received := newSender(t, egress.Config{AllowNetworks: loopbackOnly, MaxSockets: 2}), make(chan struct{})
	hanging := newSubscription(t, startCountingServer(t, nil, hijackConnection(func(conn *net.TCPConn) {
		close(received)
		_, _ = io.Copy(io.Discard, conn)
	})).URL)
	go sender.Send(t.Context(), hanging, testEvent, 1)
	<-received
	got := sender.Send(t.Context(), newSubscription(t, startCountingServer(t, nil, respondOK).URL), testEvent, 1)
	expectResult(t, got, dispatcher.ProxyFailed, 0, "file descriptors")
}
