//go:build linux || darwin || freebsd

package diskspace

import "golang.org/x/sys/unix"

//nolint:unconvert // the field types differ by platform
func readUsage(directory string) (Usage, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(directory, &stat)
	blockSize := int64(stat.Bsize)
	return Usage{Total: int64(stat.Blocks) * blockSize, Free: max(int64(stat.Bavail), 0) * blockSize}, err
}
