package localredis

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/child"
)

// stopTimeout can be short: every acknowledged write is on disk already, so killing the server loses nothing.
const stopTimeout = 3 * time.Second

// logTailLines covers the report of a damaged base file.
const logTailLines = 12

var serverArgs = []string{
	"--port", "0",
	"--unixsocket", socketName,
	"--unixsocketperm", "600",
	"--maxmemory-policy", "noeviction",

	"--appendonly", "yes",
	"--appendfsync", "always",
	"--aof-load-truncated", "yes", // A write truncated by a crash was never acknowledged.
	"--save", "",

	// A rewrite forks and writes the whole data set. At the default of 64mb, a busy server would start one every few seconds.
	"--auto-aof-rewrite-min-size", "512mb",
	"--rdbcompression", "no", // Large payloads are compressed already.
	"--latency-tracking", "no",
	"--zset-max-listpack-entries", "16", // Up to the default of 128, each lease or queue operation is a linear scan.

	"--loglevel", "warning",
	"--crash-log-enabled", "no", // A crash report would include payloads.
}

// process is one run of the server.
type process struct {
	*child.Process
	output *logWriter
}

// startProcess starts the server and waits until it responds to PING.
func (s *Server) startProcess(ctx context.Context) (*process, error) {
	program, err := FindProgram()
	if err != nil {
		return nil, err
	}
	s.freeSpaceForStart()
	if err := s.prepareAOF(program); err != nil {
		return nil, err
	}
	p := &process{output: &logWriter{logger: zerolog.Nop()}}
	cmd := exec.Command(program, serverArgs...)
	cmd.Dir = s.dir
	cmd.Stdout, cmd.Stderr = p.output, p.output
	cmd.WaitDelay = 100 * time.Millisecond // A rewrite's fork can keep the pipe open after the server has exited.
	if p.Process, err = child.Start(cmd, syscall.SIGKILL); err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}

	slowStartTimer := time.After(2 * time.Second)
	for Ping(ctx, "unix", s.socket) != nil {
		select {
		case <-ctx.Done():
			p.Kill()
			return nil, ctx.Err()
		case <-p.Done():
			return nil, s.newStartError(program, p)
		case <-slowStartTimer:
			s.logger.Info().Msg("waiting for the private Redis to load its data")
		case <-time.After(5 * time.Millisecond):
		}
	}
	p.output.setLogger(s.logger)
	return p, nil
}

var (
	damagedFilePattern   = regexp.MustCompile(`(?i)RDB ERROR|error in RDB|RDB file|Unrecoverable error|reading the append only file|FATAL AOF MANIFEST`)
	unknownOptionPattern = regexp.MustCompile(`Bad directive`)
)

// newStartError explains why the server exited before it responded.
func (s *Server) newStartError(program string, p *process) error {
	err := fmt.Errorf("%s did not start in %s: %w", program, s.dir, p.getExitError())
	switch output := p.output.readLogTail(); {
	case unknownOptionPattern.MatchString(output):
		return fmt.Errorf("%w\nRedis 7.0 or later is required", err)
	case damagedFilePattern.MatchString(output):
		return s.newRestoreError(err.Error())
	}
	return err
}

// removeAbandonedRewrites deletes the temporary files of AOF rewrites whose server was killed. Redis does not delete them.
func (s *Server) removeAbandonedRewrites() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), rewritePrefix) {
			_ = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}

func (p *process) stop() {
	p.output.setLogger(zerolog.Nop()) // Redis logs its shutdown at warning level.
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.Done():
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// getExitError returns the exit status and the last log lines of a server that has exited.
func (p *process) getExitError() error {
	status := "exit status 0"
	if err := p.Wait(); err != nil {
		status = err.Error()
	}
	return fmt.Errorf("%s%s", status, p.output.readLogTail())
}

// logWriter keeps the server's last lines of output for getExitError. After startup it also logs each line.
type logWriter struct {
	mu     sync.Mutex
	logger zerolog.Logger
	tail   []string
}

func (w *logWriter) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range strings.Lines(string(text)) {
		if _, message, ok := strings.Cut(line, " # "); ok {
			line = message
		}
		if line = strings.TrimSpace(line); line != "" {
			w.logger.Warn().Str("says", line).Msg("warning from the private Redis")
			w.tail = append(w.tail[max(0, len(w.tail)+1-logTailLines):], line)
		}
	}
	return len(text), nil
}

func (w *logWriter) setLogger(logger zerolog.Logger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.logger, w.tail = logger, nil
}

func (w *logWriter) readLogTail() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(append([]string{""}, w.tail...), "\n  ")
}
