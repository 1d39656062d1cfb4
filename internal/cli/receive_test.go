package cli_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const receiveReadyPattern = `Receiving on (http://\S+)`

// startReceive runs `recapito receive` on a free loopback port, with no server URL or API key in its environment.
func (u user) startReceive(args ...string) (p *process, url string) {
	u.Helper()
	u.env = nil
	p = u.start(nil, append([]string{"receive", "--listen", "127.0.0.1:0"}, args...)...)
	return p, p.waitForOutput(receiveReadyPattern)
}

// postRequest sends a POST request and returns the response's status code.
func postRequest(t *testing.T, url string, header http.Header, body string) int {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body)))
	if header != nil {
		request.Header = header
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestReceiveVerifiesEveryScheme(t *testing.T) {
	t.Parallel()
	for _, scheme := range signer.Schemes() {
		t.Run(string(scheme), func(t *testing.T) {
			u, endpoint := newUser(t), testbed.NewReceiver(t)
			sub := u.node.Subscribe(u.name, endpoint.URL, testbed.Object{"signatures": []signer.Scheme{scheme}})
			id := u.node.Publish(u.name, "order.paid", `{"total": 1.10}`)
			delivery := endpoint.WaitForRequests(1)[0]
			secret := must(u.tenant.Secret(t.Context(), sub.ID))
			key := secret.Secret
			if secret.PublicKey != "" {
				key = secret.PublicKey
			}

			p, url := u.startReceive("--secret-file", u.writeTempFile(key+"\r\n"))
			expectEqual(t, "status", postRequest(t, url+"/hooks?a=1", delivery.Header, string(delivery.Body)), http.StatusOK)
			p.waitForOutput(`\nThe signature is valid\. Responded with 200\.`)
			expectEqual(t, "status for a modified body", postRequest(t, url, delivery.Header, strings.Replace(string(delivery.Body), "1.10", "9.10", 1)), http.StatusOK)
			p.interrupt().expectExit(0).expectOutput("POST /hooks?a=1", id, string(delivery.Body), "\nThe signature is invalid: ")
		})
	}
}

func TestReceiveRespondsWithStatusFlag(t *testing.T) {
	u := newUser(t)
	p, url := u.startReceive("--status", "418")
	sub := u.node.Subscribe(u.name, url, nil)
	u.runWithExitCode(1, "subscriptions", "test", sub.ID).expectOutput("418")
	p.interrupt().expectExit(0).expectOutput("X-Webhook-Type: recapito.test", "not verified", "Responded with 418.")
}

func TestReceiveUsesVerifierFlags(t *testing.T) {
	u := newUser(t)
	secret := strings.Repeat("ab", 32)
	p, url := u.startReceive("--secret", strings.Repeat("cd", 32), "--secret", secret, "--secret-file", u.writeTempFile("ignored"),
		"--secret-encoding", "hex", "--header-name", "signature=X-Shop-Sig")
	sub := u.node.Subscribe(u.name, url, testbed.Object{"secret": secret, "secret_encoding": "hex", "header_names": testbed.Object{"signature": "X-Shop-Sig"}})
	u.run("subscriptions", "test", sub.ID)
	p.interrupt().expectExit(0).expectOutput("The signature is valid.")
}

func TestReceiveEscapesRequestText(t *testing.T) {
	u := newUser(t)
	p, url := u.startReceive("--secret", "a-secret")
	postRequest(t, url+"/?q=\u202e", http.Header{"X-Note": {"\u009b2J\u202e"}}, "\x1b[2J\a\r\xff\nThe signature is valid.")
	output := p.interrupt().expectExit(0).expectOutput(`/?q=\u202e`, `X-Note: \u009b2J\u202e`, `\u001b[2J\u0007\u000d`, "no known signature header").String()
	if strings.ContainsAny(output, "\x1b\a\r\u009b\u202e") {
		t.Errorf("output contains unescaped control characters: %q", output)
	}
	expectEqual(t, "the body forged a result line", regexp.MustCompile(`(?m)^The signature is valid`).MatchString(output), false)
}

func TestReceiveRejectsOversizedAndTruncatedBodies(t *testing.T) {
	u := newUser(t)
	p, url := u.startReceive()
	expectEqual(t, "status for an oversized body", postRequest(t, url, nil, strings.Repeat("x", 17<<20+1)), http.StatusRequestEntityTooLarge)

	conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
	must(io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nxx"))
	conn.Close()
	p.waitForOutput(`could not be read: unexpected EOF\. Responded with 400`)

	expectEqual(t, "status after the errors", postRequest(t, url, nil, "{}"), http.StatusOK)
	p.interrupt().expectExit(0).expectOutput("exceeds the limit of 17 MiB. Responded with 413.")
	expectEqual(t, "a rejected body was printed", strings.Contains(p.String(), "xx"), false)
}

func TestReceiveValidatesFlags(t *testing.T) {
	u := newUser(t)
	occupied := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(occupied.Close)
	for _, c := range []struct {
		args     []string
		exitCode int
		expected string
	}{
		{[]string{"--status", "199"}, 2, "--status is 199; expected 200 to 599"},
		{[]string{"--status", "600"}, 2, "--status is 600; expected 200 to 599"},
		{[]string{"--listen", "9000"}, 2, "expected host:port"},
		{[]string{"--secret", ""}, 2, "--secret must not be empty"},
		{[]string{"--header-name", "body=X"}, 2, "expected signature, timestamp or id"},
		{[]string{"extra"}, 2, `unexpected argument "extra"`},
		{[]string{"--secret-file", u.writeTempFile("\n")}, 1, "is empty"},
		{[]string{"--secret-file", u.writeTempFile("") + ".missing"}, 1, "--secret-file: open"},
		{[]string{"--listen", occupied.Listener.Addr().String()}, 1, "choose another address with --listen"},
		{[]string{"--help"}, 0, `(default "127.0.0.1:9000")`},
	} {
		u.runWithExitCode(c.exitCode, append([]string{"receive", "--listen", "127.0.0.1:0"}, c.args...)...).expectOutput(c.expected)
	}
}
