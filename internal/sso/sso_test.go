package sso_test

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
	"github.com/recapito/recapito/test/testutil/oidctest"
)

type (
	claims   = oidctest.Claims
	behavior = oidctest.Behavior
)

var adminClaims = claims{"groups": []string{"admins"}}

func newClient(provider *oidctest.Provider, config sso.Config) *sso.Client {
	config.Issuer, config.ClientID = provider.URL, oidctest.ClientID
	config.ClientSecret, config.GroupsClaim = cmp.Or(config.ClientSecret, oidctest.ClientSecret), cmp.Or(config.GroupsClaim, "groups")
	config.Grants = []auth.Grant{
		{Group: "admins", Role: auth.Admin},
		{Group: "/ops/on call", Role: auth.Reader},
		{Group: "example.com", Role: auth.Reader},
		{Group: "ada@example.com", Role: auth.Admin},
	}
	return sso.New(config, "http://127.0.0.1/callback")
}

// authorize starts a sign-in and returns the provider's response, without following its redirect.
func authorize(t *testing.T, provider *oidctest.Provider, client *sso.Client) (sso.Request, url.Values) {
	t.Helper()
	request, authorizationURL, err := client.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	browser := http.Client{Transport: provider.Client().Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(authorizationURL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	location, err := response.Location()
	if err != nil {
		t.Fatalf("the authorization endpoint returned %s; expected a redirect", response.Status)
	}
	return request, location.Query()
}

func signIn(t *testing.T, provider *oidctest.Provider, client *sso.Client) (auth.User, error) {
	t.Helper()
	request, response := authorize(t, provider, client)
	return client.Finish(t.Context(), request, response)
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, expected it to contain %q", err, text)
	}
}

func TestClaimsSelectRoleAndName(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		behavior
		claim, expectedGroup, expectedName string
	}{
		"the first grant applies":    {behavior: behavior{IDToken: claims{"groups": []any{"/ops/on call", 7, "admins"}}}, expectedGroup: "admins"},
		"a Keycloak group path":      {behavior: behavior{IDToken: claims{"groups": []string{"/ops/on call"}}}, expectedGroup: "/ops/on call"},
		"one group as a string":      {behavior: behavior{IDToken: claims{"groups": "admins"}}, expectedGroup: "admins"},
		"a nested claim":             {behavior: behavior{IDToken: claims{"realm_access": claims{"roles": []string{"admins"}}}}, claim: "realm_access.roles", expectedGroup: "admins"},
		"a claim named like a URL":   {behavior: behavior{IDToken: claims{"https://example.com/groups": []string{"admins"}}}, claim: "https://example.com/groups", expectedGroup: "admins"},
		"a Google Workspace domain":  {behavior: behavior{IDToken: claims{"hd": "example.com"}}, claim: "hd", expectedGroup: "example.com"},
		"a verified email address":   {behavior: behavior{IDToken: claims{"email_verified": true}}, claim: "email", expectedGroup: "ada@example.com"},
		"email verified in UserInfo": {behavior: behavior{UserInfo: claims{"email": "ada@example.com", "email_verified": "true"}}, claim: "email", expectedGroup: "ada@example.com"},
		"claims only in UserInfo": {
			behavior:      behavior{IDToken: claims{"email": nil}, UserInfo: claims{"groups": []string{"admins"}, "email": "grace@example.com"}},
			expectedGroup: "admins", expectedName: "grace@example.com",
		},
		"no name, and UserInfo is down": {
			behavior: behavior{IDToken: claims{"groups": "admins", "email": nil}, IsUserInfoDown: true}, expectedGroup: "admins", expectedName: "user-1",
		},
		"an unverified email is not the name": {
			behavior:      behavior{IDToken: claims{"groups": "admins", "email_verified": false, "preferred_username": "ada\x1b\n"}},
			expectedGroup: "admins", expectedName: "ada\ufffd\ufffd",
		},
		"app roles with a groups overage": {
			behavior: behavior{IDToken: buildOverageClaims(claims{"roles": []string{"admins"}})}, claim: "roles", expectedGroup: "admins",
		},
		"several audiences with azp": {
			behavior: behavior{IDToken: claims{"groups": "admins", "aud": []string{"project", oidctest.ClientID}, "azp": oidctest.ClientID}}, expectedGroup: "admins",
		},
		"only client_secret_post": {
			behavior:      behavior{IDToken: adminClaims, Metadata: claims{"token_endpoint_auth_methods_supported": []string{"client_secret_post"}}, RequiresSecretInBody: true},
			expectedGroup: "admins",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := oidctest.Start(t, test.behavior)
			client := newClient(provider, sso.Config{GroupsClaim: test.claim})
			user, err := signIn(t, provider, client)
			expectedName := cmp.Or(test.expectedName, "ada@example.com")
			if err != nil || user.Subject != "user-1" || user.Name != expectedName || user.Grant.Group != test.expectedGroup || !client.IsGranted(user) {
				t.Errorf("user = %+v, error = %v; expected %q in the group %q", user, err, expectedName, test.expectedGroup)
			}
		})
	}
}

