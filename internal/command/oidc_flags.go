package command

import (
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
)

const minSessionLifetime, maxSessionLifetime = time.Second, 30 * 24 * time.Hour

// joinedMappings matches the group of "a=admin,b=read", which would otherwise be one mapping.
// It does not match a distinguished name such as CN=admin,OU=teams, whose last component has a value.
var joinedMappings = regexp.MustCompile(`=(admin|read|subscriber)(:[^=]*)?[, ][^=]*$`)

// oidcFlags holds the flags of single sign-on. Flags that need no conversion are bound directly to config.
type oidcFlags struct {
	config       sso.Config
	clientSecret keyFlags
	roles        []string
	scopes       string
	caFile       string
}

func (f *oidcFlags) register(flags *pflag.FlagSet) {
	f.config.SessionLifetime = 12 * time.Hour
	flags.StringVar(&f.config.Issuer, "oidc-issuer", "", "offer single sign-on to the console with the OpenID Connect provider at this `URL`")
	flags.StringVar(&f.config.ClientID, "oidc-client-id", "", "client `id` at that provider")
	f.clientSecret.register(flags, "oidc-client-secret", "client `secret` at that provider")
	flags.StringArrayVar(&f.roles, "oidc-role", nil, "give a group's members a role, as `GROUP=ROLE[:TENANT]`; repeatable, and the first match applies")
	flags.StringVar(&f.config.GroupsClaim, "oidc-groups-claim", "groups", "`claim` that lists a person's groups")
	flags.StringVar(&f.scopes, "oidc-scopes", "", "comma-separated `scopes` to request besides openid (default profile, email and, if the provider lists it, groups)")
	flags.Var((*durationValue)(&f.config.SessionLifetime), "oidc-session-lifetime", "how long a single sign-on session lasts")
	flags.StringVar(&f.caFile, "oidc-tls-ca", "", "PEM `file` with the CA certificates of the provider (default the system's)")
}

// resolve returns nil if single sign-on is off.
func (f *oidcFlags) resolve() (*sso.Config, error) {
	config := f.config
	if config.Issuer == "" {
		if config.ClientID != "" || f.clientSecret.isSet() || len(f.roles) > 0 {
			return nil, errors.New("--oidc-client-id, --oidc-client-secret and --oidc-role require --oidc-issuer")
		}
		return nil, nil
	}
	err := sso.CheckIssuer(config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("--oidc-issuer: %w", err)
	}
	if config.ClientSecret, err = f.clientSecret.read(); err != nil {
		return nil, err
	}
	if config.Grants, err = parseGrants(f.roles); err != nil {
		return nil, err
	}
	switch {
	case config.ClientID == "" || config.ClientSecret == "":
		return nil, errors.New("--oidc-issuer requires a non-empty --oidc-client-id and --oidc-client-secret (or --oidc-client-secret-file)")
	case len(config.Grants) == 0:
		return nil, errors.New("--oidc-issuer requires at least one --oidc-role, such as webhook-admins=admin; a person with no mapped group is denied")
	case config.GroupsClaim == "":
		return nil, errors.New("--oidc-groups-claim is empty; expected the name of a claim, such as groups")
	case config.SessionLifetime < minSessionLifetime || config.SessionLifetime > maxSessionLifetime:
		return nil, fmt.Errorf("--oidc-session-lifetime is %v; expected 1s to 30d", config.SessionLifetime)
	}
	config.Scopes = strings.Fields(strings.ReplaceAll(f.scopes, ",", " "))
	if f.caFile != "" {
		config.RootCAs, err = readProviderCAs(f.caFile)
	}
	return &config, err
}

// parseGrants splits each text at semicolons and line breaks, because a group's name can contain spaces and commas.
func parseGrants(texts []string) (grants []auth.Grant, err error) {
	for text := range strings.SplitSeq(strings.ReplaceAll(strings.Join(texts, ";"), "\n", ";"), ";") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		grant, err := sso.ParseGrant(text)
		if err != nil {
			return nil, fmt.Errorf("--oidc-role %q: %w", text, err)
		}
		if joinedMappings.MatchString(grant.Group) {
			return nil, fmt.Errorf("--oidc-role %q has several mappings; expected semicolons between them", text)
		}
		if slices.ContainsFunc(grants, func(other auth.Grant) bool { return other.Group == grant.Group }) {
			return nil, fmt.Errorf("--oidc-role maps the group %q twice; expected one role for each group", grant.Group)
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

func readProviderCAs(path string) (*x509.CertPool, error) {
	content, err := readTextFile(path)
	if err != nil {
		return nil, fmt.Errorf("--oidc-tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(content)) {
		return nil, fmt.Errorf("--oidc-tls-ca %s has no certificate; expected PEM with BEGIN CERTIFICATE", path)
	}
	return pool, nil
}
