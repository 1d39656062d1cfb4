package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/archive"
)

const (
	diskTrimRatio = 0.9 // of the disk budget; above it, the oldest history is deleted

	// The default budget leaves a twentieth of the volume free, within these bounds. The write-ahead log uses some of it.
	minVolumeReserve, maxVolumeReserve = 48 << 20, 1 << 30
	// History leaves Redis only through the archive, so that needs some space even on a volume smaller than the reserve.
	minDiskBudget = 2 << 20
)

// ArchiveStatus describes the archive as this node sees it.
type ArchiveStatus struct {
	Used, Budget int64  // in bytes; a Budget of 0 means no limit
	Error        string // why the archive cannot be read, or why this node's last attempt to write it failed
}

// IsFull reports whether no more events may be archived.
func (s ArchiveStatus) IsFull() bool { return s.Budget > 0 && s.Used >= s.Budget }

// computeDiskBudget returns the configured budget, limited to what SQLite's volume can hold, which is never less than
// the size of the file. isVolumeFull reports that the volume is the limit and is down to its reserve.
func (s *Store) computeDiskBudget(usage archive.Usage) (budget int64, isVolumeFull bool) {
	configured := s.config.DiskBudget
	if usage.Volume.Total == 0 {
		return configured, false
	}
	reserve := min(max(usage.Volume.Total/20, minVolumeReserve), maxVolumeReserve)
	if redisDisk := s.getDiskSpace(); redisDisk != nil { // history must go before the private Redis rejects publishes
		reserve += redisDisk.Required
	}
	available := usage.Allocated + max(usage.Volume.Free-reserve, 0)
	available = max(available, min(minDiskBudget, usage.Allocated+usage.Volume.Free/8))
	if configured > 0 && configured <= available {
		return configured, false
	}
	return available, usage.Volume.Free <= reserve
}

func (s *Store) readArchiveUsage(ctx context.Context) (_ ArchiveStatus, isVolumeFull bool, err error) {
	usage, err := s.config.Archive.GetUsage(ctx)
	budget, isVolumeFull := s.computeDiskBudget(usage)
	return ArchiveStatus{Used: usage.Used, Budget: budget}, isVolumeFull, err
}

// getArchiveStatus returns nil without an archive.
func (s *Store) getArchiveStatus(ctx context.Context) *ArchiveStatus {
	if s.config.Archive == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second) // the status matters most when the database is frozen
	defer cancel()
	status, isVolumeFull, err := s.readArchiveUsage(ctx)
	for _, p := range s.partitions {
		if archiverErr := p.archiverErr.Load(); err == nil && archiverErr != nil {
			err = *archiverErr
		}
	}
	switch {
	case err != nil:
		status.Error = s.translateSettingNames(err.Error())
	case status.IsFull() && isVolumeFull:
		status.Error = "the archive's volume is full, so new events stay in Redis; once its memory is low, the oldest history is deleted"
	case status.IsFull():
		status.Error = "audit entries, pending deliveries and dead letters fill the disk budget, so new events stay in Redis until its memory is full"
	}
	return &status
}

// enforceDiskBudget deletes the oldest finished events while the archive is near its budget. If that is not enough,
// eviction stops, and publishes are throttled once Redis' memory has filled.
func (a *archiver) enforceDiskBudget(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	if len(work.evictable) == 0 && time.Now().Before(a.nextDiskCheckAt) {
		return false, nil
	}
	status, isVolumeFull, err := a.store.readArchiveUsage(ctx)
	if err != nil {
		return false, err
	}
	a.isDiskFull = status.IsFull()
	// The archive alone stops short of the reserve. Another program's use may be temporary, so events wait in Redis meanwhile.
	canWait := isVolumeFull && a.partition.memoryRatio() < evictionRatio
	if !canWait && status.Budget > 0 && float64(status.Used) > diskTrimRatio*float64(status.Budget) {
		hasMore, err = a.deleteFinishedBefore(ctx, false, work.now)
	}
	if !hasMore {
		a.nextDiskCheckAt = time.Now().Add(5 * pollInterval)
		return false, err
	}
	a.nextDiskCheckAt = time.Time{}
	return true, a.store.ReportEarlyTrim(ctx, TrimForDisk, a.config.Retention.Events)
}
