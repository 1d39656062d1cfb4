package dispatcher_test

import (
	"bufio"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// startIISServer runs testdata/iis_server.js, and returns its URL and TLS settings with a client certificate for it.
func startIISServer(t *testing.T) (string, webhook.TLS) {
	t.Helper()
	server, client := testbed.NewCertificate(t), testbed.NewCertificateFor(t, "ada", time.Hour)
	cmd := exec.CommandContext(t.Context(), testbed.RequireProgram(t, "node"), "testdata/iis_server.js", server.CertFile, server.KeyFile, client.CertFile)
	cmd.Stderr = os.Stderr
	_, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if stdinErr != nil || stdoutErr != nil || cmd.Start() != nil {
		t.Fatal("cannot start node")
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of t.Context kills it
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return "https://127.0.0.1:" + strings.TrimSpace(port), webhook.TLS{CA: server.CertPEM, ClientCert: client.CertPEM, ClientKey: client.KeyPEM}
}

func withHTTP11(sub *webhook.Subscription) { sub.HTTPVersion = webhook.HTTPVersion11 }

func TestHTTP11FallbackAndRenegotiation(t *testing.T) {
	t.Parallel()
	url, identity := startIISServer(t)
	largeEvent := *testEvent
	largeEvent.Data = []byte(`"` + strings.Repeat("a", 500_000) + `"`)
	// Each step has a new Sender, so each fallback costs the server one HTTP/2 request.
	for _, step := range []struct {
		name              string
		sub               *webhook.Subscription
		http2RequestCount int
	}{
		{"http_version 1.1", newSubscription(t, url, withTLS(identity), withHTTP11), 0},
		{"RST_STREAM", newSubscription(t, url, withTLS(identity)), 1},
		{"GOAWAY", newSubscription(t, url+"/goaway", withTLS(identity)), 2},
		{"token request", newSubscription(t, url, withTLS(identity), withOAuth2(url+"/token")), 3},
	} {
		sender := newLoopbackSender(t)
		for _, event := range []*webhook.Event{testEvent, testEvent, &largeEvent} {
			expected := fmt.Sprintf("client=ada h2=%d body=true", step.http2RequestCount)
			if got := sender.Send(t.Context(), step.sub, event, 1); !got.Succeeded() || got.Response != expected {
				t.Errorf("%s: got %+v, expected %q", step.name, got, expected)
			}
		}
	}
	anonymous := newSubscription(t, url, withTLS(webhook.TLS{CA: identity.CA}))
	expectResult(t, newLoopbackSender(t).Send(t.Context(), anonymous, testEvent, 1), dispatcher.NoFault, 403, "returned 403")
}

func TestHTTPVersionSelectsProtocol(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificate(t)
	config := newServerTLSConfig(certificate, "h2")
	config.NextProtos = append(config.NextProtos, "http/1.1")
	server := startCountingServer(t, config, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) })
	sender := newLoopbackSender(t)
	for version, expected := range map[string]string{"": "HTTP/2.0", "auto": "HTTP/2.0", "1.1": "HTTP/1.1"} {
		sub := newSubscription(t, server.URL, withTLS(webhook.TLS{CA: certificate.CertPEM}), func(sub *webhook.Subscription) { sub.ID, sub.HTTPVersion = "shop", version })
		if got := sender.Send(t.Context(), sub, testEvent, 1); got.Response != expected {
			t.Errorf("http_version %q: got %+v, expected %s", version, got, expected)
		}
	}
}

// issueCertificate returns a certificate for 127.0.0.1 that issuer has signed, followed by issuer's chain. A nil key is generated.
func issueCertificate(t *testing.T, issuer tls.Certificate, key crypto.Signer, edit func(*x509.Certificate)) tls.Certificate {
	t.Helper()
	if key == nil {
		key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true,
	}
	edit(template)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key, Leaf: leaf}
}

func TestLegacyCipherSuitesAreAccepted(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	ca := testbed.NewCertificateFor(t, "ca", time.Hour)
	certificate := issueCertificate(t, ca.Pair, key, func(*x509.Certificate) {})
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256} {
		config := &tls.Config{Certificates: []tls.Certificate{certificate}, CipherSuites: []uint16{suite}, MaxVersion: tls.VersionTLS12}
		sub := newSubscription(t, startCountingServer(t, config, respondOK).URL, withTLS(webhook.TLS{CA: ca.CertPEM}))
		expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.NoFault, 200, "")
	}
}

