// Package atomicfile writes files atomically and durably, with mode 0600.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write calls writeContent on a temporary file, syncs the file, and renames it to path.
func Write(path string, writeContent func(io.Writer) error) error {
	dir := filepath.Dir(path)
	file, err := os.CreateTemp(dir, filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := writeContent(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	// The rename is durable once the directory is synced. Not every operating system supports that.
	if parent, err := os.Open(dir); err == nil {
		_ = parent.Sync()
		_ = parent.Close()
	}
	return nil
}

// WriteLine is Write for a file of one line.
func WriteLine(path, line string) error {
	return Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, line+"\n")
		return err
	})
}
