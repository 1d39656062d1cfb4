package localredis

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"

	"github.com/recapito/recapito/internal/atomicfile"
	"github.com/recapito/recapito/internal/diskspace"
)

// The startup reserve file holds disk space for starting the server after another program has filled the disk. Even with all
// writes rejected, Redis appends the expiry of keys to its AOF, and SQLite creates its index of the write-ahead log.
const (
	startupReserveName  = "startup-reserve"
	startupReserveBytes = 2 * minFreeBytes
)

// ensureStartupReserve creates the file if it is missing and the disk has space to spare. After a failure, the next call tries again.
func (m *DiskMonitor) ensureStartupReserve(sample *diskSample) {
	path := filepath.Join(m.dir, startupReserveName)
	if _, err := os.Stat(path); err == nil || sample.Free < sample.getRequiredBytes()+2*startupReserveBytes {
		return
	}
	err := atomicfile.Write(path, func(file io.Writer) error {
		_, err := io.CopyN(file, rand.Reader, startupReserveBytes) // a file system could compress zeros
		return err
	})
	m.logger.Debug().Err(err).Str("file", path).Msg("creating the startup reserve file")
}

func (s *Server) isDiskFull() bool {
	usage, _ := diskspace.Read(s.dir)
	return usage.Total > 0 && usage.Free < minFreeBytes
}

// freeSpaceForStart deletes the files that the server does not need, and the startup reserve if the disk is still full.
func (s *Server) freeSpaceForStart() {
	if s.removeAbandonedRewrites(); s.isDiskFull() && os.Remove(filepath.Join(s.dir, startupReserveName)) == nil {
		s.logger.Warn().Str("dir", s.dir).Msg("the disk is full; deleted the startup reserve file, so that the private Redis can start")
	}
}
