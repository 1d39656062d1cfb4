// Package pgtest starts real PostgreSQL servers on loopback.
//
// Tests that use it have the build tag "postgres" and "Postgres" in their names, which is how
// make test-postgres selects them.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/recapito/recapito/internal/child"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// Server is one PostgreSQL server. It keeps its address and files across restarts.
type Server struct {
	URL  string // of the database "postgres", as the superuser
	Addr string

	t             redistest.T
	directory     string
	account       account
	args          []string
	process       *child.Process
	databaseCount atomic.Int64
}

// Start creates a database cluster, waits until it accepts connections, and deletes it at cleanup.
// Each setting, such as "fsync=off", overrides a default.
func Start(t redistest.T, settings ...string) *Server {
	t.Helper()
	port := strconv.Itoa(redistest.ReservePort(t))
	s := &Server{Addr: "127.0.0.1:" + port, t: t}
	s.URL = "postgres://postgres@" + s.Addr + "/postgres?sslmode=disable"

	// The parent of t.TempDir is not readable by an unprivileged account.
	var err error
	if s.directory, err = os.MkdirTemp("", "pgtest"); err != nil {
		t.Fatalf("create the PostgreSQL directory: %v", err)
	}
	t.Cleanup(s.remove)
	if s.account, err = assignAccount(s.directory); err != nil {
		t.Fatalf("change the owner of %s: %v", s.directory, err)
	}
	initdb := s.newCommand("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	for _, setting := range slices.Concat([]string{
		"listen_addresses=127.0.0.1", "port=" + port, "unix_socket_directories=", "dynamic_shared_memory_type=mmap",
	}, settings) {
		s.args = append(s.args, "-c", setting)
	}
	s.launch()
	return s
}

// CreateDatabase creates an empty database and returns its URL. The URL's user owns the database,
// has a password, and is not a superuser. Parallel tests can share a server this way.
func (s *Server) CreateDatabase(t redistest.T) string {
	t.Helper()
	name := fmt.Sprintf("test%d", s.databaseCount.Add(1))
	Exec(t, s.URL, fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD 'password-%[1]s'", name))
	Exec(t, s.URL, fmt.Sprintf("CREATE DATABASE %[1]s OWNER %[1]s", name))
	return fmt.Sprintf("postgres://%[1]s:password-%[1]s@%[2]s/%[1]s?sslmode=disable", name, s.Addr)
}

// Connect opens a connection that is closed at cleanup.
func Connect(t redistest.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		t.Fatalf("connect to PostgreSQL: %v", err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Exec runs sql on a new connection, and fails the test on an error.
func Exec(t redistest.T, url, sql string, args ...any) {
	t.Helper()
	if err := execute(url, sql, args...); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func execute(url, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), redistest.WaitTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql, args...)
	return err
}

// PIDs returns the ids of the postmaster and of its child processes.
func (s *Server) PIDs() []int { return append(listChildren(s.process.PID()), s.process.PID()) }

// IsRunning reports whether the server is alive, even if suspended.
func (s *Server) IsRunning() bool { return s.process != nil && !s.process.Exited() }

// Kill sends SIGKILL to every process of the server.
func (s *Server) Kill() {
	if s.IsRunning() {
		s.process.Suspend() // A running postmaster would replace the killed children.
		killChildren(s.process.PID())
		s.process.Kill()
	}
}

// Suspend sends SIGSTOP to every process of the server. Its connections stay open.
func (s *Server) Suspend() {
	s.process.Suspend()
	suspendChildren(s.process.PID())
}

// Resume sends SIGCONT to every process of the server.
func (s *Server) Resume() {
	resumeChildren(s.process.PID())
	s.process.Resume()
}

// Restart kills the server if it runs, starts it again with its data, and waits for crash recovery.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.launch()
}

// Log returns the server's output.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.logPath())
	return string(log)
}

func (s *Server) logPath() string { return filepath.Join(s.directory, "postgres.log") }

func (s *Server) newCommand(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := exec.Command(FindProgram(s.t, program), append([]string{"-D", filepath.Join(s.directory, "data")}, args...)...)
	cmd.Dir = s.directory
	s.account.apply(cmd)
	return cmd
}

func (s *Server) launch() {
	s.t.Helper()
	s.process = nil
	redistest.WaitUntil(s.t, func() (err error) {
		if !s.IsRunning() {
			// The server exits at start while a killed backend is still attached to the shared memory.
			if s.process != nil && !strings.Contains(s.Log(), "pre-existing shared memory block") {
				s.t.Fatalf("PostgreSQL exited at start:\n%s", s.Log())
			}
			if s.process, err = child.StartLogged(s.newCommand("postgres", s.args...), s.logPath()); err != nil {
				s.t.Fatalf("start PostgreSQL: %v", err)
			}
		}
		return execute(s.URL, "SELECT 1")
	})
}

// remove uses an immediate shutdown, which unlike SIGKILL releases the System V shared memory.
func (s *Server) remove() {
	if s.IsRunning() {
		s.Resume()
		s.process.Signal(syscall.SIGQUIT)
		<-s.process.Done()
	}
	_ = os.RemoveAll(s.directory)
}

// FindProgram returns the path of a PostgreSQL program, such as "psql". It searches
// $RECAPITO_TEST_POSTGRES_BIN, then PATH, then the directories that package managers use.
func FindProgram(t redistest.T, name string) string {
	t.Helper()
	if directory := os.Getenv("RECAPITO_TEST_POSTGRES_BIN"); directory != "" {
		return filepath.Join(directory, name)
	}
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin", "/usr/libexec/postgresql*", "/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin"} {
		if paths, _ := filepath.Glob(filepath.Join(pattern, name)); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	t.Fatalf("%s is not installed; run deploy/require-programs.sh postgres, or set RECAPITO_TEST_POSTGRES_BIN", name)
	return ""
}