func TestCertificateErrorMessages(t *testing.T) {
	t.Parallel()
	ca, otherCA := testbed.NewCertificateFor(t, "ca", time.Hour), testbed.NewCertificateFor(t, "other", time.Hour)
	issue := func(issuer tls.Certificate, edit func(*x509.Certificate)) tls.Certificate {
		return issueCertificate(t, issuer, nil, edit)
	}
	keepTemplate, past := func(*x509.Certificate) {}, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	withoutChain := issue(issue(ca.Pair, func(c *x509.Certificate) { c.IsCA = true }), keepTemplate)
	withoutChain.Certificate = withoutChain.Certificate[:1]
	withOtherKey := issue(ca.Pair, keepTemplate)
	withOtherKey.PrivateKey = otherCA.Pair.PrivateKey

	for errorText, certificate := range map[string]tls.Certificate{
		"it is self-signed":                   testbed.NewCertificate(t).Pair,
		"sent no intermediate":                withoutChain,
		"ends at an unknown CA":               issue(otherCA.Pair, keepTemplate),
		"expired at 2020-01-02T03:04:05Z":     issue(ca.Pair, func(c *x509.Certificate) { c.NotAfter = past }),
		"is not valid until":                  issue(ca.Pair, func(c *x509.Certificate) { c.NotBefore = time.Now().Add(30 * time.Minute) }),
		"a CA certificate in the TLS chain":   issue(issue(ca.Pair, func(c *x509.Certificate) { c.IsCA, c.NotAfter = true, past }), keepTemplate),
		"a certificate that is not a CA":      issue(issue(ca.Pair, keepTemplate), keepTemplate),
		"no subject alternative name":         issue(ca.Pair, func(c *x509.Certificate) { c.IPAddresses = nil }),
		"not for this IP address":             issue(ca.Pair, func(c *x509.Certificate) { c.IPAddresses, c.DNSNames = nil, []string{"hooks.test"} }),
		"extended key usage serverAuth":       issue(ca.Pair, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }),
		"unsupported critical extension":      issue(ca.Pair, func(c *x509.Certificate) { c.ExtraExtensions = []pkix.Extension{{Id: []int{1, 2, 3}, Critical: true}} }),
		"private key does not match its TLS ": withOtherKey,
	} {
		server := startCountingServer(t, &tls.Config{Certificates: []tls.Certificate{certificate}}, respondOK)
		sub := newSubscription(t, server.URL, withTLS(webhook.TLS{CA: ca.CertPEM}))
		expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, errorText)
	}
}

// startAlertServer responds to each request with the outcome of its handshake only. It closes a connection after the
// client does, so that a TCP reset cannot overtake the alert.
func startAlertServer(t *testing.T, config *tls.Config) (url string) {
	t.Helper()
	return "https://" + startTCPServer(t, func(conn net.Conn) {
		_ = tls.Server(conn, config).HandshakeContext(t.Context())
		_, _ = io.Copy(io.Discard, conn)
	})
}

func TestHandshakeErrorMessages(t *testing.T) {
	t.Parallel()
	server, client, expired := testbed.NewCertificate(t), testbed.NewCertificateFor(t, "ada", time.Hour), testbed.NewCertificateFor(t, "ada", -time.Hour)
	requireClient := func(roots *x509.CertPool, version uint16) func(*tls.Config) {
		return func(c *tls.Config) {
			c.ClientAuth, c.ClientCAs, c.MaxVersion = tls.RequireAndVerifyClientCert, roots, version
		}
	}
	for _, test := range []struct {
		errorText string
		client    *testbed.Certificate
		edit      func(*tls.Config)
	}{
		{"neither TLS 1.2 nor TLS 1.3", nil, func(c *tls.Config) { c.MinVersion, c.MaxVersion = tls.VersionTLS10, tls.VersionTLS11 }},
		{"shares no cipher suite", nil, func(c *tls.Config) {
			c.MaxVersion, c.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_ECDSA_WITH_RC4_128_SHA}
		}},
		{"host name (SNI)", nil, func(c *tls.Config) { c.Certificates = nil }},
		{"(ALPN)", nil, func(c *tls.Config) { c.NextProtos = []string{"mqtt"} }},
		{"set tls.client_cert and tls.client_key", nil, requireClient(client.Roots, tls.VersionTLS13)},
		{"requires a client certificate", nil, requireClient(client.Roots, tls.VersionTLS12)},
		{"does not trust the client certificate's issuer", client, requireClient(server.Roots, tls.VersionTLS12)},
		{"does not trust the client certificate's issuer", client, requireClient(server.Roots, tls.VersionTLS13)},
		{"renew tls.client_cert", expired, requireClient(expired.Roots, tls.VersionTLS13)},
	} {
		for _, protocol := range []string{"h2", "http/1.1"} {
			config, settings := newServerTLSConfig(server, protocol), webhook.TLS{CA: server.CertPEM}
			if test.edit(config); test.client != nil {
				settings.ClientCert, settings.ClientKey = test.client.CertPEM, test.client.KeyPEM
			}
			sub := newSubscription(t, startAlertServer(t, config), withTLS(settings))
			expectResult(t, newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1), dispatcher.Unreachable, 0, test.errorText)
		}
	}
}
