package redisconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/recapito/recapito/internal/textfile"
)

// TLSConfig holds the settings for a rediss:// URL. The files are in PEM format.
type TLSConfig struct {
	CAFile            string // replaces the system's root certificates
	CertFile, KeyFile string // the client certificate
	ServerName        string // verified on every server instead of the dialled host
}

// applyTo modifies the configuration that go-redis derived from the URL, which is nil unless the scheme is rediss.
func (t TLSConfig) applyTo(config *tls.Config) error {
	switch {
	case config == nil && t != TLSConfig{}:
		return errors.New("Config.TLS.CAFile, Config.TLS.CertFile, Config.TLS.KeyFile and Config.TLS.ServerName require a Config.URL that starts with rediss://")
	case config == nil:
		return nil
	case (t.CertFile == "") != (t.KeyFile == ""):
		return errors.New("Config.TLS.CertFile and Config.TLS.KeyFile must be set together")
	}
	// go-redis sets the URL's first host for all servers. If the name is empty, crypto/tls verifies the dialled host.
	config.ServerName = t.ServerName
	if t.CAFile != "" {
		certificates, err := textfile.Read(t.CAFile)
		if err != nil {
			return fmt.Errorf("read Config.TLS.CAFile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("Config.TLS.CAFile is %q, which contains no certificate; expected PEM blocks of type CERTIFICATE", t.CAFile)
		}
	}
	if t.CertFile == "" {
		return nil
	}
	var latest atomic.Pointer[tls.Certificate]
	reload := func() error {
		certificate, err := textfile.LoadKeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return fmt.Errorf("read Config.TLS.CertFile and Config.TLS.KeyFile: %w", err)
		}
		latest.Store(&certificate)
		return nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		_ = reload() // the two files may not match in the middle of a renewal
		return latest.Load(), nil
	}
	return reload()
}
