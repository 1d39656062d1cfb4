package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"

	"github.com/recapito/recapito/internal/diskspace"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// tmpfsBytes is a limit; only what is stored takes memory.
const tmpfsBytes = 4 << 30

// tmpfs is a volume that can be made full at once, by resizing it.
type tmpfs struct {
	t    testbed.T
	path string
}

// mountTmpfs requires root on Linux. The volume belongs to nobody, which is the account of PostgreSQL under root.
func mountTmpfs(t testbed.T) (*tmpfs, error) {
	path, err := os.MkdirTemp("", "recapito-volume-") // The parent of t.TempDir is not readable by that account.
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = os.Remove(path) })
	if err := runMount("-t", "tmpfs", "-o", fmt.Sprint("uid=65534,mode=0700,size=", tmpfsBytes), "tmpfs", path); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", path).Run() })
	return &tmpfs{t, path}, nil
}

func runMount(args ...string) error {
	if output, err := exec.Command("mount", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("mount: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

func (v *tmpfs) resize(size int64) error {
	return runMount("-o", fmt.Sprint("remount,size=", size), v.path)
}

// shrinkToUsedSize retries, since resizing fails if a file has grown meanwhile.
func (v *tmpfs) shrinkToUsedSize() {
	testbed.WaitUntil(v.t, func() error {
		usage, err := diskspace.Read(v.path)
		if err != nil {
			return err
		}
		return v.resize(usage.Total - usage.Free)
	})
}

func (v *tmpfs) restoreSize() {
	if err := v.resize(tmpfsBytes); err != nil {
		v.t.Fatalf("%v", err)
	}
}