// buildOverageClaims adds what Entra ID sends in place of more than 200 groups.
func buildOverageClaims(others claims) claims {
	others["_claim_names"] = claims{"groups": "src1"}
	others["_claim_sources"] = claims{"src1": claims{"endpoint": "http://127.0.0.1/getMemberObjects"}}
	return others
}

func TestPersonWithoutRoleIsDenied(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		behavior
		claim, expectedCode string
	}{
		"other groups":                    {behavior{IDToken: claims{"groups": []string{"Admins", "/admins", "/sales/admins", "/ops/on call/interns"}}}, "", "no_mapped_group"},
		"an empty list, despite UserInfo": {behavior{IDToken: claims{"groups": []string{}}, UserInfo: adminClaims}, "", "no_mapped_group"},
		"no claim":                        {behavior{}, "", "no_groups_claim"},
		"no claim and no UserInfo":        {behavior{Metadata: claims{"userinfo_endpoint": nil}}, "", "no_groups_claim"},
		"a claim of another type":         {behavior{IDToken: claims{"groups": claims{"admins": true}}}, "", "no_groups_claim"},
		"a groups overage":                {behavior{IDToken: buildOverageClaims(claims{})}, "", "groups_overage"},
		"an unverified email":             {behavior{IDToken: claims{"email_verified": false}}, "email", "no_groups_claim"},
		"another email is verified":       {behavior{UserInfo: claims{"email": "eve@example.com", "email_verified": true}}, "email", "no_mapped_group"},
		"the provider refuses":            {behavior{IDToken: adminClaims, Response: url.Values{"error": {"access_denied"}}}, "", "provider_refused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := oidctest.Start(t, test.behavior)
			user, err := signIn(t, provider, newClient(provider, sso.Config{GroupsClaim: test.claim}))
			if denial, ok := errors.AsType[*apperr.Error](err); !ok || denial.Code != test.expectedCode || user.Grant != (auth.Grant{}) {
				t.Errorf("user = %+v, error = %v; expected the denial %s", user, err, test.expectedCode)
			}
		})
	}
}

func TestInvalidResponseIsRejected(t *testing.T) {
	t.Parallel()
	for expected, behavior := range map[string]behavior{
		"state differs":          {Response: url.Values{"state": {"other"}}},
		"response's iss":         {Response: url.Values{"iss": {"http://127.0.0.1/other"}}},
		"neither code nor error": {Response: url.Values{"code": nil}},
		"invalid_grant":          {Response: url.Values{"code": {"unknown"}}},
		"verify signature":       {UsesUnpublishedKey: true},
		"signature algorithm":    {Metadata: claims{"id_token_signing_alg_values_supported": []string{"RS256", "none"}}},
		"different provider":     {IDToken: claims{"iss": "http://127.0.0.1/other"}},
		"expected audience":      {IDToken: claims{"aud": "other"}},
		`azp is "other"`:         {IDToken: claims{"azp": "other"}},
		`azp is ""`:              {IDToken: claims{"aud": []string{oidctest.ClientID, "other"}}},
		"expired":                {IDToken: claims{"exp": time.Now().Add(-time.Minute).Unix()}},
		"nonce differs":          {IDToken: claims{"nonce": nil}},
		"sub has 0 bytes":        {IDToken: claims{"sub": nil}},
		`sub is "user-2"`:        {UserInfo: claims{"sub": "user-2", "groups": "admins"}},
		"503":                    {IsUserInfoDown: true},
		"too large":              {UserInfo: claims{"groups": "admins", "picture": strings.Repeat("x", 1<<20)}},
	} {
		t.Run(expected, func(t *testing.T) {
			t.Parallel()
			if behavior.UserInfo == nil {
				behavior.UserInfo = adminClaims
			}
			provider := oidctest.Start(t, behavior)
			user, err := signIn(t, provider, newClient(provider, sso.Config{}))
			expectError(t, err, expected)
			if user != (auth.User{}) {
				t.Errorf("user = %+v, expected none", user)
			}
		})
	}
}

