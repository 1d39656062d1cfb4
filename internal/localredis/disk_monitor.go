package localredis

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/diskspace"
	"github.com/recapito/recapito/internal/tick"
)

const (
	diskSampleInterval = 250 * time.Millisecond
	// While the free space is ampleFreeBytes above every threshold, samples are less frequent. CheckWrite reads the free space itself.
	ampleSampleInterval, ampleFreeBytes = time.Second, 1 << 30
	// minFreeBytes is the free space below which nothing is written. Redis exits if it cannot append to the AOF.
	minFreeBytes = 1 << 20
	// The reserve is an eighth of the disk, within these bounds. It holds attempt results while new events are rejected.
	minReserveBytes, maxReserveBytes = 4 << 20, 256 << 20
)

// DiskMonitor keeps enough of the disk free to rewrite the AOF, which is the only way to shrink it.
type DiskMonitor struct {
	dir    string
	logger zerolog.Logger
	sample atomic.Pointer[diskSample]
}

// diskSample holds sizes in bytes.
type diskSample struct {
	diskspace.Usage
	aofSize         int64
	appendedSize    int64 // the part of aofSize that was written since the last rewrite
	rewriteSize     int64 // an upper bound of aofSize after a rewrite
	rewrittenSize   int64 // the part of rewriteSize that a rewrite in progress has written
	canStartRewrite bool
}

func (s *diskSample) getReserve() int64 { return min(max(s.Total/8, minReserveBytes), maxReserveBytes) }

// getRequiredBytes returns the free space below which new data is rejected.
func (s *diskSample) getRequiredBytes() int64 {
	return max(s.rewriteSize-s.rewrittenSize, 0) + s.getReserve()
}

func (s *diskSample) fitsRewrite() bool { return s.Free >= s.rewriteSize+minFreeBytes }

// needsRewrite reports whether space is short and a rewrite would free some of it.
func (s *diskSample) needsRewrite() bool {
	reclaimable, required := s.aofSize-s.rewriteSize, s.getRequiredBytes()
	if s.Free < required { // rewriteSize may be an overestimate, so growth alone justifies an attempt
		return max(reclaimable, s.appendedSize) >= s.getReserve()/4
	}
	return s.Free < 2*required && reclaimable >= required/2
}

func (s *Server) newDiskMonitor(logger zerolog.Logger) *DiskMonitor {
	m := &DiskMonitor{dir: s.dir, logger: logger}
	m.sample.Store(&diskSample{})
	return m
}

func (s *Server) newClient() *redis.Client {
	return redis.NewClient(&redis.Options{
		Network: "unix", Addr: s.socket, Protocol: 2, MaxRetries: -1, DialerRetries: 1, PoolSize: 1, ContextTimeoutEnabled: true,
	})
}

// getInterval returns the time between samples.
func (s *diskSample) getInterval() time.Duration {
	if s.Free > 2*s.getRequiredBytes()+ampleFreeBytes {
		return ampleSampleInterval
	}
	return diskSampleInterval
}

// MonitorDisk starts a DiskMonitor, which runs until Close.
func (s *Server) MonitorDisk(ctx context.Context, logger zerolog.Logger) *DiskMonitor {
	m, client := s.newDiskMonitor(logger), s.newClient()
	m.updateSample(ctx, client)
	s.runUntilClose(ctx, func(ctx context.Context) {
		defer client.Close()
		m.run(ctx, client)
	})
	return m
}

func (m *DiskMonitor) run(ctx context.Context, client *redis.Client) {
	const retryInterval = time.Second // of a rewrite that fails
	var (
		wasLow        bool
		lastRewriteAt time.Time
		warningLog    = m.logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	)
	for tick.Sleep(ctx, tick.ComputeDelay(m.sample.Load().getInterval())) {
		sample := m.updateSample(ctx, client)
		m.ensureStartupReserve(sample)
		if sample.canStartRewrite && sample.fitsRewrite() && sample.needsRewrite() && time.Since(lastRewriteAt) >= retryInterval {
			lastRewriteAt = time.Now()
			err := client.BgRewriteAOF(ctx).Err()
			m.logger.Debug().Err(err).Int64("free_bytes", sample.Free).Int64("aof_bytes", sample.aofSize).Msg("rewriting the AOF to free disk space")
		}
		if err := m.CheckWrite(0, true); err != nil {
			warningLog.Error().Err(err).Str("dir", m.dir).Msg("the disk is almost full, so publishes are rejected")
			wasLow = true
		} else if wasLow {
			m.logger.Info().Str("dir", m.dir).Msg("the disk has free space again")
			wasLow = false
		}
	}
}

