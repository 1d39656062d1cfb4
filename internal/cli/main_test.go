package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// sharedNode serves the tests that do not stop or reconfigure their node. Each test uses its own tenant.
var sharedNode *testbed.Node

func TestMain(m *testing.M) {
	testbed.Run(func(t testbed.T) {
		sharedNode = testbed.Start(t)
		m.Run()
	})
}

// A user runs the real binary in one tenant.
type user struct {
	*testing.T
	node   testbed.Client
	name   string
	tenant client.Tenant
	env    []string
	stdin  string
}

func newUser(t *testing.T) user {
	t.Parallel()
	return newUserOnNode(t, sharedNode)
}

func newUserOnNode(t *testing.T, node *testbed.Node) user {
	name := "t" + client.NewID()[12:]
	return user{
		T: t, node: node.WithTest(t), name: name, tenant: must(client.New(client.Config{URL: node.URL, APIKey: node.Key})).Tenant(name),
		env: []string{"RECAPITO_URL=" + node.URL, "RECAPITO_API_KEY=" + node.Key, "RECAPITO_TENANT=" + name, "TERM=xterm", "NO_COLOR=", "FORCE_COLOR="},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (u user) withStdin(stdin string) user { u.stdin = stdin; return u }

func (u user) writeTempFile(content string) string {
	path := filepath.Join(u.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		u.Fatal(err)
	}
	return path
}

// listEvents returns all of the tenant's events, oldest first.
func (u user) listEvents() (events []client.Event) {
	for page := (client.FeedPage{}); ; events = append(events, page.Events...) {
		if page = must(u.tenant.Feed(u.Context(), page.Cursor, 0)); len(page.Events) == 0 {
			return events
		}
	}
}

// A process is one run of the binary.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	drained        chan struct{} // closed at the end of the pseudo-terminal's output; nil without one
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *syncBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *syncBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (u user) newProcess(args []string) *process {
	p := &process{t: u.T, cmd: testbed.NewCommand(u, args...)}
	p.cmd.Env = append(p.cmd.Env, u.env...)
	u.Cleanup(func() {
		if p.cmd.Process != nil && p.cmd.ProcessState == nil {
			_ = p.cmd.Process.Kill()
			_ = p.cmd.Wait()
		}
	})
	return p
}

// start runs a command in the background.
func (u user) start(stdin io.Reader, args ...string) *process {
	p := u.newProcess(args)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		u.Fatal(err)
	}
	return p
}

// startOnTerminal runs a command in the background on a pseudo-terminal, and copies its output to p.stdout.
func (u user) startOnTerminal(args ...string) (p *process, terminalInput io.Writer) {
	p = u.newProcess(args)
	terminal := must(pty.StartWithSize(p.cmd, &pty.Winsize{Rows: 50, Cols: 160}))
	u.Cleanup(func() { terminal.Close() })
	p.drained = make(chan struct{})
	go func() {
		defer close(p.drained)
		_, _ = io.Copy(&p.stdout, terminal) // returns EIO when the process exits
	}()
	return p, terminal
}

// run runs a command that must succeed.
func (u user) run(args ...string) *process {
	u.Helper()
	return u.runWithExitCode(0, args...)
}

// runWithExitCode runs a command that must exit with code.
func (u user) runWithExitCode(code int, args ...string) *process {
	u.Helper()
	return u.start(strings.NewReader(u.stdin), args...).expectExit(code)
}

func (p *process) String() string { return p.stdout.String() + p.stderr.String() }

func (p *process) expectExit(code int) *process {
	p.t.Helper()
	err := p.cmd.Wait()
	if p.drained != nil {
		<-p.drained
	}
	if p.cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("%q: %v, expected exit code %d\n%s", p.cmd.Args[1:], err, code, p)
	}
	return p
}

func (p *process) interrupt() *process {
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// expectOutput fails the test unless stdout or stderr contains each of texts.
func (p *process) expectOutput(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.String(), text) {
			p.t.Errorf("output of %q does not contain %q:\n%s", p.cmd.Args[1:], text, p)
		}
	}
	return p
}

// waitForOutput waits until the output matches pattern, and returns the last submatch.
func (p *process) waitForOutput(pattern string) (found string) {
	p.t.Helper()
	testbed.WaitUntil(p.t, func() error {
		match := regexp.MustCompile(pattern).FindStringSubmatch(p.String())
		if match == nil {
			return fmt.Errorf("output of %q does not match %q:\n%s", p.cmd.Args[1:], pattern, p)
		}
		found = match[len(match)-1]
		return nil
	})
	return found
}

func (p *process) getStdout() string { return strings.TrimSuffix(p.stdout.String(), "\n") }

func decodeOutput[T any](p *process) (value T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &value); err != nil {
		p.t.Fatalf("%q: %v\n%s", p.cmd.Args[1:], err, p)
	}
	return value
}

func expectEqual[T comparable](t testing.TB, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, expected %v", label, got, expected)
	}
}
