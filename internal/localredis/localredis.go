// Package localredis runs the private Redis: a durable server in a child process, which listens only on a Unix socket.
package localredis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/tick"
)

const minRestartDelay, maxRestartDelay = 100 * time.Millisecond, 30 * time.Second

// ErrInUse means that another process runs a server in the directory. Use Attach to connect to that server.
var ErrInUse = errors.New("in use by another recapito process")

// Server is a handle to a private Redis.
type Server struct {
	// URL is the socket's address, for redis.ParseURL. It may be valid only in this process.
	URL string

	dir     string
	socket  string
	logger  zerolog.Logger
	closers []func()

	restartDelay time.Duration
}

// HasData reports whether a server has ever run in dir.
func HasData(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, aofDirName))
	return err == nil
}

// Attach returns a handle to the server that another process runs in dir.
func Attach(dir string) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	socket, release, err := resolveSocketPath(dir)
	if err != nil {
		return nil, fmt.Errorf("resolve the socket path in %s: %w", dir, err)
	}
	address := url.URL{Scheme: "unix", Path: socket}
	return &Server{URL: address.String(), dir: dir, socket: socket, closers: []func(){release}}, nil
}

// Start locks dir, starts a server there and waits until it has loaded its data; ctx bounds only that wait.
// Until Close, the server is restarted whenever it exits.
func Start(ctx context.Context, dir string, logger zerolog.Logger) (*Server, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("the private Redis is not supported on Windows; set --redis-url")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s, err := Attach(dir)
	if err != nil {
		return nil, err
	}
	s.logger = logger
	if err := s.start(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("lock %s: %w", s.dir, err)
	} else if !locked {
		return fmt.Errorf("%s is %w; stop that process, or choose another --data-dir", s.dir, ErrInUse)
	}
	s.closers = append(s.closers, func() { _ = lock.Close() })

	if err := stopOrphan(ctx, s.socket); err != nil {
		return fmt.Errorf("stop the orphaned Redis in %s: %w", s.dir, err)
	}
	first, err := s.startProcess(ctx)
	if err != nil {
		return err
	}
	s.runUntilClose(ctx, func(ctx context.Context) { s.supervise(ctx, first) })
	return nil
}

// runUntilClose calls run in a goroutine. Close cancels its context and waits for it.
func (s *Server) runUntilClose(ctx context.Context, run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		run(ctx)
	}()
	s.closers = append(s.closers, func() { cancel(); <-stopped })
}

// supervise restarts the server whenever it exits, and stops it when ctx is done.
func (s *Server) supervise(ctx context.Context, running *process) {
	for running != nil {
		startedAt := time.Now()
		select {
		case <-ctx.Done():
			s.compactAOF(ctx)
			running.stop()
			return
		case <-running.Done():
			s.logger.Error().Err(running.getExitError()).Msg("the private Redis exited; restarting it")
			if time.Since(startedAt) > maxRestartDelay { // otherwise the backoff continues, as in a crash loop
				s.restartDelay = 0
			}
			running = s.restartProcess(ctx)
		}
	}
}

// restartProcess retries with exponential backoff until the server starts. It returns nil if ctx is done first.
func (s *Server) restartProcess(ctx context.Context) *process {
	for {
		s.waitForFreeSpace(ctx)
		if s.restartDelay = min(max(2*s.restartDelay, minRestartDelay), maxRestartDelay); !tick.Sleep(ctx, s.restartDelay) {
			return nil
		}
		running, err := s.startProcess(ctx)
		if err == nil || ctx.Err() != nil {
			return running
		}
		s.logger.Error().Err(err).Msg("the private Redis failed to start; retrying")
	}
}

// IsRunning reports whether a server in dir responds.
func IsRunning(ctx context.Context, dir string) bool {
	s, err := Attach(dir)
	if err != nil {
		return false
	}
	defer s.Close()
	return Ping(ctx, "unix", s.socket) == nil
}

// Close stops the server and unlocks its directory, if this process started it.
func (s *Server) Close() {
	for _, release := range slices.Backward(s.closers) {
		release()
	}
	s.closers = nil
}
