package egress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

const (
	checkClientCert = "check tls.client_cert, and that the server trusts its issuer"
	reissue         = "have the certificate reissued"
	enableTLS12     = "the server supports neither TLS 1.2 nor TLS 1.3; enable one of them"
	enableCipher    = "enable a cipher suite with ECDHE and AES-GCM on the server"
)

// alertCauses maps the text that crypto/tls has for an alert from the server to its cause and remedy.
var alertCauses = map[string]string{
	"certificate required":           "it requires a client certificate; set tls.client_cert and tls.client_key",
	"bad certificate":                "the client certificate is missing or was not accepted; " + checkClientCert,
	"unknown certificate":            "the client certificate was not accepted; " + checkClientCert,
	"access denied":                  "its access rules do not allow this client; " + checkClientCert,
	"unknown certificate authority":  "it does not trust the client certificate's issuer; add that CA on the server, or add the intermediates to tls.client_cert",
	"expired certificate":            "the client certificate has expired or is not valid yet; renew tls.client_cert",
	"revoked certificate":            "the client certificate is revoked; replace tls.client_cert",
	"unsupported certificate":        "the client certificate has the wrong key type or purpose; use one that allows clientAuth",
	"error decrypting message":       "it could not verify a signature; check the chain in tls.client_cert",
	"protocol version not supported": enableTLS12,
	"insufficient security level":    "it accepts none of the offered cipher suites; " + enableCipher,
	"unrecognized name":              "it has no certificate for the URL's host name (SNI); correct the URL, or add that name on the server",
	"no application protocol":        `it accepts none of the offered HTTP versions (ALPN); check the port, and http_version`,
	"internal error":                 "it may have no certificate for the URL's host name; see the server's log",
	// TLS 1.2 has one alert for these three causes.
	"handshake failure": "it requires a client certificate, shares no cipher suite, or has no certificate for this host name; " +
		"set tls.client_cert, or " + enableCipher,
}

// invalidCertificateCauses completes "the TLS certificate ". Expired is described separately, with its date.
var invalidCertificateCauses = map[x509.InvalidReason]string{
	x509.NotAuthorizedToSign:           "was signed by a certificate that is not a CA; " + reissue + " by a CA",
	x509.CANotAuthorizedForThisName:    "has a name that its CA's name constraints exclude; " + reissue + " by another CA",
	x509.TooManyIntermediates:          "has a longer chain than its CA's path length allows; " + reissue,
	x509.IncompatibleUsage:             "is not for servers; " + reissue + " with the extended key usage serverAuth",
	x509.CANotAuthorizedForExtKeyUsage: "is from a CA that may not issue server certificates; " + reissue + " by another CA",
}

// untypedTLSCauses lists errors for which crypto/tls and crypto/x509 export no types, by a part of their text.
var untypedTLSCauses = []struct{ text, description string }{
	{"unsupported protocol version", enableTLS12},
	{"negative serial number", "the TLS certificate has a negative serial number; " + reissue},
	{"failed to parse certificate from server", "the TLS certificate is malformed or has an unsupported key type; " + reissue},
	{"RSA key larger than", "the TLS certificate has an RSA key of more than 8192 bits; " + reissue + " with a smaller key"},
	{"insecure key size", "the TLS certificate has an RSA key of fewer than 1024 bits; " + reissue + " with at least 2048"},
	{"unsupported type of public key", "the TLS certificate has an unsupported key type; " + reissue + " with an RSA, ECDSA or Ed25519 key"},
	{"invalid signature by the server certificate", "the server's private key does not match its TLS certificate; install the matching pair"},
	{"certificate used with invalid signature algorithm", "the server signed the TLS handshake with SHA-1 or another unsupported algorithm; enable SHA-256 on it"},
	{"identity changed during renegotiation", "the server changed its certificate during TLS renegotiation; configure one certificate for the host"},
	{"renegotiation extension", "the server does not implement secure renegotiation (RFC 5746) correctly; update its TLS library"},
	{"peer doesn't support", "the server accepts no signature algorithm for the key type of tls.client_cert; use a certificate with another key type"},
	{"unconfigured cipher suite", "the server chose a TLS cipher suite that was not offered; " + enableCipher},
	{"unsupported curve", "the server chose an unsupported TLS curve; enable X25519 or P-256 on it"},
	{"unoffered curve", "the server chose an unsupported TLS curve; enable X25519 or P-256 on it"},
	{"ALPN", `the server chose a protocol that was not offered (ALPN); try http_version "1.1"`},
	{"downgrade attempt", "a device between the sender and the server downgraded the TLS version; check firewalls that inspect TLS"},
	{"bad record MAC", "TLS data was corrupted in transit; check proxies and firewalls in front of the server"},
}