// updateSample keeps the previous rewriteSize if the server does not respond.
func (m *DiskMonitor) updateSample(ctx context.Context, client *redis.Client) *diskSample {
	sample := &diskSample{rewriteSize: m.sample.Load().rewriteSize}
	info := client.InfoMap(ctx, "memory", "persistence")
	sample.rewrittenSize = sumFileSizes(m.dir, rewritePrefix)
	sample.Usage, _ = diskspace.Read(m.dir)
	sample.aofSize = sumFileSizes(filepath.Join(m.dir, aofDirName), "")
	getInt := func(section, name string) int64 {
		n, _ := strconv.ParseInt(info.Item(section, name), 10, 64)
		return n
	}
	if info.Err() == nil && getInt("Persistence", "loading") == 0 {
		sample.rewriteSize = min(max(getInt("Memory", "used_memory")-getInt("Memory", "used_memory_startup"), 0), sample.aofSize)
		sample.appendedSize = getInt("Persistence", "aof_current_size") - getInt("Persistence", "aof_base_size")
		sample.canStartRewrite = getInt("Persistence", "aof_rewrite_in_progress") == 0
	}
	m.sample.Store(sample)
	return sample
}

func sumFileSizes(dir, prefix string) (total int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) {
			total += info.Size()
		}
	}
	return total
}

// GetFreeBytes returns the free space, and the free space below which new data is rejected. Both are 0 if the file
// system does not report its size.
func (m *DiskMonitor) GetFreeBytes() (free, required int64) {
	sample := m.sample.Load()
	usage, _ := diskspace.Read(m.dir)
	if usage.Total == 0 {
		return 0, 0
	}
	// What was appended since the sample may also be in the next rewrite.
	appended := min(sample.Free-usage.Free, sample.getReserve())
	return usage.Free, sample.getRequiredBytes() + max(appended, 0)
}

// CheckWrite returns an error if there is no space for a write of about byteCount bytes. A write that adds data must
// leave space for a rewrite and the reserve. Others, such as attempt results and deletions, may use that space.
func (m *DiskMonitor) CheckWrite(byteCount int64, addsData bool) *apperr.Error {
	free, required := m.GetFreeBytes()
	if required == 0 {
		return nil
	}
	if addsData {
		// The data is written to the AOF and to its rewrite. Up to half of the reserve covers that, so that ordinary
		// writes are rejected at the same level as readiness fails.
		required += max(2*byteCount-m.sample.Load().getReserve()/2, 0)
	} else {
		required = minFreeBytes + 2*byteCount
	}
	if free >= required {
		return nil
	}
	return apperr.New(apperr.Unavailable, "disk_full",
		"the disk of the data directory has %s free, and writes require %s; free disk space, or deliver or purge the backlog",
		formatBytes(free), formatBytes(required))
}

// CheckRewrite returns an error if a rewrite of the AOF could fill the disk.
func (m *DiskMonitor) CheckRewrite() error {
	if sample := m.sample.Load(); sample.Total > 0 && sample.canStartRewrite && !sample.fitsRewrite() {
		return fmt.Errorf("the disk of %s has %s free, and a rewrite of the append-only file requires %s",
			m.dir, formatBytes(sample.Free), formatBytes(sample.rewriteSize+minFreeBytes))
	}
	return nil
}

func formatBytes(count int64) string { return humanize.IBytes(uint64(count)) }

// waitForFreeSpace blocks while the disk is full, where the server would exit again at its first write.
func (s *Server) waitForFreeSpace(ctx context.Context) {
	if s.freeSpaceForStart(); s.isDiskFull() {
		s.logger.Error().Str("dir", s.dir).Msg("the disk is full; the private Redis restarts when it has " + formatBytes(minFreeBytes) + " free")
	}
	for s.isDiskFull() {
		if !tick.Sleep(ctx, diskSampleInterval) {
			return
		}
	}
}
