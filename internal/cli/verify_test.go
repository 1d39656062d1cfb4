package cli_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// captureRequest delivers one event to a new subscription, and returns the raw HTTP request.
func (u user) captureRequest(settings testbed.Object) (sub testbed.Subscription, head, body string) {
	receiver := testbed.NewReceiver(u)
	sub = u.node.Subscribe(u.name, receiver.URL, settings)
	u.node.Publish(u.name, "order.paid", `{"total": 1.10, "currency": "€"}`)
	request := receiver.WaitForRequests(1)[0]
	var header bytes.Buffer
	expectEqual(u, "writing the header", request.Header.Write(&header), nil)
	return sub, "POST /hooks HTTP/1.1\r\n" + header.String() + "\r\n", string(request.Body)
}

type verifyResult struct {
	Valid  bool
	Reason string
	Scheme signer.Scheme
}

func TestVerifyEveryScheme(t *testing.T) {
	t.Parallel()
	for _, scheme := range signer.Schemes() {
		t.Run(string(scheme), func(t *testing.T) {
			u := newUser(t)
			sub, head, body := u.captureRequest(testbed.Object{"signatures": []signer.Scheme{scheme}, "header_names": testbed.Object{"signature": "X-Shop-Sig"}})
			expectEqual(t, "result", decodeOutput[verifyResult](u.withStdin(head+body).run("verify", "--subscription", sub.ID, "--json")), verifyResult{true, "", scheme})
		})
	}
}

func TestVerifyReportsFailureReason(t *testing.T) {
	u := newUser(t)
	sub, head, body := u.captureRequest(nil)
	var indented bytes.Buffer
	expectEqual(t, "indenting", json.Indent(&indented, []byte(body), "", "    "), nil)
	var parsed any
	expectEqual(t, "parsing", json.Unmarshal([]byte(body), &parsed), nil)
	headWithoutLength := strings.Replace(head, "Content-Length", "X-Length", 1)

	for name, c := range map[string]struct {
		request, reason, detail string
		args                    []string
	}{
		"saved by an editor": {request: "\n" + strings.ReplaceAll(head, "\r\n", "\n") + body + "\n\n", detail: "is valid"},
		"CR line endings":    {request: strings.ReplaceAll(head, "\r\n", "\r") + body + "\r", detail: "is valid"},
		"UTF-16":             {request: must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(head + body + "\r\n")), detail: "is valid"},
		"added newline":      {request: headWithoutLength + body + "\n", reason: "altered_body", detail: "an editor's trailing newline"},
		"pretty-printed":     {request: head + indented.String(), reason: "altered_body", detail: "the body was parsed and re-serialized"},
		"numbers rewritten":  {request: headWithoutLength + string(must(json.MarshalIndent(parsed, "", " "))), reason: "altered_body", detail: "likely parsed"},
		"truncated":          {request: head + body[:20], reason: "altered_body", detail: "Content-Length is"},
		"in a code fence":    {request: headWithoutLength + "```\n" + body + "\n```", reason: "altered_body", detail: "not valid JSON"},
		"forged":             {request: head + strings.Replace(body, "1.10", "9.10", 1), reason: "mismatch", detail: "was changed"},
		"other scheme":       {request: head + body, args: []string{"--signature", "hex"}, reason: "wrong_scheme", detail: "signed as timestamped"},
		"renamed header":     {request: strings.Replace(head, "X-Webhook-Signature", "X-Sig", 1) + body, reason: "missing_header", detail: "--header-name signature=X-Sig"},
		"malformed header":   {request: strings.Replace(head, "v1=", "v1=?", 1) + body, reason: "malformed_header", detail: "X-Webhook-Signature"},
	} {
		code := min(len(c.reason), 1)
		got := decodeOutput[verifyResult](u.runWithExitCode(code, append([]string{"verify", u.writeTempFile(c.request), "--secret", sub.Secret, "--json"}, c.args...)...).expectOutput(c.detail))
		expectEqual(t, name, got.Reason, c.reason)
	}

	u = u.withStdin(head + body)
	u.runWithExitCode(1, "verify", "--secret", strings.TrimPrefix(sub.Secret, "whsec_")).expectOutput("missing its prefix")
	u.runWithExitCode(1, "verify", "--secret", "another endpoint's").expectOutput("another endpoint's")
	u.run("verify", "--secret", "the old one", "--secret", sub.Secret)
	u.withStdin(body).runWithExitCode(1, "verify", "--secret", sub.Secret).expectOutput("line 1 is not a header")
}

func TestVerifyDetectsChangedLineEndings(t *testing.T) {
	u, receiver := newUser(t), testbed.NewReceiver(t)
	sub := u.node.Subscribe(u.name, receiver.URL, nil)
	u.node.Publish(u.name, "order.paid", "{\n\t\"order\": 42\n}")
	request := receiver.WaitForRequests(1)[0]
	saved := "X-Webhook-Signature: " + request.Header.Get("X-Webhook-Signature") + "\n\n" + string(request.Body)

	u.withStdin(saved).run("verify", "--secret", sub.Secret)
	for name, lineEnd := range map[string]string{"CR": "\r", "CRLF": "\r\n"} {
		u.withStdin(strings.ReplaceAll(saved, "\n", lineEnd)).runWithExitCode(1, "verify", "--secret", sub.Secret).expectOutput("line endings were changed to " + name + ".")
	}
}

// The test vector comes from the Standard Webhooks specification, and was signed in 2021.
func TestVerifyAnOldCaptureWithoutAServer(t *testing.T) {
	u := newUser(t)
	u.env = nil
	args := []string{
		"verify", "--secret", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "--body", u.writeTempFile(`{"test": 2432232314}`),
		"-H", "webhook-id: msg_p5jXN8AQM9LWM0D4loKWxJek", "-H", "webhook-timestamp: 1614265330",
		"-H", "webhook-signature: v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
	}
	u.runWithExitCode(1, args...).expectOutput("it matches, but", "--ignore-age", "2021-02-25")
	u.run(append(args, "--ignore-age")...).expectOutput("The signature is valid.", "standard")
}

func TestVerifyBatch(t *testing.T) {
	u := newUser(t)
	sub, head, body := u.captureRequest(testbed.Object{"batch": testbed.Object{"max_wait": "0s"}})
	u.withStdin(head+body).run("verify", "--secret", sub.Secret).expectOutput("The signature is valid.", "batch_")
	var indented bytes.Buffer
	expectEqual(t, "indenting", json.Indent(&indented, []byte(body), "", "    "), nil)
	u.withStdin(head+indented.String()).runWithExitCode(1, "verify", "--secret", sub.Secret).expectOutput("the body was parsed and re-serialized")
}
