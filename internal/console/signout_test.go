package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// newClientWithCookie returns a client that always sends cookie, ignores Set-Cookie and does not follow redirects.
func newClientWithCookie(t *testing.T, node *testbed.Node, cookie *http.Cookie) *browserClient {
	browser := newBrowserClient(t, node)
	browser.client.Jar = nil
	browser.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	browser.header.Set("Cookie", cookie.Name+"="+cookie.Value)
	return browser
}

func (browser *browserClient) waitForStatus(path string, expected int) {
	browser.t.Helper()
	testbed.WaitUntil(browser.t, func() error {
		if status := browser.get(path).StatusCode; status != expected {
			return fmt.Errorf("%s returned %d, expected %d", path, status, expected)
		}
		return nil
	})
}

func TestSignOutInvalidatesOnlyThatSession(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	peer := node.StartPeer()
	for name, testCase := range map[string]struct {
		loginPath, field, token, page string
		rejectedStatus                int
	}{
		"root key":    {"/console/sign-in", "key", node.Key, "/console/keys", 303},
		"API key":     {"/console/sign-in", "key", createKey(node, "read", ""), "/console/keys", 303},
		"portal link": {"/portal/enter", "token", createLinkToken(node, "acme", "1h"), "/portal/acme/endpoints", 401},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			signIn := func() *http.Cookie {
				return postForCookie(newBrowserClient(t, node), testCase.loginPath, testCase.field, testCase.token)
			}
			earlier, cookie := signIn(), signIn()
			nodeBrowser, peerBrowser := newClientWithCookie(t, node, cookie), newClientWithCookie(t, peer, cookie)
			peerBrowser.get(testCase.page).expect(200)
			nodeBrowser.get(testCase.page).submit("Sign out").expect(303)

			nodeBrowser.get(testCase.page).expect(testCase.rejectedStatus)
			peerBrowser.waitForStatus(testCase.page, testCase.rejectedStatus)
			peerBrowser.post(cookie.Path + "/sign-out").expect(303)
			newClientWithCookie(t, peer, earlier).get(testCase.page).expect(200)
			newClientWithCookie(t, peer, signIn()).get(testCase.page).expect(200)
		})
	}
}

func TestSignOutRecordsAreBoundedAndExported(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	token := createLinkToken(node, "acme", "1h")
	signIn := func() *http.Cookie { return postForCookie(newBrowserClient(t, node), "/portal/enter", "token", token) }
	var signedOut []*http.Cookie
	for i := range 130 {
		signedOut = append(signedOut, signIn())
		newClientWithCookie(t, node, signedOut[i]).post("/portal/acme/sign-out").expect(303)
	}
	active := signIn()

	runCommand := func(target *testbed.Node, args ...string) {
		cmd := testbed.NewCommand(t, args...)
		cmd.Env = append(cmd.Env, target.StoreEnv()...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("recapito %s: %v\n%s", args[0], err, output)
		}
	}
	file, restored := filepath.Join(t.TempDir(), "backup.jsonl"), testbed.New(t, testbed.Options{})
	runCommand(node, "export", file)
	runCommand(restored, "import", file)
	restored.Restart()
	for _, cookie := range signedOut {
		newClientWithCookie(t, restored, cookie).get("/portal/acme/endpoints").expect(401)
	}
	newClientWithCookie(t, restored, active).get("/portal/acme/endpoints").expect(200)

	backup, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	record := regexp.MustCompile(`"sign-outs".*"expires_at".*"\[(.*)\]"`).FindAllSubmatch(backup, -1)
	if len(record) != 1 || strings.Count(string(record[0][1]), ",") != 99 {
		t.Errorf("expected one expiring record of 100 sign-outs in\n%s", backup)
	}
}

func TestSignOutDuringOutageWarnsThatCookieRemainsValid(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	browser := signInToConsole(t, node, node.Key)
	node.Redis.Kill()
	browser.post("/console/sign-out").expect(503, "a copy of its cookie")
	browser.get("/console/keys").expect(200, "Sign in")
}
