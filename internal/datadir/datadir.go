// Package datadir defines the paths of a server's local files, which client commands also read.
package datadir

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/recapito/recapito/internal/textfile"
)

// DefaultListen is the server's default listen address.
const DefaultListen = "127.0.0.1:8470"

// systemDataDir is the data directory of the packaged system service, and its account's home directory.
const systemDataDir = "/var/lib/recapito"

// Dir is the path of a data directory.
type Dir string

// Default returns the directory recapito within the user's data directory, or "" if the user has no home.
func Default() Dir {
	if home, _ := os.UserHomeDir(); home == systemDataDir {
		return systemDataDir
	}
	base, err := getUserDataDir()
	if err != nil {
		return ""
	}
	return Dir(filepath.Join(base, "recapito"))
}

func getUserDataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	default:
		home, err := os.UserHomeDir()
		return filepath.Join(home, ".local", "share"), err
	}
}

// APIKeyFile returns the path of the generated root key.
func (d Dir) APIKeyFile() string { return d.joinPath("api-key") }

// EncryptionKeyFile returns the path of the generated encryption key.
func (d Dir) EncryptionKeyFile() string { return d.joinPath("encryption-key") }

// URLFile returns the path of the file with the URL of the server that last used the directory.
func (d Dir) URLFile() string { return d.joinPath("url") }

// RedisDir returns the directory of the private Redis.
func (d Dir) RedisDir() string { return d.joinPath("redis") }

// ArchiveFile returns the path of the default SQLite archive.
func (d Dir) ArchiveFile() string { return d.joinPath("archive.db") }

// StaleMarkerFile returns the path of the file that exists while the service uses an external Redis instead of RedisDir.
func (d Dir) StaleMarkerFile() string { return filepath.Join(d.RedisDir(), "stale") }

// StaleSince returns the time in StaleMarkerFile, or "" if the private Redis is not stale.
func (d Dir) StaleSince() string { return d.readTrimmed(d.StaleMarkerFile()) }

func (d Dir) joinPath(name string) string { return filepath.Join(string(d), name) }

// APIKey returns the generated root key, or "" if its file is missing or unreadable.
func (d Dir) APIKey() string { return d.readTrimmed(d.APIKeyFile()) }

// URL returns the address of the server that the generated key belongs to.
func (d Dir) URL() string { return cmp.Or(d.readTrimmed(d.URLFile()), "http://"+DefaultListen) }

func (d Dir) readTrimmed(path string) string {
	if d == "" {
		return ""
	}
	text, _ := textfile.Read(path)
	return strings.TrimSpace(string(text))
}
