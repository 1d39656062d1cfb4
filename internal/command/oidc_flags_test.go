package command

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
)

func resolveOIDCFlags(t *testing.T, args ...string) (*sso.Config, error) {
	t.Helper()
	var oidc oidcFlags
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	oidc.register(flags)
	if err := flags.Parse(append([]string{"--oidc-issuer=http://127.0.0.1", "--oidc-client-id=id", "--oidc-client-secret=secret"}, args...)); err != nil {
		t.Fatal(err)
	}
	return oidc.resolve()
}

func TestOIDCRolesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	config, err := resolveOIDCFlags(t, "--oidc-role=Domain Admins = admin; CN=admin,OU=teams=read\r\n/acme/dev=subscriber:org:acme;", "--oidc-role=acme=admin:acme")
	if err != nil {
		t.Fatal(err)
	}
	expected := []auth.Grant{
		{Group: "Domain Admins", Role: auth.Admin},
		{Group: "CN=admin,OU=teams", Role: auth.Reader},
		{Group: "/acme/dev", Role: auth.Subscriber, Tenant: "org:acme"},
		{Group: "acme", Role: auth.Admin, Tenant: "acme"},
	}
	if !slices.Equal(config.Grants, expected) {
		t.Errorf("grants = %+v, expected %+v", config.Grants, expected)
	}
}

func TestInvalidOIDCFlags(t *testing.T) {
	t.Parallel()
	for args, expected := range map[string]string{
		"":                                              "at least one --oidc-role",
		"--oidc-issuer=":                                "require --oidc-issuer",
		"--oidc-issuer=id.example.com":                  "expected https://",
		"--oidc-client-secret=":                         "non-empty",
		"--oidc-role=admins":                            "expected GROUP=ROLE",
		"--oidc-role==admin":                            "expected GROUP=ROLE",
		"--oidc-role=a=publish":                         `the role is "publish"`,
		"--oidc-role=a=subscriber":                      "requires a tenant",
		"--oidc-role=a=admin:":                          "tenant",
		"--oidc-role=a=read:_system":                    "is reserved",
		"--oidc-role=a=admin,b=read":                    "expected semicolons",
		"--oidc-role=a=admin;a=read":                    "twice",
		"--oidc-role=a=read --oidc-session-lifetime=0s": "expected 1s to 30d",
		"--oidc-role=a=read --oidc-tls-ca=oidc_flags_test.go": "has no certificate",
	} {
		if _, err := resolveOIDCFlags(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected it to contain %q", args, err, expected)
		}
	}
}
