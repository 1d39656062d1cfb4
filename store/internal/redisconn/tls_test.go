package redisconn

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// startTLSCluster returns a URL whose first host is localhost. The member announces itself as 127.0.0.1.
func startTLSCluster(t *testing.T, certificate *testbed.Certificate) string {
	port := strconv.Itoa(redistest.ReservePort(t))
	redistest.StartCluster(t, 1, 0, "--tls-port", port, "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1",
		"--tls-cert-file", certificate.CertFile, "--tls-key-file", certificate.KeyFile, "--tls-ca-cert-file", certificate.CertFile)
	return "rediss://localhost:" + port + "?addr=127.0.0.1:" + port
}

func newTLSConfig(c *testbed.Certificate) TLSConfig {
	return TLSConfig{CAFile: c.CertFile, CertFile: c.CertFile, KeyFile: c.KeyFile}
}

func TestCertificateOfTheDialledHostIsAccepted(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificate(t)
	waitForWrite(t, openConn(t, Config{URL: startTLSCluster(t, certificate), Mode: "cluster", TLS: newTLSConfig(certificate)}))
}

func TestCertificateOfAnotherHostRequiresServerName(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificateFor(t, "localhost", time.Hour)
	config := Config{URL: startTLSCluster(t, certificate), Mode: "cluster", TLS: newTLSConfig(certificate)}
	if _, err := Open(t.Context(), config); !strings.Contains(fmt.Sprint(err), "certificate for 127.0.0.1") {
		t.Fatalf("got %v; expected a verification error", err)
	}
	config.TLS.ServerName = "localhost"
	waitForWrite(t, openConn(t, config))
}

func TestInvalidTLSConfigNamesItsField(t *testing.T) {
	t.Parallel()
	c := testbed.NewCertificate(t)
	for expected, config := range map[string]Config{
		"starts with rediss://":        {URL: "redis://localhost", TLS: newTLSConfig(c)},
		"must be set together":         {URL: "rediss://localhost", TLS: TLSConfig{CertFile: c.CertFile}},
		"contains no certificate":      {URL: "rediss://localhost", TLS: TLSConfig{CAFile: c.KeyFile}},
		"read Config.TLS.CAFile":       {URL: "rediss://localhost", TLS: TLSConfig{CAFile: c.CertFile + ".missing"}},
		"read Config.TLS.CertFile and": {URL: "rediss://localhost", TLS: TLSConfig{CertFile: c.KeyFile, KeyFile: c.CertFile}},
	} {
		config.Mode = "standalone"
		if err := (&Conn{config: config}).createClient(); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("got %v; expected %q", err, expected)
		}
	}
}
