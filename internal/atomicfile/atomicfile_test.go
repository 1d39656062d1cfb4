package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWritePreservesTheOldFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	if err := WriteLine(path, "old"); err != nil {
		t.Fatal(err)
	}
	err := Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, "half of the n")
		return errors.Join(err, io.ErrUnexpectedEOF)
	})
	content, _ := os.ReadFile(path)
	files, _ := os.ReadDir(dir)
	if !errors.Is(err, io.ErrUnexpectedEOF) || string(content) != "old\n" || len(files) != 1 {
		t.Errorf("error %v, content %q, files %v; expected ErrUnexpectedEOF and only the old file", err, content, files)
	}
}
