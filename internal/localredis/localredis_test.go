package localredis

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/child"
)

func startServer(t *testing.T, dir string) (*Server, *redis.Client) {
	t.Helper()
	server, err := Start(t.Context(), dir, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server, newClient(t, server)
}

// newClient returns a client that retries for a minute.
func newClient(t *testing.T, server *Server) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	options.MaxRetries, options.MinRetryBackoff, options.MaxRetryBackoff = 1200, 50*time.Millisecond, 50*time.Millisecond
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

func setTestKey(t *testing.T, client *redis.Client) {
	t.Helper()
	if err := client.Set(t.Context(), "key", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
}

func assertTestKeyExists(t *testing.T, client *redis.Client) {
	t.Helper()
	if actual, err := client.Get(t.Context(), "key").Result(); actual != "kept" {
		t.Fatalf("got %q, %v; expected the stored value", actual, err)
	}
}

func TestServerIsDurableAndHasNoTCPPort(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "Application Support")
	_, client := startServer(t, dir)
	for name, expected := range map[string]string{"port": "0", "appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"} {
		if actual := client.ConfigGet(t.Context(), name).Val()[name]; actual != expected {
			t.Errorf("%s is %q, expected %q", name, actual, expected)
		}
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is %v, %v; expected mode 0700", info, err)
	}
}

func TestRestartedWhenKilled(t *testing.T) {
	t.Parallel()
	_, client := startServer(t, t.TempDir())
	setTestKey(t, client)
	pid, err := strconv.Atoi(client.InfoMap(t.Context(), "server").Item("Server", "process_id"))
	if err != nil {
		t.Fatal(err)
	}
	running, _ := os.FindProcess(pid)
	if err := running.Kill(); err != nil {
		t.Fatal(err)
	}
	assertTestKeyExists(t, client)
	if newPID := client.InfoMap(t.Context(), "server").Item("Server", "process_id"); newPID == strconv.Itoa(pid) {
		t.Error("the killed process still responds")
	}
}

func TestDirectoryIsLockedButCanBeAttached(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long-", 30))
	first, client := startServer(t, dir)
	setTestKey(t, client)
	if _, err := Start(t.Context(), dir, zerolog.Nop()); !errors.Is(err, ErrInUse) {
		t.Fatalf("the second Start returned %v; expected ErrInUse", err)
	}
	attached, err := Attach(dir)
	if err != nil {
		t.Fatal(err)
	}
	assertTestKeyExists(t, newClient(t, attached))
	attached.Close()
	assertTestKeyExists(t, client)

	link, release, err := createSymlinkPath(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if err := Ping(t.Context(), "unix", link); err != nil {
		t.Errorf("Ping through a symlink: %v", err)
	}
	first.Close()
	if Ping(t.Context(), "unix", link) == nil {
		t.Error("the server still responds after Close")
	}
	_, client = startServer(t, dir)
	assertTestKeyExists(t, client)
}

func TestOrphanIsReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	program, err := FindProgram()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, serverArgs...)
	cmd.Dir = dir
	orphan, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		t.Fatal(err)
	}
	defer orphan.Kill()
	attached, err := Attach(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer attached.Close()
	setTestKey(t, newClient(t, attached))

	_, client := startServer(t, dir)
	assertTestKeyExists(t, client)
	select {
	case <-orphan.Done():
	case <-time.After(time.Minute):
		t.Error("the orphan still runs")
	}
}
