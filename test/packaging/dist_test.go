//go:build dist && linux

package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// runCommand runs program in dir with env added to the environment, and returns its combined output.
func runCommand(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// expectWorkingBinary runs the version and demo commands outside the checkout.
func expectWorkingBinary(t *testing.T, binary, version string) {
	t.Helper()
	if actual := runCommand(t, t.TempDir(), nil, binary, "version"); !strings.Contains(actual, version) {
		t.Errorf("version output = %q, expected it to contain %q", actual, version)
	}
	runCommand(t, t.TempDir(), nil, binary, "demo")
}

func TestDist(t *testing.T) {
	dist := t.TempDir()
	runCommand(t, testbed.FindModuleRoot(t), []string{"DIST=" + dist, "VERSION=v1.2.3", "PLATFORMS=linux/" + runtime.GOARCH}, "make", "dist")
	if checked := runCommand(t, dist, []string{"LC_ALL=C"}, "sha256sum", "--check", "SHA256SUMS"); strings.Count(checked, ": OK") != 2 {
		t.Errorf("expected checksums of the archive and the package:\n%s", checked)
	}

	t.Run("archive", func(t *testing.T) {
		name := "recapito_1.2.3_linux_" + runtime.GOARCH
		runCommand(t, dist, nil, "tar", "-xzf", name+".tar.gz")
		expectWorkingBinary(t, filepath.Join(dist, name, "recapito"), "1.2.3")
		expectNotices(t, filepath.Join(dist, name), filepath.Join(dist, name, "recapito"))
		expectLinkTargets(t, filepath.Join(dist, name))
	})
	t.Run("deb", func(t *testing.T) {
		dpkg, name := testbed.RequireProgram(t, "dpkg-deb"), "recapito_1.2.3_"+runtime.GOARCH+".deb"
		if depends := runCommand(t, dist, nil, dpkg, "--field", name, "Depends"); !strings.Contains(depends, "redis-server") {
			t.Errorf("the package depends on %q", depends)
		}
		runCommand(t, dist, nil, dpkg, "--extract", name, "root")
		if _, err := os.Stat(filepath.Join(dist, "root/lib/systemd/system/recapito.service")); err != nil {
			t.Error(err)
		}
		binary, documentation := filepath.Join(dist, "root/usr/bin/recapito"), filepath.Join(dist, "root/usr/share/doc/recapito")
		expectWorkingBinary(t, binary, "1.2.3")
		expectNotices(t, documentation, binary)
		expectLinkTargets(t, documentation)
	})
}

// TestGoInstall installs HEAD, with git's insteadOf redirecting the public repository URL to this checkout.
func TestGoInstall(t *testing.T) {
	const module = "github.com/recapito/recapito"
	root, bin := testbed.FindModuleRoot(t), t.TempDir()
	commit := strings.TrimSpace(runCommand(t, root, nil, "git", "rev-parse", "HEAD"))
	runCommand(t, bin, []string{
		"GOBIN=" + bin, "GOPRIVATE=github.com/recapito", "GONOPROXY=", "GONOSUMDB=",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + root + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/recapito@"+commit)
	expectWorkingBinary(t, filepath.Join(bin, "recapito"), "recapito ")
}
