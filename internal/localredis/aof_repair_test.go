package localredis

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

const (
	incrementalName = "appendonly.aof.1.incr.aof"
	baseName        = "appendonly.aof.1.base.rdb"
	transaction     = "*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$5\r\nlater\r\n$1\r\nx\r\n*1\r\n$4\r\nEXEC\r\n"
	truncatedWrite  = "*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$3\r\nkey\r\n$4\r\nlo"
)

var zeroPage = strings.Repeat("\x00", 4096)

// createDamagedDir stores the test key, and then replaces one file with the result of damage, or removes it for nil.
func createDamagedDir(t *testing.T, name string, damage func(content []byte) []byte) (dir string, damaged []byte) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "user's data")
	server, client := startServer(t, dir)
	setTestKey(t, client)
	server.Close()
	path := filepath.Join(dir, aofDirName, name)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if damaged = damage(content); damaged == nil {
		err = os.Remove(path)
	} else {
		err = os.WriteFile(path, damaged, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir, damaged
}

func appendText(text string) func([]byte) []byte {
	return func(content []byte) []byte { return append(content, text...) }
}

func TestTruncatedWriteAndAbandonedRewriteAreRemoved(t *testing.T) {
	t.Parallel()
	dir, _ := createDamagedDir(t, incrementalName, appendText(truncatedWrite))
	rewrite := filepath.Join(dir, "temp-rewriteaof-123.aof")
	if err := os.WriteFile(rewrite, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	_, client := startServer(t, dir)
	assertTestKeyExists(t, client)
	if _, err := os.Stat(rewrite); err == nil {
		t.Error("the abandoned rewrite still exists")
	}
}

func TestZeroTailIsCopiedAndRemoved(t *testing.T) {
	t.Parallel()
	for _, tail := range []string{zeroPage, truncatedWrite + strings.Repeat(zeroPage, 40)} {
		dir, damaged := createDamagedDir(t, incrementalName, appendText(tail))
		_, client := startServer(t, dir)
		assertTestKeyExists(t, client)
		copies, _ := filepath.Glob(filepath.Join(dir, incrementalName+".damaged-*"))
		if len(copies) != 1 {
			t.Fatalf("got copies %q; expected one", copies)
		}
		if content, err := os.ReadFile(copies[0]); !bytes.Equal(content, damaged) {
			t.Errorf("the copy has %d bytes, %v; expected the %d original bytes", len(content), err, len(damaged))
		}
	}
}

func TestDamageIsRejectedWithAWorkingRepairCommand(t *testing.T) {
	t.Parallel()
	remove := func([]byte) []byte { return nil }
	for name, c := range map[string]struct {
		file     string
		damage   func([]byte) []byte
		keepsKey bool
	}{
		"text":                    {incrementalName, appendText("not the protocol\r\n"), true},
		"zeros before more data":  {incrementalName, appendText(zeroPage + transaction + zeroPage), true},
		"length beyond the end":   {incrementalName, appendText("*2\r\n$3\r\nDEL\r\n$9999\r\nx\r\n" + transaction), true},
		"missing manifest":        {manifestName, remove, true},
		"zeroed manifest":         {manifestName, func([]byte) []byte { return []byte(zeroPage) }, true},
		"missing incremental AOF": {incrementalName, remove, false},
		"truncated base":          {baseName, func(content []byte) []byte { return content[:len(content)/2] }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, damaged := createDamagedDir(t, c.file, c.damage)
			server, err := Start(t.Context(), dir, zerolog.Nop())
			if err == nil {
				server.Close()
				t.Fatal("the server started")
			}
			if content, _ := os.ReadFile(filepath.Join(dir, aofDirName, c.file)); !bytes.Equal(content, damaged) || strings.Contains(err.Error(), "7.0 or later") {
				t.Fatalf("the file was modified, or the error names the version: %v", err)
			}
			_, command, _ := strings.Cut(err.Error(), "\n\n  ")
			repair := exec.CommandContext(t.Context(), "sh", "-c", command)
			repair.Stdin = strings.NewReader("y\n")
			if output, repairErr := repair.CombinedOutput(); repairErr != nil || command == "" {
				t.Fatalf("%v\nThe command failed with %v: %s", err, repairErr, output)
			}
			if _, client := startServer(t, dir); c.keepsKey {
				assertTestKeyExists(t, client)
			}
		})
	}
}
