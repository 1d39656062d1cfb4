package brokerurl

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/recapito/recapito/internal/textfile"
)

const (
	caOption         = "tls_ca"
	certOption       = "tls_cert"
	keyOption        = "tls_key"
	serverNameOption = "tls_server_name"
)

var tlsOptionNames = []string{caOption, certOption, keyOption, serverNameOption}

// CheckTLS validates the TLS options and their files. remedy says how to enable TLS if usesTLS is false.
func (u *URL) CheckTLS(usesTLS bool, remedy string) error {
	if index := slices.IndexFunc(tlsOptionNames, u.Options.Has); index >= 0 && !usesTLS {
		return fmt.Errorf("the option %s requires TLS; %s", tlsOptionNames[index], remedy)
	}
	_, err := u.LoadTLSConfig()
	return err
}

// HasClientCertificate reports whether the options name a client certificate.
func (u *URL) HasClientCertificate() bool { return u.Options.Has(certOption) }

// LoadTLSConfig reads the options' files. Calling it for each connection picks up renewed certificates.
func (u *URL) LoadTLSConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: u.Options.Get(serverNameOption)}
	if path := u.Options.Get(caOption); path != "" {
		certificates, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", caOption, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s is %q, which contains no certificate; expected PEM blocks of type CERTIFICATE", caOption, path)
		}
	}
	if u.HasClientCertificate() != u.Options.Has(keyOption) {
		return nil, errors.New("the options " + certOption + " and " + keyOption + " must be set together")
	}
	if u.HasClientCertificate() {
		certificate, err := textfile.LoadKeyPair(u.Options.Get(certOption), u.Options.Get(keyOption))
		if err != nil {
			return nil, fmt.Errorf("read %s and %s: %w", certOption, keyOption, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
