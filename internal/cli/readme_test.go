package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// findReadmeBlock returns the README's shell code block that starts with prefix.
func findReadmeBlock(t *testing.T, prefix string) string {
	t.Helper()
	readme := must(os.ReadFile(filepath.Join(testbed.FindModuleRoot(t), "README.md")))
	block := regexp.MustCompile("(?s)```sh\n(" + regexp.QuoteMeta(prefix) + ".*?)```").FindSubmatch(readme)
	if block == nil {
		t.Fatalf("README.md has no code block that starts with %q", prefix)
	}
	return string(block[1])
}

func TestReadmeFirstWebhook(t *testing.T) {
	t.Parallel()
	testbed.RequireProgram(t, "openssl")
	testbed.RequireProgram(t, "curl")
	node := testbed.Start(t)
	u := newUserOnNode(t, node)

	receiveArgs := strings.Fields(findReadmeBlock(t, "bin/recapito receive "))[2:]
	receiver, receiverURL := u.startReceive(receiveArgs...)

	script := strings.NewReplacer(
		"bin/recapito", testbed.BuildBinary(t), "http://127.0.0.1:9000", receiverURL,
		"http://127.0.0.1:8470", node.URL, "~/.local/share/recapito/api-key", u.writeTempFile(node.Key),
	).Replace(findReadmeBlock(t, "bin/recapito subscriptions ") + findReadmeBlock(t, "curl "))
	shell := exec.CommandContext(t.Context(), "sh", "-ec", script)
	shell.Env = slices.Concat(testbed.NewCommand(t).Env, []string{"RECAPITO_URL=" + node.URL, "RECAPITO_API_KEY=" + node.Key})
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	receiver.waitForOutput(`(?s)The signature is valid\..*The signature is valid\.`)
	output := receiver.interrupt().expectExit(0).expectOutput(`{"order": 42}`, `{"order": 43}`).String()
	expectEqual(t, "first attempts", strings.Count(output, "X-Webhook-Attempt: 1\n"), 2)

	// openssl confirms the printed signature independently of package signer.
	printed := regexp.MustCompile(`(?s)X-Webhook-Signature: t=(\d+),v1=([0-9a-f]{64}).*?\n\n  ([^\n]*)`).FindStringSubmatch(output)
	if printed == nil {
		t.Fatalf("receive printed no signed request:\n%s", output)
	}
	timestamp, signature, body, secret := printed[1], printed[2], printed[3], receiveArgs[len(receiveArgs)-1]
	openssl := exec.CommandContext(t.Context(), "openssl", "dgst", "-sha256", "-hmac", secret)
	openssl.Stdin = strings.NewReader(timestamp + "." + body)
	if digest := string(must(openssl.Output())); !strings.HasSuffix(digest, "= "+signature+"\n") {
		t.Errorf("openssl printed %q, expected the signature %s", digest, signature)
	}
}
