package localredis

import (
	"errors"
	"os/exec"
)

// FindProgram returns the path of redis-server or valkey-server.
func FindProgram() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("neither redis-server nor valkey-server is on PATH. Install Redis 7.0 or later, or Valkey " +
		"(apt install redis-server, dnf install valkey, apk add redis, brew install redis), or set --redis-url")
}
