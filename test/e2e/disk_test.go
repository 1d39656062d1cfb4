package e2e

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/diskspace"
	"github.com/recapito/recapito/internal/localredis"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const redisExitMessage = "the private Redis exited"

// mountSmallDisk mounts a 24 MiB tmpfs in a child's own namespaces, which needs no privileges. It returns the child's id.
func mountSmallDisk(t *testing.T, mountPoint string) (pid int) {
	t.Helper()
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=24m tmpfs "$0" && echo && cat`, mountPoint)
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	err := cmd.Start()
	if err == nil {
		t.Cleanup(func() { _ = stdin.Close(); _ = cmd.Wait() })
		_, err = bufio.NewReader(stdout).ReadByte()
	}
	if err != nil {
		t.Skipf("cannot mount a tmpfs with unshare: %v", err)
	}
	return cmd.Process.Pid
}

// startNodeOnSmallDisk also returns a script that runs recapito in the namespaces of that disk.
func startNodeOnSmallDisk(t *testing.T, args ...string) (node *testbed.Node, script string) {
	t.Helper()
	mountPoint, script := t.TempDir(), filepath.Join(t.TempDir(), "recapito")
	pid := mountSmallDisk(t, mountPoint)
	source := fmt.Sprintf("#!/bin/sh\nRECAPITO_DATA_DIR=%q exec nsenter --target %d --user --mount --preserve-credentials %q \"$@\"\n",
		mountPoint, pid, testbed.NewCommand(t).Path)
	syscall.ForkLock.RLock() // a concurrent fork would inherit the open file, and executing it would fail with ETXTBSY
	err := os.WriteFile(script, []byte(source), 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	node = withSpecValidation(t, testbed.New(t, testbed.Options{Private: true, ArchiveURL: testbed.ArchiveDefault, Binary: script, Args: args}))
	node.DataDir = fmt.Sprintf("/proc/%d/root%s", pid, mountPoint)
	node.Restart()
	return node, script
}

// publishRandomData publishes 256 KiB that do not compress.
func publishRandomData(node *testbed.Node) error {
	data := make([]byte, 192<<10)
	rand.Read(data)
	if response := node.Post(acme+"/events", object{"type": "order.paid", "data": base64.StdEncoding.EncodeToString(data)}); response.Status != http.StatusAccepted {
		return fmt.Errorf("%d %s", response.Status, response.Text("code"))
	}
	return nil
}

func expectDiskFull(t *testing.T, node *testbed.Node) {
	t.Helper()
	expectContains(t, fmt.Sprint(publishRandomData(node)), "503 disk_full")
	node.Get("/readyz").ExpectStatus(http.StatusServiceUnavailable)
}

func TestAOFIsRewrittenBeforeItFillsTheDisk(t *testing.T) {
	t.Parallel()
	node, _ := startNodeOnSmallDisk(t, "--memory", "5MiB", "--archive-url", "off")
	for range 120 { // 30 MiB
		testbed.WaitUntil(t, func() error { return publishRandomData(node) })
	}
	if strings.Contains(node.Logs(), redisExitMessage) {
		t.Error("Redis exited")
	}
}

func TestRedisRestartsAfterAWriteFindsTheDiskFull(t *testing.T) {
	t.Parallel()
	node, _ := startNodeOnSmallDisk(t)
	publishIDs(node, "before")
	redisDir := filepath.Join(node.DataDir, "redis")
	testbed.WaitUntil(t, func() error { _, err := os.Stat(filepath.Join(redisDir, "startup-reserve")); return err })
	private, err := localredis.Attach(redisDir)
	if err != nil {
		t.Fatal(err)
	}
	defer private.Close()
	options, _ := redis.ParseURL(private.URL)
	options.MaxRetries = -1
	client := redis.NewClient(options)
	defer client.Close()

	_ = os.WriteFile(filepath.Join(node.DataDir, "filler"), make([]byte, 24<<20), 0o600) // fails with ENOSPC
	client.Set(t.Context(), "key", make([]byte, 64<<10), 0)                              // like a write that was admitted just before
	testbed.WaitUntil(t, func() error {
		if status := node.Get(acme + "/events/before").Status; status != http.StatusOK || !strings.Contains(node.Logs(), redisExitMessage) {
			return fmt.Errorf("a read has status %d; expected 200 after Redis has exited", status)
		}
		return nil
	})
	node.Restart()
	node.Get(acme + "/events/before").ExpectStatus(http.StatusOK)
	expectDiskFull(t, node)
}

func TestFullDiskRejectsPublishesUntilSpaceIsFreed(t *testing.T) {
	t.Parallel()
	node, script := startNodeOnSmallDisk(t)
	publishIDs(node, "before")
	testbed.WaitUntil(t, func() error {
		if err := publishRandomData(node); err == nil || !strings.Contains(node.Logs(), "the disk is almost full") {
			return errors.New("the node has not reported a full disk")
		}
		return nil
	})
	if strings.Contains(node.Logs(), redisExitMessage) {
		t.Fatal("Redis exited")
	}

	// Another program takes the rest.
	usage, err := diskspace.Read(node.DataDir)
	if err != nil {
		t.Fatal(err)
	}
	filler := filepath.Join(node.DataDir, "filler")
	node.Suspend()                                             // so that no write is admitted just before the last block is taken
	_ = os.WriteFile(filler, make([]byte, usage.Total), 0o600) // fails with ENOSPC
	node.Resume()
	expectDiskFull(t, node)
	node.Restart()
	expectDiskFull(t, node)
	expectFields(t, node.Get("/v1/status"), object{"problems.0.code": "disk_full"})
	node.Get(acme + "/events/before").ExpectStatus(http.StatusOK)
	if output, err := exec.Command(script, "export", "-").CombinedOutput(); err != nil {
		t.Errorf("export failed with %v: %.500s", err, output)
	}

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	node.Do(http.MethodDelete, acme, nil).ExpectStatus(http.StatusNoContent)
	testbed.WaitUntil(t, func() error { return publishRandomData(node) })
}
