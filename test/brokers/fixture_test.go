//go:build brokers

package brokers

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	password    = "p@ss/word-7"
	urlPassword = "p%40ss%2Fword-7"

	serverStartTimeout = 2 * time.Minute
)

func TestMain(m *testing.M) {
	// The AWS SDK must use neither this machine's settings nor its instance metadata.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for _, variable := range awsEnv {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reserveAddress(t *testing.T) (address, port string) {
	port = strconv.Itoa(redistest.ReservePort(t))
	return "127.0.0.1:" + port, port
}

// startServer runs cmd until the test ends, and waits until it listens on address.
func startServer(t *testing.T, cmd *exec.Cmd, address string) {
	t.Helper()
	logPath := filepath.Join(t.TempDir(), "log")
	process, err := child.StartLogged(cmd, logPath)
	expectNoError(t, err)
	t.Cleanup(func() {
		_ = syscall.Kill(-process.PID(), syscall.SIGKILL) // its process group
		_ = process.Wait()
	})
	for deadline := time.Now().Add(serverStartTimeout); !process.Exited() && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return
		}
	}
	t.Fatalf("%s does not listen on %s:\n%s", cmd.Path, address, must(os.ReadFile(logPath)))
}

type parseFunc func(rawURL string) (source.Source, error)

// queue is an empty queue or topic.
type queue struct {
	url   string
	parse parseFunc
	send  func(bodies ...string)
}

// connection is an adapter whose methods fail the test on an error.
type connection struct {
	t       *testing.T
	adapter source.Adapter
	close   func()
}

func (q queue) connect(t *testing.T) connection {
	t.Helper()
	adapter, err := must(q.parse(q.url)).Connect(t.Context())
	expectNoError(t, err)
	c := connection{t, adapter, sync.OnceFunc(adapter.Close)}
	t.Cleanup(c.close)
	return c
}

// readMessages reads until it has seen each of bodies, and returns their identities in that order.
// Those in doneBodies get the outcome Done, and the others Deferred.
func (c connection) readMessages(bodies []string, doneBodies ...string) []string {
	c.t.Helper()
	identities := make([]string, len(bodies))
	testbed.WaitUntil(c.t, func() error {
		messages, err := c.adapter.Read(c.t.Context(), time.Second)
		expectNoError(c.t, err)
		outcomes := make([]source.Outcome, len(messages))
		for i, message := range messages {
			index := slices.Index(bodies, string(message.Body))
			if index < 0 {
				c.t.Fatalf("read %q, expected only %q", message.Body, bodies)
			}
			if identities[index], outcomes[i] = message.Identity, source.Deferred; slices.Contains(doneBodies, bodies[index]) {
				outcomes[i] = source.Done
			}
		}
		if len(messages) > 0 {
			expectNoError(c.t, c.adapter.Acknowledge(c.t.Context(), outcomes))
		}
		if index := slices.Index(identities, ""); index >= 0 {
			return fmt.Errorf("%q was not read with an identity", bodies[index])
		}
		return nil
	})
	return identities
}

func (c connection) waitForBacklog(expected int64) {
	c.t.Helper()
	testbed.WaitUntil(c.t, func() error {
		if backlog, err := c.adapter.MeasureBacklog(c.t.Context()); err != nil || backlog.Count != expected {
			return fmt.Errorf("the backlog is %d (%w), expected %d", backlog.Count, err, expected)
		}
		return nil
	})
}

// checkRedelivery checks that a message is returned with the same identity until it is done, and then never again.
func checkRedelivery(t *testing.T, q queue) {
	q.send("a", "b", "c")
	first := q.connect(t)
	identities := first.readMessages([]string{"a", "b", "c"}, "a")
	if unique := slices.Compact(slices.Sorted(slices.Values(identities))); len(unique) != 3 {
		t.Errorf("the identities are %q, expected distinct ones", identities)
	}
	first.waitForBacklog(2)
	retried := first.readMessages([]string{"b", "c"})
	first.close()

	second := q.connect(t)
	redelivered := second.readMessages([]string{"b", "c"}, "b", "c")
	if !slices.Equal(retried, identities[1:]) || !slices.Equal(redelivered, identities[1:]) {
		t.Errorf("the identities changed from %q to %q and %q", identities[1:], retried, redelivered)
	}
	second.waitForBacklog(0)
	second.close()

	q.send("d")
	q.connect(t).readMessages([]string{"d"}, "d")
}

// checkPublishing runs the server on q. Each event must be stored once and byte for byte, despite an invalid message.
func checkPublishing(t *testing.T, q queue, eventCount int, isOrdered bool) {
	bodies, expected := []string{"not JSON"}, make([]string, eventCount)
	for i := range expected {
		expected[i] = fmt.Sprintf(`{"n": %d.10, "s":"<é>"}`, 1000+i)
		bodies = append(bodies, `{"tenant": "acme", "type": "order.paid", "data": `+expected[i]+`}`)
	}
	q.send(bodies...)
	node := testbed.StartWith(t, testbed.Options{Args: []string{"--source", q.url}, Env: awsEnv})
	node.WaitForValue("/v1/invalid-messages", "items.#", "1")
	node.WaitForValue("/v1/tenants/acme/feed?limit=500", "items.#", strconv.Itoa(eventCount))
	status := node.WaitForValue("/v1/status", "sources.0.state", "up")
	expectNoError(t, node.Terminate())
	if text := node.Logs() + string(status.Body); strings.Contains(text, "word-7") {
		t.Errorf("the log or the status contains the password: %s", text)
	}
	c := q.connect(t)
	c.waitForBacklog(0)
	c.close()

	node.Restart()
	var feed struct {
		Items []struct {
			Data json.RawMessage `json:"data"`
		} `json:"items"`
	}
	node.Get("/v1/tenants/acme/feed?limit=500").Decode(&feed)
	var stored []string
	for _, event := range feed.Items {
		stored = append(stored, string(event.Data))
	}
	if !isOrdered {
		slices.Sort(stored)
	}
	if !slices.Equal(stored, expected) {
		t.Errorf("stored %q, expected %q", stored, expected)
	}
}

// expectFailure checks that parsing, connecting or the first read fails, with an error that has no password.
func expectFailure(t *testing.T, parse parseFunc, rawURL, expected string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var adapter source.Adapter
	parsed, err := parse(rawURL)
	if err == nil {
		adapter, err = parsed.Connect(ctx)
	}
	if err == nil {
		defer adapter.Close()
		_, err = adapter.Read(ctx, time.Second)
	}
	if text := fmt.Sprint(err); err == nil || !strings.Contains(text, expected) || strings.Contains(text+parsed.Name, "word-7") {
		t.Errorf("%s: got %q, expected an error with %q and no password", rawURL, text, expected)
	}
}

// formatTLSOptions returns the options that trust certificate, and present it as the client's.
func formatTLSOptions(certificate *testbed.Certificate) string {
	return "&tls_ca=" + certificate.CertFile + "&tls_cert=" + certificate.CertFile + "&tls_key=" + certificate.KeyFile
}
