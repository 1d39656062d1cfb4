package testbed

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// BuildBinary returns the path of the binary under test. It is built with -race if the caller was.
func BuildBinary(t T) string {
	t.Helper()
	if path := os.Getenv("RECAPITO_TEST_BINARY"); path != "" {
		return path
	}
	path, err := buildOnce()
	if err != nil {
		t.Fatalf("build recapito: %v", err)
	}
	return path
}

// NewCommand returns a command for the binary, isolated from the user's environment settings and data directory.
func NewCommand(t T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(BuildBinary(t), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RECAPITO_") || strings.HasPrefix(entry, "OTEL_")
	})
	cmd.Env = append(cmd.Env, "XDG_DATA_HOME="+t.TempDir(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// FindModuleRoot returns the directory of the checkout.
func FindModuleRoot(t T) string {
	t.Helper()
	root, err := findModuleRootOnce()
	if err != nil {
		t.Fatalf("find the module root: %v", err)
	}
	return root
}

var findModuleRootOnce = sync.OnceValues(func() (string, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/recapito/recapito").Output()
	return strings.TrimSpace(string(dir)), err
})

// buildOnce caches one binary per checkout in the user's cache directory. go build skips it if it is up to date.
var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := findModuleRootOnce()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	race := fmt.Sprint("-race=", isRaceEnabled())
	dir := filepath.Join(cache, "recapito-testbed", fmt.Sprintf("%.6x", sha256.Sum256([]byte(root+race))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	path := filepath.Join(dir, "recapito")
	cmd := exec.Command("go", "build", race, "-buildvcs=false", "-o", path, "./cmd/recapito")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, dependOnSources(root)
})

// dependOnSources reads the checkout's directories, so that a source change invalidates go test's result cache.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
}

func isRaceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