// describeTLSError returns the cause and the remedy of a TLS failure, or "" if err is not one.
// It includes no text from the peer.
func describeTLSError(err error) string {
	if verification, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return describeCertificateError(verification)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not use TLS on that port; correct the URL's port, or enable TLS on the server"
	}
	op, _ := errors.AsType[*net.OpError](err)
	if op != nil && op.Op == "remote error" {
		alert := strings.TrimPrefix(op.Err.Error(), "tls: ")
		if cause, known := alertCauses[alert]; known {
			return fmt.Sprintf("the server rejected the TLS handshake (%s): %s", alert, cause)
		}
		return fmt.Sprintf("the server rejected the TLS handshake (%s); see the server's log", alert)
	}
	text := err.Error()
	if !strings.Contains(text, "tls: ") || strings.Contains(text, "malformed HTTP") { // the latter quotes the peer
		return ""
	}
	for _, cause := range untypedTLSCauses {
		if strings.Contains(text, cause.text) {
			return cause.description
		}
	}
	return "the server violated the TLS protocol; check it with openssl s_client, and update its TLS library"
}

func describeCertificateError(err *tls.CertificateVerificationError) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		if invalid.Reason == x509.Expired {
			return describeValidityPeriod(invalid.Cert, err.UnverifiedCertificates[0])
		}
		if cause, known := invalidCertificateCauses[invalid.Reason]; known {
			return "the TLS certificate " + cause
		}
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return describeHostnameError(mismatch)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return describeUnknownAuthority(err)
	}
	if _, ok := errors.AsType[x509.UnhandledCriticalExtension](err); ok {
		return "the TLS certificate has an unsupported critical extension; " + reissue + " without it"
	}
	if _, ok := errors.AsType[x509.SystemRootsError](err); ok {
		return "the sender has no root certificates; its operator must install the ca-certificates package"
	}
	return "the TLS certificate has no valid chain; check it with openssl verify, and " + reissue
}

func describeValidityPeriod(certificate, leaf *x509.Certificate) string {
	subject, remedy := "the TLS certificate", "renew it"
	if !certificate.Equal(leaf) {
		subject, remedy = "a CA certificate in the TLS chain", "update the server's chain or tls.ca"
	}
	if time.Now().Before(certificate.NotBefore) {
		return fmt.Sprintf("%s is not valid until %s; check the clock of its issuer", subject, certificate.NotBefore.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("%s expired at %s; %s", subject, certificate.NotAfter.UTC().Format(time.RFC3339), remedy)
}

func describeHostnameError(err x509.HostnameError) string {
	switch certificate := err.Certificate; {
	case len(certificate.DNSNames)+len(certificate.IPAddresses) == 0:
		return "the TLS certificate has no subject alternative name (SAN), and its common name is ignored; " + reissue + " with the host as a SAN"
	case net.ParseIP(strings.Trim(err.Host, "[]")) != nil:
		return "the TLS certificate is not for this IP address; use a host name from the certificate in the URL"
	default:
		return "the TLS certificate is for another host name; correct the URL, or add its host to the certificate"
	}
}

// describeUnknownAuthority tells apart the causes that crypto/x509 reports as one error.
func describeUnknownAuthority(err *tls.CertificateVerificationError) string {
	const untrusted = "the TLS certificate is not from a trusted authority: "
	chain := err.UnverifiedCertificates
	switch leaf, text := chain[0], err.Error(); {
	case strings.Contains(text, "insecure algorithm"):
		return "the TLS certificate's chain is signed with SHA-1 or MD5; " + reissue + " with SHA-256"
	case strings.Contains(text, "parent certificate cannot sign"):
		return "the TLS certificate " + invalidCertificateCauses[x509.NotAuthorizedToSign]
	case string(leaf.RawIssuer) == string(leaf.RawSubject):
		return untrusted + "it is self-signed; set tls.ca to it, or use a public CA"
	case len(chain) == 1:
		return untrusted + "the server sent no intermediate certificate; send the whole chain, or set tls.ca if the authority is private"
	default:
		return untrusted + "its chain ends at an unknown CA; set tls.ca to that CA, or send the whole chain"
	}
}
