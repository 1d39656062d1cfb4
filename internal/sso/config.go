// Package sso is the console's OpenID Connect relying party: the authorization code flow with PKCE,
// and the mapping of a person's groups to a role.
package sso

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// Config describes the provider and this service's registration with it.
type Config struct {
	Issuer                 string
	ClientID, ClientSecret string
	// Scopes are requested in addition to openid. If there are none, the provider's metadata selects them.
	Scopes []string
	// GroupsClaim is the name of a claim, or a dot-separated path into one.
	GroupsClaim string
	// Grants are in order of precedence.
	Grants          []auth.Grant
	SessionLifetime time.Duration
	RootCAs         *x509.CertPool // nil for the system's
}

// ParseGrant parses GROUP=ROLE or GROUP=ROLE:TENANT. GROUP may contain "=", as an LDAP distinguished name does.
func ParseGrant(text string) (auth.Grant, error) {
	index := strings.LastIndex(text, "=")
	group := strings.TrimSpace(text[:max(index, 0)])
	if group == "" {
		return auth.Grant{}, errors.New("expected GROUP=ROLE or GROUP=ROLE:TENANT")
	}
	role, tenant, hasTenant := strings.Cut(strings.TrimSpace(text[index+1:]), ":")
	grant := auth.Grant{Group: group, Role: auth.Role(role), Tenant: tenant}
	switch {
	case grant.Role != auth.Admin && grant.Role != auth.Reader && grant.Role != auth.Subscriber:
		return grant, fmt.Errorf("the role is %q; expected admin, read or subscriber", role)
	case grant.Role == auth.Subscriber && !hasTenant:
		return grant, errors.New("the subscriber role requires a tenant; expected GROUP=subscriber:TENANT")
	case webhook.IsReservedTenant(tenant):
		return grant, fmt.Errorf("the tenant %q is reserved; expected a name that does not start with _", tenant)
	case hasTenant:
		return grant, webhook.CheckTenantName("tenant", tenant)
	}
	return grant, nil
}

// CheckIssuer returns an error unless text is an issuer identifier, as OpenID Connect Core section 2 defines it.
func CheckIssuer(text string) error {
	issuer, err := url.Parse(text)
	switch {
	case err != nil || issuer.User != nil || strings.ContainsAny(text, "?#"):
		return errors.New("expected an https:// URL without credentials, a query or a fragment")
	case strings.Contains(issuer.Path, "/.well-known/"):
		return fmt.Errorf("%q is the discovery document; expected the part before /.well-known/", text)
	}
	return checkEncrypted(issuer)
}

// checkEncrypted rejects a URL through which codes, tokens or signing keys would cross a network in clear text.
func checkEncrypted(target *url.URL) error {
	host := target.Hostname()
	address, _ := netip.ParseAddr(host) // the zero address is not a loopback address
	if target.Scheme == "https" && host != "" || target.Scheme == "http" && (host == "localhost" || address.IsLoopback()) {
		return nil
	}
	return fmt.Errorf("the URL is %q; expected https://, or http:// with a loopback host", target.Redacted())
}
