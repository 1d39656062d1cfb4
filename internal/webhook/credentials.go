package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

const (
	maxOAuth2Bytes = 4 << 10
	maxPEMBytes    = 32 << 10
)

func (s *Settings) checkOAuth2() error {
	o := s.OAuth2
	if o == nil {
		return nil
	}
	if err := checkURL("oauth2.token_url", o.TokenURL); err != nil {
		return err
	}
	switch {
	case o.ClientID == "" || len(o.ClientID) > maxOAuth2Bytes:
		return apperr.InvalidField("oauth2.client_id", "must have 1 to %d bytes", maxOAuth2Bytes)
	case o.ClientSecret == Mask:
		return newMaskError("oauth2.client_secret")
	case o.ClientSecret == "" || len(o.ClientSecret) > maxOAuth2Bytes:
		return apperr.InvalidField("oauth2.client_secret", "must have 1 to %d bytes", maxOAuth2Bytes)
	case len(strings.Join(o.Scopes, " ")) > maxOAuth2Bytes:
		return apperr.InvalidField("oauth2.scopes", "must have at most %d bytes in total", maxOAuth2Bytes)
	case s.urlHasCredentials():
		return apperr.InvalidField("oauth2", "and the credentials in url would both set the Authorization header; keep one")
	}
	return o.checkParams()
}

func (s *Settings) urlHasCredentials() bool {
	_, credential, _ := cutCredential(s.URL)
	return credential != ""
}

func (s *Settings) checkTLS() error {
	if s.TLS == nil {
		return nil
	}
	_, err := s.TLS.Config(x509.NewCertPool())
	return err
}

// Config returns a client's TLS configuration. If t.CA is set, it is added to roots, which becomes RootCAs.
func (t *TLS) Config(roots *x509.CertPool) (*tls.Config, error) {
	switch {
	case len(t.CA)+len(t.ClientCert)+len(t.ClientKey) > maxPEMBytes:
		return nil, apperr.InvalidField("tls", "contains more than 32 KiB of PEM")
	case t.ClientKey == Mask:
		return nil, newMaskError("tls.client_key")
	case (t.ClientCert == "") != (t.ClientKey == ""):
		return nil, apperr.InvalidField("tls", "requires both client_cert and client_key, or neither")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		if !roots.AppendCertsFromPEM(trimBOM(t.CA)) {
			return nil, apperr.InvalidField("tls.ca", "contains no PEM certificate, which starts with the line -----BEGIN CERTIFICATE-----")
		}
		config.RootCAs = roots
	}
	if t.ClientCert != "" {
		pair, err := tls.X509KeyPair(trimBOM(t.ClientCert), trimBOM(t.ClientKey))
		if err != nil {
			return nil, apperr.InvalidField("tls", "requires a client_cert and its unencrypted client_key in PEM: %s", strings.TrimPrefix(err.Error(), "tls: "))
		}
		// With config.Certificates, crypto/tls would omit a certificate whose issuer is not among the server's acceptable CAs.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// trimBOM removes the UTF-8 byte order mark that some editors add.
func trimBOM(text string) []byte { return []byte(strings.TrimPrefix(text, "\ufeff")) }
