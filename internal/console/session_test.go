package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// postForCookie posts a form and returns the cookie that the response sets.
func postForCookie(browser *browserClient, path string, pairs ...string) *http.Cookie {
	browser.t.Helper()
	browser.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return browser.post(path, pairs...).expect(303).Cookies()[0]
}

func TestSessions(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--log-level", "debug")

	t.Run("signing in redirects to the requested page", func(t *testing.T) {
		t.Parallel()
		form := newBrowserClient(t, node).get("/console/tenants?has=dead_letters").expect(200, "Sign in")
		rejected := form.submit("Sign in", "key", "not-the-key").expect(401, "unknown, expired or revoked")
		if strings.Contains(rejected.source+node.Logs(), "not-the-key") {
			t.Error("the mistyped key was echoed or logged")
		}
		rejected.submit("Sign in", "key", createKey(node, "publish", "")).expect(403, `role "publish" may not`)
		signedIn := rejected.submit("Sign in", "key", " "+node.Key+"\n").expect(200)
		if actual := signedIn.Request.URL.RequestURI(); actual != "/console/tenants?has=dead_letters" {
			t.Errorf("redirected to %s after sign-in", actual)
		}
		signedIn.submit("Sign out").get("/console/keys").expect(200, "Sign in")
	})

	t.Run("signing in never redirects outside the console", func(t *testing.T) {
		t.Parallel()
		browser := newBrowserClient(t, node)
		browser.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		for _, next := range []string{"https://other.invalid/", "//other.invalid", `/\other.invalid`, `/console/../\other.invalid`, "/v1/status"} {
			if actual := browser.post("/console/sign-in", "key", node.Key, "next", next).Header.Get("Location"); actual != "/console" {
				t.Errorf("next=%s redirects to %s, expected /console", next, actual)
			}
		}
	})

	t.Run("the cookie is not an API key and is valid on any node", func(t *testing.T) {
		t.Parallel()
		browser := newBrowserClient(t, node)
		browser.header.Set("Origin", "https://"+node.Addr())
		cookie := postForCookie(browser, "/console/sign-in", "key", node.Key)
		if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/console" {
			t.Errorf("unexpected cookie attributes: %s", cookie)
		}
		node.WithTest(t).WithKey(cookie.Value).Get("/v1/status").ExpectStatus(401)
		peerBrowser := newBrowserClient(t, node.StartPeer())
		peerBrowser.header.Set("Cookie", cookie.Name+"="+cookie.Value)
		peerBrowser.get("/console/keys").expect(200, "New key")
		peerBrowser.get("/portal/acme/endpoints").expect(401, "This session has ended")
	})

	t.Run("a portal cookie is valid only for its tenant", func(t *testing.T) {
		t.Parallel()
		browser := newBrowserClient(t, node)
		browser.header.Set("Sec-Fetch-Dest", "iframe")
		cookie := postForCookie(browser, "/portal/enter", "token", createLinkToken(node, "acme", "1h"))
		if !cookie.Partitioned || !cookie.Secure || cookie.SameSite != http.SameSiteNoneMode || cookie.Path != "/portal/acme" {
			t.Errorf("unexpected cookie attributes in a frame: %s", cookie)
		}
		copiedCookie := newBrowserClient(t, node)
		copiedCookie.header.Set("Cookie", fmt.Sprintf("%s=stale; %[1]s=%s", cookie.Name, cookie.Value))
		copiedCookie.get("/portal/acme/endpoints").expect(200)
		copiedCookie.get("/portal/globex/endpoints").expect(401)
		copiedCookie.get("/console/tenants/acme/endpoints").expect(200, "Sign in")
	})

	t.Run("the portal rejects API keys", func(t *testing.T) {
		t.Parallel()
		for _, key := range []string{node.Key, createKey(node, "admin", "acme"), ""} {
			newBrowserClient(t, node).post("/portal/enter", "token", key).expect(401, "This session has ended")
		}
	})

	t.Run("a session expires with its portal link", func(t *testing.T) {
		t.Parallel()
		browser, token := newBrowserClient(t, node), createLinkToken(node, "brief", "1s")
		browser.post("/portal/enter", "token", token)
		browser.waitForStatus("/portal/brief/endpoints", 401)
		browser.post("/portal/enter", "token", token).expect(401, "This session has ended")
	})

	t.Run("cross-site posts are rejected", func(t *testing.T) {
		t.Parallel()
		for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://other.invalid"} {
			browser := signInToConsole(t, node, node.Key)
			browser.header.Set(name, value)
			browser.post("/console/keys", "name", "forged", "role", "admin").expect(403, "another site")
			browser.post("/console/sign-in", "key", node.Key).expect(403, "another site")
		}
		if keys := node.WithTest(t).Get("/v1/api-keys").Body; strings.Contains(string(keys), "forged") {
			t.Errorf("a cross-site post created a key: %s", keys)
		}
	})

	t.Run("invalid requests return a descriptive error page", func(t *testing.T) {
		t.Parallel()
		newBrowserClient(t, node).post("/console/sign-in", "key", strings.Repeat("k", 20<<10)).expect(413, "larger than 16 KiB")
		browser := signInToConsole(t, node, node.Key)
		browser.post("/console/keys", "name", "\xff", "role", "read").expect(400, "not UTF-8")
		browser.send("POST", "/console/keys", formContentType, "name=%zz").expect(400, "could not be parsed")
		browser.get("/console/nothing").expect(404, "No page exists at this URL")
		browser.get("/console/tenants/"+url.PathEscape("a b")+"/endpoints").expect(422, "characters")
		browser.get("/console/keys/").expect(200, "API keys")
	})
}

func TestRouting(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	browser := signInToConsole(t, node, node.Key)

	browser.send(http.MethodHead, "/console/keys", "", "").expect(200)
	browser.send(http.MethodDelete, "/console/keys", "", "").expect(404, "No page exists at this URL")
	browser.get("/console/tenants/%61cme/endpoints").expect(200, "acme")
	browser.get("/console/tenants/%2561cme/endpoints").expect(422, "characters")
	if actual := browser.get("/console/tenants/acme//events?type=a").expect(200).Request.URL.RequestURI(); actual != "/console/tenants/acme/events?type=a" {
		t.Errorf("a path with an empty segment was served at %s, expected a redirect to the clean path", actual)
	}
	browser.get("/console/tenants//dead-letters/discard").expect(404)

	// A tenant may have the name of a static route.
	signInToPortal(t, node, "enter").get("/portal/enter/endpoints").expect(200, "No endpoints yet")
}

func TestSessionSurvivesRedisOutage(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	browser := signInToPortal(t, node, "acme")
	node.Redis.Kill()
	browser.get("/portal/acme/endpoints").expect(503)
	node.Redis.Restart()
	browser.waitForStatus("/portal/acme/endpoints", 200)
}
