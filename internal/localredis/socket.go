package localredis

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	socketName = "redis.sock"
	// maxSocketPath is slightly below the size of sun_path: 104 bytes on macOS, 108 on Linux.
	maxSocketPath = 100
)

// resolveSocketPath returns a path to the socket in dir of at most maxSocketPath bytes, and a function that releases it.
// The server itself binds the relative path socketName, so the limit does not affect it.
func resolveSocketPath(dir string) (path string, release func(), err error) {
	switch path = filepath.Join(dir, socketName); {
	case len(path) <= maxSocketPath:
		return path, func() {}, nil
	case runtime.GOOS == "linux":
		return createDescriptorPath(dir)
	default:
		return createSymlinkPath(dir)
	}
}

// createDescriptorPath returns a path under /proc/self/fd. It creates no file that could leak, or be removed by a tmp cleaner.
func createDescriptorPath(dir string) (path string, release func(), err error) {
	dirFile, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dirFile.Fd(), socketName), func() { _ = dirFile.Close() }, nil
}

func createSymlinkPath(dir string) (path string, release func(), err error) {
	tempDir, err := os.MkdirTemp("", "recapito")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(tempDir, socketName)
	return path, func() { _ = os.RemoveAll(tempDir) }, os.Symlink(filepath.Join(dir, socketName), path)
}

// Ping returns nil if the server accepts connections and has loaded its data, even if it requires a password.
// Unlike a pooled client it neither retries nor logs, which suits polling a server that is still starting.
func Ping(ctx context.Context, network, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := sendCommand(conn, "PING", 2*time.Second)
	if strings.HasPrefix(reply, "-LOADING") {
		return errors.New("still loading its data")
	}
	return err
}

// stopOrphan shuts down a server whose parent was killed, since two servers must never append to one AOF.
// Only Linux kills such a server automatically.
func stopOrphan(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return ctx.Err()
	}
	defer conn.Close()
	// A successful SHUTDOWN has no reply: the connection closes when the process exits.
	switch reply, err := sendCommand(conn, "SHUTDOWN NOSAVE", 10*time.Second); {
	case err == nil:
		return errors.New(strings.TrimSpace(reply))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return err
	default:
		return nil
	}
}

func sendCommand(conn net.Conn, command string, timeout time.Duration) (string, error) {
	_ = conn.SetDeadline(time.Now().Add(timeout))
	if _, err := io.WriteString(conn, command+"\r\n"); err != nil {
		return "", err
	}
	return bufio.NewReader(conn).ReadString('\n')
}
