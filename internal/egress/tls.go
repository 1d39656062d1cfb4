package egress

import (
	"crypto/tls"
	"slices"
)

// legacyCipherSuites are TLS 1.2 suites that curl offers and crypto/tls omits by default. Older IIS servers and
// load balancers accept no others. crypto/tls lists them last in its ClientHello.
var legacyCipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256,
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
}

// withCompatibleTLS returns a copy of config that also accepts legacyCipherSuites and renegotiation.
func withCompatibleTLS(config *tls.Config) *tls.Config {
	config = config.Clone()
	// IIS and Azure API Management request the client certificate by renegotiation, after they have read the path.
	// That can happen for each request on a connection. crypto/tls rejects a changed server certificate.
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	config.CipherSuites = slices.Clone(legacyCipherSuites)
	for _, suite := range tls.CipherSuites() {
		config.CipherSuites = append(config.CipherSuites, suite.ID)
	}
	return config
}
