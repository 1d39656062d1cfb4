package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificate is a self-signed CA certificate, in the encodings that tests need.
type Certificate struct {
	Pair              tls.Certificate
	Roots             *x509.CertPool // contains only this certificate
	CertPEM, KeyPEM   string
	CertFile, KeyFile string
}

// NewCertificate generates a certificate for 127.0.0.1.
func NewCertificate(t T) *Certificate {
	t.Helper()
	return NewCertificateFor(t, "127.0.0.1", 24*time.Hour)
}

// NewCertificateFor generates a key and a certificate for host. Its files are removed at cleanup.
func NewCertificateFor(t T, host string, validFor time.Duration) *Certificate {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("generate a certificate: %v", err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(validFor), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = host
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)

	dir := t.TempDir()
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	c := &Certificate{
		Roots: x509.NewCertPool(), CertPEM: string(certPEM), KeyPEM: string(keyPEM),
		CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"),
	}
	c.Pair, err = tls.X509KeyPair(certPEM, keyPEM)
	check(err)
	c.Roots.AddCert(c.Pair.Leaf)
	check(os.WriteFile(c.CertFile, certPEM, 0o600))
	check(os.WriteFile(c.KeyFile, keyPEM, 0o600))
	return c
}
