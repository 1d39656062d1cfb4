package testbed

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// The keys of every node that does not run a private Redis.
const (
	RootKey       = "testbed-root-key-0123456789abcdef"
	EncryptionKey = "dGVzdGJlZC1lbmNyeXB0aW9uLWtleS0wMTIzNDU2Nzg="
)

// Options configures a node. The zero value starts a dedicated Redis and allows deliveries to loopback.
type Options struct {
	Args    []string // flags of serve; they override the testbed's own settings
	Env     []string // NAME=value
	Binary  string   // path of the recapito binary; the default is BuildBinary
	Redis   *Redis
	Private bool // no --redis-url: a private Redis and generated keys, as on a first run
	Guarded bool // keep the default address guard, which blocks loopback

	ArchiveURL      string // --archive-url; the default depends on $RECAPITO_TEST_ARCHIVE
	DescriptorLimit int    // ulimit -n of the process; 0 inherits it
}

// Node is one `recapito serve` process, and a client of it with the root key. It keeps its URL across restarts.
type Node struct {
	Client
	Redis   *Redis // nil if private
	DataDir string

	options Options
	logPath string
	process *child.Process
}

// Start starts a node with these flags on a dedicated Redis, and waits until it is ready.
func Start(t T, args ...string) *Node {
	t.Helper()
	return StartWith(t, Options{Args: args})
}

// StartWith starts a node and waits until it is ready. At cleanup it is killed, and its log shown if the test failed.
func StartWith(t T, options Options) *Node {
	t.Helper()
	n := New(t, options)
	n.Restart()
	return n
}

// New configures a node without starting it. Call Launch, Restart or ExpectStartFailure next.
func New(t T, options Options) *Node {
	t.Helper()
	if options.Redis == nil && !options.Private {
		options.Redis = StartRedis(t)
	}
	configureArchive(t, &options)
	dir := t.TempDir()
	n := &Node{
		Client:  NewClient(t, "http://127.0.0.1:"+strconv.Itoa(redistest.ReservePort(t)), RootKey),
		Redis:   options.Redis,
		DataDir: filepath.Join(dir, "data"),
		options: options,
		logPath: filepath.Join(dir, "log"),
	}
	t.Cleanup(n.cleanUp)
	return n
}

// StartPeer starts another node on the same Redis, with n's flags followed by args.
func (n *Node) StartPeer(args ...string) *Node {
	n.t.Helper()
	options := n.options
	options.Args = slices.Concat(options.Args, args)
	return StartWith(n.t, options)
}

// StoreEnv returns the environment variables that point a command such as export at this node's store.
func (n *Node) StoreEnv() []string {
	env := []string{"RECAPITO_DATA_DIR=" + n.DataDir}
	if url := n.options.ArchiveURL; url != "" && url != ArchiveDefault {
		env = append(env, "RECAPITO_ARCHIVE_URL="+url)
	}
	if n.Redis == nil {
		return env
	}
	return append(env, "RECAPITO_REDIS_URL="+n.Redis.URL, "RECAPITO_REDIS_MODE="+n.Redis.Mode, "RECAPITO_ENCRYPTION_KEY="+EncryptionKey)
}

