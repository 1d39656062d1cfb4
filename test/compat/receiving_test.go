package compat

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// A documentedReceiver is one of the programs in docs/receiving.md.
type documentedReceiver struct {
	heading, language, file string
	newCommand              func(t *testing.T, source string) *exec.Cmd
	readInbox               func(t *testing.T, dir string) (bodies []string)
}

var documentedReceivers = []documentedReceiver{
	{"Go", "go", "main.go", compileGoProgram, readInboxFiles},
	{"Python", "python", "receiver.py", newInterpreterFunc("python3"), readInboxRows},
	{"Node", "js", "receiver.mjs", newInterpreterFunc("node"), readInboxFiles},
}

func runCommand(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), testbed.RequireProgram(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, text)
	}
	return string(text)
}

func compileGoProgram(t *testing.T, source string) *exec.Cmd {
	binary := strings.TrimSuffix(source, ".go")
	runCommand(t, "go", "build", "-o", binary, source)
	return exec.CommandContext(t.Context(), binary)
}

func newInterpreterFunc(program string) func(*testing.T, string) *exec.Cmd {
	return func(t *testing.T, source string) *exec.Cmd {
		return exec.CommandContext(t.Context(), testbed.RequireProgram(t, program), source)
	}
}

func readInboxFiles(t *testing.T, dir string) (bodies []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "inbox", "*"))
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, string(body))
	}
	return bodies
}

func readInboxRows(t *testing.T, dir string) []string {
	const dump = `import sqlite3, sys
for (body,) in sqlite3.connect(sys.argv[1]).execute("SELECT body FROM inbox"): sys.stdout.buffer.write(body + b"\n")`
	return slices.Collect(strings.Lines(runCommand(t, "python3", "-c", dump, filepath.Join(dir, "inbox.db"))))
}

// start runs the program from the docs in dir and returns its URL.
func (d documentedReceiver) start(t *testing.T, dir string, secrets ...string) string {
	t.Helper()
	source := filepath.Join(dir, d.file)
	if err := os.WriteFile(source, []byte(extractCodeBlock(t, "receiving.md", d.heading, d.language)), 0o600); err != nil {
		t.Fatal(err)
	}
	command := d.newCommand(t, source)
	command.Dir, command.Env = dir, append(os.Environ(), "PORT=0", "WEBHOOK_SECRETS="+strings.Join(secrets, " "))
	pipe, err := command.StdoutPipe()
	command.Stderr = command.Stdout
	if err := errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })

	var outputLines []string
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "listening on "); found {
			go func() { _, _ = io.Copy(io.Discard, pipe) }()
			return url
		}
		outputLines = append(outputLines, lines.Text())
	}
	t.Fatalf("the receiver exited before listening; output:\n%s", strings.Join(outputLines, "\n"))
	return ""
}

func TestDocumentedReceivers(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	const first, second = "the-first-of-two-secrets", "the-second-of-two-secrets"
	for _, receiver := range documentedReceivers {
		t.Run(receiver.heading, func(t *testing.T) {
			t.Parallel()
			api, dir, tenant := node.WithTest(t), t.TempDir(), "/v1/tenants/"+receiver.heading
			url := receiver.start(t, dir, first, second)
			sub := api.Subscribe(receiver.heading, url, testbed.Object{"secret": first})
			deliverEvent := func() (delivery string) {
				event := tenant + "/events/" + api.Publish(receiver.heading, "order.paid", orderData)
				return tenant + "/deliveries/" + api.WaitForValue(event, "deliveries.0.status", "delivered").Text("deliveries.0.id")
			}

			duplicated := deliverEvent()
			api.Post(duplicated+"/resend", nil).ExpectStatus(http.StatusAccepted)
			api.WaitForValue(duplicated, "attempt_count", "2")
			api.WaitForValue(duplicated, "status", "delivered")

			api.Post(sub.Path+"/secret/rotate", testbed.Object{"secret": second, "overlap": "0s"}).ExpectStatus(http.StatusOK)
			deliverEvent()

			api.Post(sub.Path+"/secret/rotate", `{"overlap":"0s"}`).ExpectStatus(http.StatusOK)
			if response := api.Post(sub.Path+"/test", `{}`); response.Int("status_code") != http.StatusUnauthorized {
				t.Errorf("test request with an unknown secret: %s; expected status_code 401", response.Body)
			}
			expectInvalidSignaturesRejected(t, testbed.NewClient(t, url, ""), first)

			bodies := receiver.readInbox(t, dir)
			if len(bodies) != 2 || !strings.Contains(bodies[0], orderData) || !strings.Contains(bodies[1], orderData) {
				t.Errorf("inbox = %q, expected two events with the published data", bodies)
			}
		})
	}
}

func expectInvalidSignaturesRejected(t *testing.T, receiver testbed.Client, secret string) {
	t.Helper()
	const body = `{"id":"forged"}`
	newSignedClient := func(offset time.Duration) testbed.Client {
		signature := signer.Sign(signer.Timestamped, signer.Message{Timestamp: time.Now().Add(offset), Body: []byte(body)}, []byte(secret))
		return receiver.WithHeader("X-Webhook-Id", "forged").WithHeader("X-Webhook-Signature", signature)
	}
	receiver.Post("/", body).ExpectStatus(http.StatusUnauthorized)
	newSignedClient(0).Post("/", body+" ").ExpectStatus(http.StatusUnauthorized)
	newSignedClient(-10*time.Minute).Post("/", body).ExpectStatus(http.StatusUnauthorized)
	newSignedClient(10*time.Minute).Post("/", body).ExpectStatus(http.StatusUnauthorized)
}

func TestDocumentedFilters(t *testing.T) {
	t.Parallel()
	node, endpoint := testbed.Start(t), testbed.NewReceiver(t)
	filters := slices.Collect(strings.Lines(extractCodeBlock(t, "subscriptions.md", "Filters", "cel")))
	for _, filter := range filters {
		node.Subscribe("acme", endpoint.URL, testbed.Object{"filter": filter})
	}
	for event, expected := range map[string]int{
		`"type":"order.paid","tags":["eu"],"data":{"total":100.5,"currency":"EUR","customer":{"email":"ada@example.com"},"items":[{"sku":"A-1"}]}`: len(filters),
		`"type":"user.added","data":{"total":100,"currency":"EUR","customer":{"email":"ada@example.org"},"items":[{"sku":"B-2"}]}`:                 0,
	} {
		if actual := node.Post("/v1/tenants/acme/events", fmt.Sprintf("{%s}", event)).ExpectStatus(http.StatusAccepted).Int("deliveries"); actual != expected {
			t.Errorf("%s: %d deliveries, expected %d", event, actual, expected)
		}
	}
}
