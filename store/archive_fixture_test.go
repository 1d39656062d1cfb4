package store

import (
	"testing"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/test/testutil/archivetest"
)

// newArchiveFixture returns a fixture with an archive. Its sweep also evicts every event that can be evicted.
func newArchiveFixture(t *testing.T, changes ...func(*Config)) *fixture {
	t.Helper()
	return newFixture(t, append(changes, withArchive(t, archivetest.NewURL(t)))...)
}

func withArchive(t *testing.T, url string) func(*Config) {
	db := must(archive.Open(t.Context(), url))
	t.Cleanup(func() { db.Close() })
	return func(c *Config) { c.Archive = db }
}

// stepArchivers runs one step of each partition's archiver, and reports whether any had work.
func (f *fixture) stepArchivers(retention Retention) (hadWork bool) {
	f.t.Helper()
	for i, p := range f.partitions {
		if len(f.archivers) == i {
			f.archivers = append(f.archivers, f.newArchiver(p, ArchiverConfig{}))
		}
		a := f.archivers[i]
		a.config.Retention, a.eventExpiry.nextAt, a.auditExpiry.nextAt, a.nextDueCheckAt, a.lastRestoreAt = retention, time.Time{}, time.Time{}, time.Time{}, time.Time{}
		a.nextDeletionCheckAt, a.deadLetterExpiry.restoredAt = time.Time{}, time.Time{}
		hasMore, err := a.step(f.t.Context())
		f.expectNoError(err)
		hadWork = hadWork || hasMore || !a.lastRestoreAt.IsZero()
	}
	return hadWork
}

// evictAll leaves in Redis only what must stay there.
func (f *fixture) evictAll() {
	f.t.Helper()
	f.sweep(longRetention)
}

func (f *fixture) countResidentEvents() (count int) {
	for _, p := range f.partitions {
		count += int(f.redis.HLen(f.t.Context(), p.prefix+"events").Val())
	}
	return count
}

// drainWithArchive is drain with all sweeping and archiving done between rounds.
func (f *fixture) drainWithArchive(outcome Outcome) (ids []string) {
	f.t.Helper()
	for {
		f.evictAll()
		round := f.drain(outcome)
		if ids = append(ids, round...); len(round) == 0 {
			return ids
		}
	}
}
