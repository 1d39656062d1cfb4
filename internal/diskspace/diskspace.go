// Package diskspace reads the size and free space of a file system.
package diskspace

import "fmt"

// Usage describes a file system, in bytes.
type Usage struct {
	Total int64
	Free  int64 // excludes the blocks that are reserved for the superuser
}

// Read returns the usage of the file system that contains directory. It is one system call.
func Read(directory string) (Usage, error) {
	usage, err := readUsage(directory)
	if err != nil {
		return Usage{}, fmt.Errorf("read the free space in %s: %w", directory, err)
	}
	return usage, nil
}