// Restart kills the node if it is running, starts it with args appended to its flags, and waits until it is ready.
func (n *Node) Restart(args ...string) {
	n.t.Helper()
	n.Launch(args...)
	WaitUntil(n.t, func() error {
		if n.process.Exited() {
			n.t.Fatalf("recapito serve exited at start: %v", n.process.Wait())
		}
		conn, err := net.Dial("tcp", n.Addr()) // serve listens last, so this works for HTTPS too
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
	if n.options.Private {
		n.Key = datadir.Dir(n.DataDir).APIKey()
	}
}

// Launch is like Restart, but does not wait for readiness.
func (n *Node) Launch(args ...string) {
	n.t.Helper()
	n.Kill()
	cmd := NewCommand(n.t, slices.Concat([]string{"serve"}, n.options.Args, args)...)
	cmd.Path = cmp.Or(n.options.Binary, cmd.Path)
	if limit := n.options.DescriptorLimit; limit > 0 {
		script := fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, limit)
		cmd.Path, cmd.Args = "/bin/sh", slices.Concat([]string{"sh", "-c", script, cmd.Path}, cmd.Args[1:])
	}
	cmd.Env = slices.Concat(cmd.Env, n.StoreEnv(), []string{"RECAPITO_LISTEN=" + n.Addr(), "RECAPITO_SHUTDOWN_DELAY=0s"})
	if !n.options.Private {
		cmd.Env = append(cmd.Env, "RECAPITO_API_KEY="+RootKey)
	}
	if !n.options.Guarded {
		cmd.Env = append(cmd.Env, "RECAPITO_ALLOW_NETWORKS=127.0.0.0/8,::1/128")
	}
	cmd.Env = append(cmd.Env, n.options.Env...)

	var err error
	if n.process, err = child.StartLogged(cmd, n.logPath); err != nil {
		n.t.Fatalf("start recapito: %v", err)
	}
}

// ExpectStartFailure starts the node, requires it to exit with an error, and returns the output of that run.
func (n *Node) ExpectStartFailure(args ...string) string {
	n.t.Helper()
	n.Kill()
	before := n.Logs()
	n.Launch(args...)
	if n.Wait() == nil {
		n.t.Fatalf("recapito serve exited with status 0; expected a startup failure")
	}
	return strings.TrimPrefix(n.Logs(), before)
}

// Addr returns the host and port that the node listens on.
func (n *Node) Addr() string { return n.URL[strings.LastIndex(n.URL, "/")+1:] }

// PID returns the id of the latest process.
func (n *Node) PID() int { return n.process.PID() }

// IsRunning reports whether the process is alive, even if suspended.
func (n *Node) IsRunning() bool { return n.process != nil && !n.process.Exited() }

// Kill sends SIGKILL to the node.
func (n *Node) Kill() {
	if n.process != nil {
		n.process.Kill()
	}
}

// Signal sends a signal without waiting for its effect.
func (n *Node) Signal(sig os.Signal) { n.process.Signal(sig) }

// Terminate sends SIGTERM and then waits like Wait.
func (n *Node) Terminate() error {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	return n.Wait()
}

// Wait waits for the node to exit, and returns nil if its status was 0.
func (n *Node) Wait() error {
	n.t.Helper()
	select {
	case <-n.process.Done():
	case <-time.After(redistest.WaitTimeout):
		n.t.Fatalf("recapito serve is still running after %v", redistest.WaitTimeout)
	}
	return n.process.Wait()
}

// Suspend sends SIGSTOP to the node.
func (n *Node) Suspend() { n.process.Suspend() }

// Resume sends SIGCONT to the node.
func (n *Node) Resume() { n.process.Resume() }

// Logs returns the node's output from all its runs, as one JSON object per line.
func (n *Node) Logs() string {
	log, _ := os.ReadFile(n.logPath)
	return string(log)
}

// WaitForLog waits until the log contains text.
func (n *Node) WaitForLog(text string) {
	n.t.Helper()
	WaitUntil(n.t, func() error {
		if !strings.Contains(n.Logs(), text) {
			return fmt.Errorf("the log does not contain %q", text)
		}
		return nil
	})
}

func (n *Node) cleanUp() {
	if n.options.Private && n.IsRunning() {
		n.Resume()
		_ = n.Terminate() // stops its Redis before the data directory is removed
	}
	n.Kill()
	log := n.Logs()
	for _, marker := range []string{"WARNING: DATA RACE", "\ngoroutine "} {
		if index := strings.Index(log, marker); index >= 0 && !n.t.Failed() {
			n.t.Fatalf("the node at %s panicked or reported a data race:\n%.8000s", n.URL, log[max(0, index-500):])
		}
	}
	if n.t.Failed() {
		n.t.Logf("log tail of the node at %s:\n%s", n.URL, log[max(0, len(log)-6000):])
	}
}
