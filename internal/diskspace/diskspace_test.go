package diskspace

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
)

func TestRead(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	if usage, err := Read(directory); err != nil || usage.Free <= 0 || usage.Free > usage.Total {
		t.Errorf("got %+v, %v; expected 0 < Free <= Total", usage, err)
	}
	if _, err := Read(filepath.Join(directory, "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing directory; expected fs.ErrNotExist", err)
	}
}
