package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/oidctest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const singleSignOnPath = "/console/sign-in/oidc"

func setGroups(provider *oidctest.Provider, groups ...string) {
	provider.SetBehavior(oidctest.Behavior{IDToken: oidctest.Claims{"groups": groups}})
}

// getRedirect returns the response to a GET of target, and the URL that it redirects to.
func (b *browserClient) getRedirect(target string) (*page, *url.URL) {
	b.t.Helper()
	client := &http.Client{Jar: b.client.Jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response := (&browserClient{b.t, "", client, b.header}).get(target)
	location, err := response.Location()
	if err != nil {
		b.t.Fatalf("%s returned %s; expected a redirect: %.500s", target, response.Status, getText(response.root))
	}
	return response, location
}

// getCallbackPath starts a sign-in, and returns the path and query that the provider redirects to.
func (b *browserClient) getCallbackPath(next string) string {
	b.t.Helper()
	_, authorizationURL := b.getRedirect(b.origin + singleSignOnPath + "?next=" + url.QueryEscape(next))
	_, callbackURL := b.getRedirect(authorizationURL.String())
	return callbackURL.RequestURI()
}

func TestSingleSignOn(t *testing.T) { //nolint:tparallel // each subtest reconfigures the shared provider
	t.Parallel()
	provider := oidctest.Start(t, oidctest.Behavior{IsDown: true})
	node := testbed.StartWith(t, testbed.Options{Env: []string{
		"RECAPITO_OIDC_ISSUER=" + provider.URL, "RECAPITO_OIDC_CLIENT_ID=" + oidctest.ClientID, "RECAPITO_OIDC_CLIENT_SECRET=" + oidctest.ClientSecret,
		"RECAPITO_OIDC_ROLE=admins=admin;support team=read;acme=subscriber:acme",
	}})
	signInAs := func(t *testing.T, groups ...string) *page {
		setGroups(provider, groups...)
		return newBrowserClient(t, node).get(singleSignOnPath)
	}
	expectSignedOut := func(b *browserClient) {
		b.t.Helper()
		b.get("/console/tenants").expect(200, "Sign in with SSO")
	}

	t.Run("a provider outage affects only single sign-on", func(t *testing.T) {
		node.WaitForLog("single sign-on is unavailable")
		receiver := testbed.NewReceiver(t)
		node.Subscribe("acme", receiver.URL, nil)
		receiver.WaitForIDs(node.Publish("acme", "order.paid", "{}"))
		newBrowserClient(t, node).get(singleSignOnPath).expect(503, "identity provider is unavailable").
			submit("Sign in", "key", node.Key).expect(200, "Root key")
	})

	t.Run("the person is the actor", func(t *testing.T) {
		home := signInAs(t, "support team", "admins").expect(200, "ada@example.com")
		home.get("/console/keys").submit("Create key", "name", "deploy", "role", "publish").expect(200, "rk_")
		for _, action := range []string{"session.started", "api_key.created"} {
			entries := node.Get("/v1/audit?actor=ada@example.com&action=" + action).ExpectStatus(200)
			actual := []string{entries.Text("items.0.actor.type"), entries.Text("items.0.actor.id"), entries.Text("items.0.actor.role"), entries.Text("items.0.source_address")}
			if expected := []string{"user", "user-1", "admin", "127.0.0.1"}; !slices.Equal(actual, expected) {
				t.Errorf("%s: actor and address = %q, expected %q", action, actual, expected)
			}
		}
		link := home.post("/console/tenants/acme/portal-links", "expires_in", "24h").expect(200)
		_, token, _ := strings.Cut(link.source, "#rp_")
		newBrowserClient(t, node).post("/portal/enter", "token", "rp_"+token[:26]).expect(200, "Endpoints")
	})

	t.Run("the role applies", func(t *testing.T) {
		signInAs(t, "support team").post("/console/keys", "name", "deploy", "role", "admin").expect(403)
		customer := signInAs(t, "acme")
		customer.get("/console/tenants/acme/endpoints").expect(200)
		customer.get("/console/tenants/other/endpoints").expect(404)
		node.Do(http.MethodDelete, "/v1/tenants/acme", nil)
		expectSignedOut(customer.browserClient)
	})

	t.Run("no mapped group is denied", func(t *testing.T) {
		expectSignedOut(signInAs(t, "<b>sales</b>").expect(403, "ada@example.com is in no group", "<b>sales</b>").browserClient)
		node.WaitForLog("single sign-on denied")
		if metrics := string(node.Get("/metrics").Body); !strings.Contains(metrics, `recapito_oidc_sign_ins_total{result="denied"} 1`) {
			t.Error(`expected recapito_oidc_sign_ins_total{result="denied"} to be 1`)
		}
	})

	t.Run("a callback works once, in the browser that started it", func(t *testing.T) {
		setGroups(provider, "admins")
		owner, other := newBrowserClient(t, node), newBrowserClient(t, node)
		callbackPath := owner.getCallbackPath("//127.0.0.1:1/console")
		other.getCallbackPath("")
		expectSignedOut(other.get(callbackPath).expect(400, "another browser").browserClient)
		if home := owner.get(callbackPath).expect(200, "ada@example.com"); home.Request.URL.String() != node.URL+"/console" {
			t.Errorf("redirected to %s, expected the console's home page", home.Request.URL)
		}
		owner.get(callbackPath).expect(400, "already used")
	})

	t.Run("tabs sign in independently", func(t *testing.T) {
		b := newBrowserClient(t, node)
		var callbackPaths []string
		for range 6 {
			callbackPaths = append(callbackPaths, b.getCallbackPath("/console/keys"))
		}
		b.get(callbackPaths[0]).expect(400) // at most five are pending
		b.get(callbackPaths[1]).expect(200, "Create key")
		b.get(callbackPaths[5]).expect(200, "Create key")
	})

	t.Run("across nodes", func(t *testing.T) {
		peer := node.StartPeer("--public-url", node.URL, "--oidc-role", "admins=admin")
		b := newBrowserClient(t, peer) // cookies are not specific to a port, as behind a load balancer
		callbackPath := b.getCallbackPath("")
		b.origin = node.URL
		b.get(callbackPath).expect(200, "ada@example.com")
		b.origin = peer.URL
		home := b.get("/console").expect(200, "ada@example.com")

		cookies := b.client.Jar.Cookies(home.Request.URL)
		home.submit("Sign out")
		b.client.Jar.SetCookies(home.Request.URL, cookies)
		expectSignedOut(b)

		reader := signInAs(t, "support team").expect(200, "ada@example.com").browserClient
		reader.origin = peer.URL // which does not map that group
		expectSignedOut(reader)
	})

	t.Run("cookies are Secure behind a TLS proxy", func(t *testing.T) {
		setGroups(provider, "admins")
		node.Restart("--public-url", "https://127.0.0.1")
		b := newBrowserClient(t, node)
		start, authorizationURL := b.getRedirect(node.URL + singleSignOnPath)
		_, callbackURL := b.getRedirect(authorizationURL.String())
		b.client.Jar = nil
		b.header.Set("Cookie", start.Cookies()[0].Name+"="+start.Cookies()[0].Value)
		callback, _ := b.getRedirect(node.URL + callbackURL.RequestURI())
		for _, cookie := range slices.Concat(start.Cookies(), callback.Cookies()) {
			if !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
				t.Errorf("expected Secure, HttpOnly and SameSite=Lax: %s", cookie)
			}
		}
	})

	if strings.Contains(node.Logs(), oidctest.ClientSecret) {
		t.Error("the log contains the client secret")
	}
}
