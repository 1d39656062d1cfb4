package redistest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/internal/localredis"
)

// Server is one Redis process. It keeps its address and files across restarts.
type Server struct {
	URL  string // redis://127.0.0.1:port
	Mode string // "standalone"
	Addr string
	Port int
	Dir  string

	t       T
	args    []string
	client  *redis.Client
	process *child.Process
}

// Start starts a durable server, waits until it responds to PING, and stops it at cleanup.
// The extra arguments, such as "--maxmemory", "64mb", override the defaults.
func Start(t T, extraArgs ...string) *Server {
	t.Helper()
	s := newServer(t)
	s.args = slices.Concat(s.buildBaseArgs(), []string{
		"--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction", "--save", "",
		"--repl-diskless-sync-delay", "0",
	}, extraArgs)
	s.launch()
	return s
}

func newServer(t T) *Server {
	t.Helper()
	port := ReservePort(t)
	s := &Server{URL: "redis://" + formatLoopbackAddr(port), Mode: "standalone", Addr: formatLoopbackAddr(port), Port: port, Dir: t.TempDir(), t: t}
	s.client = redis.NewClient(&redis.Options{Addr: s.Addr, ReadTimeout: WaitTimeout})
	t.Cleanup(func() {
		_ = s.client.Close()
		s.Kill()
	})
	return s
}

func (s *Server) buildBaseArgs() []string {
	return []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(s.Port), "--dir", s.Dir}
}

// Client returns a client of this one server. It is closed at cleanup.
func (s *Server) Client() *redis.Client { return s.client }

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.process.PID() }

// IsRunning reports whether the process is alive, even if suspended.
func (s *Server) IsRunning() bool { return !s.process.Exited() }

// Kill sends SIGKILL to the server.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Suspend sends SIGSTOP to the server. Its connections stay open.
func (s *Server) Suspend() { s.process.Suspend() }

// Resume sends SIGCONT to the server.
func (s *Server) Resume() { s.process.Resume() }

// Restart kills the server if it runs, and starts it again with its data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.launch()
}

// RestartEmpty is like Restart, but deletes the data first.
func (s *Server) RestartEmpty() {
	s.t.Helper()
	s.Kill()
	for _, name := range []string{"appendonlydir", "dump.rdb"} {
		if err := os.RemoveAll(filepath.Join(s.Dir, name)); err != nil {
			s.t.Fatalf("delete Redis data: %v", err)
		}
	}
	s.launch()
}

// Log returns the server's output.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.logPath())
	return string(log)
}

func (s *Server) logPath() string { return filepath.Join(s.Dir, "redis.log") }

func (s *Server) launch() {
	s.t.Helper()
	var err error
	if s.process, err = child.StartLogged(exec.Command(FindProgram(s.t), s.args...), s.logPath()); err != nil {
		s.t.Fatalf("start Redis: %v", err)
	}
	WaitUntil(s.t, func() error {
		if s.process.Exited() {
			s.t.Fatalf("Redis exited at start:\n%s", s.Log())
		}
		return localredis.Ping(context.Background(), "tcp", s.Addr)
	})
}

// FindProgram returns the path of the server program under test.
func FindProgram(t T) string {
	t.Helper()
	if path := os.Getenv("RECAPITO_TEST_REDIS_SERVER"); path != "" {
		return path
	}
	path, err := localredis.FindProgram()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// mustDo runs a command, and fails the test on an error.
func (s *Server) mustDo(args ...any) {
	s.t.Helper()
	if err := s.client.Do(context.Background(), args...).Err(); err != nil {
		s.t.Fatalf("%v on %s: %v", args, s.Addr, err)
	}
}

// waitForReply repeats a command until its reply contains expected.
func (s *Server) waitForReply(expected string, args ...any) {
	s.t.Helper()
	WaitUntil(s.t, func() error {
		text, err := s.client.Do(context.Background(), args...).Text()
		if err == nil && !strings.Contains(text, expected) {
			return fmt.Errorf("%v on %s does not contain %q:\n%s", args, s.Addr, expected, text)
		}
		return err
	})
}

// WaitForSync waits until a replica has completed its initial sync and the AOF rewrite that follows.
func (s *Server) WaitForSync() {
	s.t.Helper()
	s.waitForReply("master_link_status:up", "INFO", "replication")
	s.waitForReply("aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0", "INFO", "persistence")
}

// IsPrimary reports whether the server is running with role:master.
func (s *Server) IsPrimary() bool {
	return s.IsRunning() && strings.Contains(s.client.Info(context.Background(), "replication").Val(), "role:master")
}

// formatSeedURL returns a go-redis URL with the addresses of all servers.
func formatSeedURL(servers []*Server, parameters ...string) string {
	for _, s := range servers[1:] {
		parameters = append(parameters, "addr="+s.Addr)
	}
	return strings.TrimSuffix(servers[0].URL+"?"+strings.Join(parameters, "&"), "?")
}