func TestCodeIsBoundToItsRequestAndClient(t *testing.T) {
	t.Parallel()
	provider := oidctest.Start(t, behavior{IDToken: adminClaims})
	client := newClient(provider, sso.Config{})
	request, response := authorize(t, provider, client)
	_, otherResponse := authorize(t, provider, client)
	response.Set("code", otherResponse.Get("code"))
	_, err := client.Finish(t.Context(), request, response)
	expectError(t, err, "invalid_grant")

	_, err = signIn(t, provider, newClient(provider, sso.Config{ClientSecret: "outdated"}))
	expectError(t, err, "invalid_client")
}

func TestScopes(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ supported, configured, expected string }{
		{"openid email profile", "", "openid profile email"},
		{"openid email profile groups", "", "openid profile email groups"},
		{"openid groups", "email roles", "openid email roles"},
		{"", "email openid", "email openid"},
	} {
		provider := oidctest.Start(t, behavior{Metadata: claims{"scopes_supported": strings.Fields(test.supported)}})
		_, authorizationURL, err := newClient(provider, sso.Config{Scopes: strings.Fields(test.configured)}).Start(t.Context())
		if err != nil || !strings.Contains(authorizationURL, "&scope="+url.QueryEscape(test.expected)+"&") {
			t.Errorf("%+v: URL = %s, error = %v", test, authorizationURL, err)
		}
	}
}

func TestDiscoveryRecoversAndKeysRotate(t *testing.T) {
	t.Parallel()
	provider := oidctest.Start(t, behavior{})
	client := newClient(provider, sso.Config{})
	for expected, behavior := range map[string]behavior{
		"503":                           {IsDown: true},
		"--oidc-issuer to be identical": {Metadata: claims{"issuer": provider.URL + "/"}},
		"authorization_endpoint":        {Metadata: claims{"authorization_endpoint": nil}},
	} {
		provider.SetBehavior(behavior)
		expectError(t, client.Discover(t.Context()), expected)
	}
	provider.SetBehavior(behavior{IDToken: adminClaims})
	for range 2 {
		if _, err := signIn(t, provider, client); err != nil {
			t.Fatal(err)
		}
		provider.RotateKey()
	}
}

func TestPrivateCA(t *testing.T) {
	t.Parallel()
	provider := oidctest.New(t, behavior{IDToken: adminClaims})
	provider.StartTLS()
	expectError(t, newClient(provider, sso.Config{}).Discover(t.Context()), "certificate")
	pool := x509.NewCertPool()
	pool.AddCert(provider.Certificate())
	if _, err := signIn(t, provider, newClient(provider, sso.Config{RootCAs: pool})); err != nil {
		t.Error(err)
	}
}

func TestCheckIssuer(t *testing.T) {
	t.Parallel()
	for issuer, isValid := range map[string]bool{
		"https://id.example.com/realms/main": true, "https://id.example.com/": true, "http://localhost:8080": true, "http://[::1]:8080": true,
		"http://id.example.com": false, "http://localhost.example.com": false, "id.example.com": false, "https://": false,
		"https://id.example.com?realm=main": false, "https://user:password@id.example.com": false,
		"https://id.example.com/.well-known/openid-configuration": false,
	} {
		if err := sso.CheckIssuer(issuer); (err == nil) != isValid {
			t.Errorf("CheckIssuer(%q) = %v, expected valid = %v", issuer, err, isValid)
		}
	}
}
