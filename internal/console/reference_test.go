package console_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestReferenceExamplesRunInOrder(t *testing.T) {
	t.Parallel()
	testbed.RequireProgram(t, "curl")
	testbed.RequireProgram(t, "jq")
	node, receiver := testbed.Start(t), testbed.NewReceiver(t)
	// The function replaces the examples' fixed delay with a wait for its condition.
	script := []string{`set -eo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@"; }
sleep() {
  for _ in $(seq 300); do
    curl -H "Authorization: Bearer $RECAPITO_API_KEY" "$RECAPITO_URL/v1/tenants/acme" | jq -e '.dead >= 2' && return
    command sleep 0.1
  done
  return 1
}`}
	for _, example := range findElements(newBrowserClient(t, node).get("/docs").root, "pre") {
		if id := getAttribute(example, "id"); strings.HasSuffix(id, "-example") {
			script = append(script, "echo; echo "+id, example.FirstChild.Data)
		}
	}
	source := regexp.MustCompile(`https://[a-z.-]*example\.com`).ReplaceAllLiteralString(strings.Join(script, "\n"), receiver.URL)
	if strings.Count(source, "://") != strings.Count(source, receiver.URL) || len(script) < 100 {
		t.Fatalf("expected at least 50 examples, with no host other than example.com:\n%s", source)
	}
	command := exec.CommandContext(t.Context(), testbed.RequireProgram(t, "bash"), "-c", source)
	command.Env = append(os.Environ(), "RECAPITO_URL="+node.URL, "RECAPITO_API_KEY="+node.Key)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v:\n…%s", err, output[max(0, len(output)-1000):])
	}
}
