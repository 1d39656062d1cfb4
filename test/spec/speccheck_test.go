//go:build speccheck

package spec

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSpec(t *testing.T) {
	runCommand(t, nil, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")

	t.Run("passes Redocly's linter", func(t *testing.T) {
		runCommand(t, []string{"REDOCLY_SUPPRESS_UPDATE_NOTICE=true"}, "npm", "run", "lint")
	})

	t.Run("compiles and runs the documented TypeScript program", func(t *testing.T) {
		page, err := os.ReadFile("../../docs/clients.md")
		if err != nil {
			t.Fatal(err)
		}
		program := regexp.MustCompile("(?s)```ts\n(.*?)```").FindSubmatch(page)
		if program == nil {
			t.Fatal("docs/clients.md has no TypeScript program")
		}
		if err := os.WriteFile("flow.ts", program[1], 0o600); err != nil {
			t.Fatal(err)
		}
		runCommand(t, nil, "npm", "run", "build")

		node, receiver := testbed.Start(t), testbed.NewReceiver(t)
		output := runCommand(t, []string{"RECAPITO_URL=" + node.URL, "RECAPITO_API_KEY=" + node.Key}, "node", "flow.js", receiver.URL)

		request := receiver.WaitForRequests(1)[0]
		if expected := request.ID() + " is delivered"; !strings.Contains(output, expected) {
			t.Errorf("output = %q, expected it to contain %q", output, expected)
		}
		if err := signer.Verify(request.Header, request.Body, regexp.MustCompile(`whsec_\S+`).FindString(output)); err != nil {
			t.Errorf("verify with the secret from the program's output: %v", err)
		}
	})
}

func runCommand(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testbed.RequireProgram(t, program), args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}
