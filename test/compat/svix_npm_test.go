//go:build svixnpm

package compat

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestSvixNPMPackage(t *testing.T) {
	node, receiver := testbed.Start(t, svixNodeFlags...), testbed.NewReceiver(t)
	runProgram := func(input, program string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), testbed.RequireProgram(t, program), args...)
		cmd.Dir, cmd.Stdin = "svix-npm", strings.NewReader(input)
		cmd.Env = append(os.Environ(), "RECAPITO_URL="+node.URL, "RECAPITO_API_KEY="+node.Key, "ENDPOINT_URL="+receiver.URL)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	runProgram("", "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	runProgram("", "node", "--test", "flow.test.js")

	example := extractCodeBlock(t, "svix.md", "Svix-compatible API", "js")
	if !strings.Contains(example, "serverUrl: process.env.RECAPITO_URL") {
		t.Fatal("the documented example does not set serverUrl, so it would call Svix's service")
	}
	runProgram(example, "node", "--input-type=module")
	if body := string(receiver.WaitForRequests(1)[0].Body); body != `{"total":42}` {
		t.Errorf("the documented example sent %s", body)
	}
}
