package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	archiveMemoryBudget = 128 << 20

	// A batch is no larger than what a tenant accumulates in Redis under that budget, so it does not improve compression.
	archiveBatchSize, archivePublishers = 50, 8
	// maxOutstanding is how far publishing may run ahead of a healthy endpoint.
	maxOutstanding = 5000
)

// archiveScenarios run only if -only selects them.
var archiveScenarios = []scenario{
	{"sqlite-history", withSQLite(benchArchivedHistory)},
	{"sqlite-retention", withSQLite(benchArchiveRetention)},
	{"sqlite-paused", withSQLite(benchArchivedBacklog)},
	{"sqlite-dead", withSQLite(benchArchivedDeadLetters)},
	{"sqlite-ids", withSQLite(benchIdempotencyRecords)},
	{"postgres-history", withPostgres(benchArchivedHistory)},
	{"postgres-retention", withPostgres(benchArchiveRetention, "autovacuum_naptime=1s")}, // as short, relatively, as the retention
	{"postgres-paused", withPostgres(benchArchivedBacklog)},
	{"postgres-dead", withPostgres(benchArchivedDeadLetters)},
	{"postgres-ids", withPostgres(benchIdempotencyRecords)},
}

// archiveBench is the context of an archive scenario.
type archiveBench struct {
	*bench
	postgres *pgtest.Server // nil for SQLite
}

func withSQLite(run func(archiveBench)) func(*bench) {
	return func(b *bench) { run(archiveBench{bench: b}) }
}

func withPostgres(run func(archiveBench), settings ...string) func(*bench) {
	return func(b *bench) { run(archiveBench{b, pgtest.Start(b, settings...)}) }
}

// scaleSize applies -scale to a number of events, and takes a fifth of it for PostgreSQL.
func (b archiveBench) scaleSize(full int) int {
	if b.postgres != nil {
		full /= 5
	}
	return max(archiveBatchSize, b.scaleCount(full))
}

// formatWorkload prefixes a row's description with the database.
func (b archiveBench) formatWorkload(format string, args ...any) string {
	if b.postgres != nil {
		return "PostgreSQL: " + fmt.Sprintf(format, args...)
	}
	return "SQLite: " + fmt.Sprintf(format, args...)
}

// archiveService is a service with archiveMemoryBudget and an archive of its own.
type archiveService struct {
	*service
	postgresURL string
}

func (b archiveBench) startArchiveService(flags ...string) archiveService {
	var s archiveService
	if flags = append(flags, "--memory", fmt.Sprint(archiveMemoryBudget)); b.postgres != nil {
		s.postgresURL = b.postgres.CreateDatabase(b)
		flags = append(flags, "--archive-url", s.postgresURL)
	}
	s.service = b.startService(nil, flags...)
	return s
}

// readDiskBytes returns the size of the archive's files, including free pages and excluding the write-ahead log.
func (b archiveBench) readDiskBytes(s archiveService) (size float64) {
	if b.postgres != nil {
		const query = "SELECT SUM(pg_total_relation_size(relid))::FLOAT FROM pg_stat_user_tables"
		b.must(pgtest.Connect(b, s.postgresURL).QueryRow(context.Background(), query).Scan(&size))
		return size
	}
	info, err := os.Stat(datadir.Dir(s.DataDir).ArchiveFile())
	b.must(err)
	// Pages that only the log has are not in the file yet.
	return float64(max(int(info.Size()), b.mustRequest(s.Client, http.MethodGet, "/v1/status", nil).Int("archive.used")))
}

// waitForEviction waits until no event is in Redis, which requires --archive-after 0s.
func (b archiveBench) waitForEviction(s archiveService) {
	testbed.WaitUntil(b, func() error { return testbed.CheckAllEvicted(s.redis) })
}

// newArchiveLoad returns a load of 1 KB events for publishInOrder.
func (b archiveBench) newArchiveLoad(events int) load {
	return load{events: events, payloads: b.newOrderCorpus(kb), batchSize: archiveBatchSize}
}

// publishInOrder publishes a load, retries each 429 or 503, and returns the number of retries. Request n is sent by
// publisher n mod archivePublishers. If tracker is not nil, publishing waits for its deliveries to keep up.
func (b archiveBench) publishInOrder(l load, s archiveService, tracker *loadtest.Tracker) int {
	const logInterval = 250_000 / archiveBatchSize
	var rejections atomic.Int64
	generator := l.newGenerator()
	b.must(loadtest.RunParallel(archivePublishers, archivePublishers, func(publisher int) (err error) {
		for n := publisher; n < generator.CountRequests() && err == nil; n += archivePublishers {
			if n > 0 && n%logInterval == 0 {
				log.Printf("published %s of %s events", formatNumber(n*archiveBatchSize), formatNumber(l.events))
			}
			if tracker != nil {
				_, err = tracker.WaitForDeliveries(n*archiveBatchSize-maxOutstanding, lossTimeout)
			}
			if err == nil {
				err = sendWithRetry(generator, s.Client, n, &rejections)
			}
		}
		return err
	}))
	return int(rejections.Load())
}

// publishAndDeliver publishes a load to a healthy receiver, and returns the deliveries per second and the retries.
func (b archiveBench) publishAndDeliver(l load, s archiveService, to *receiver) (rate float64, rejections int) {
	tracked, start := to.trackLoad(l), time.Now()
	rejections = b.publishInOrder(tracked.load, s, tracked.tracker)
	return float64(l.events) / b.waitForEvents(tracked, l.events).Sub(start).Seconds(), rejections
}

// addMemoryRows reports the peaks of Redis and of the service since they started.
func (b archiveBench) addMemoryRows(workload string, s archiveService) {
	b.addRow(workload+": Redis' peak", float64(b.readRedisInfo(s.service, "Memory", "used_memory_peak")), formatMiB, atMost(archiveMemoryBudget), "`used_memory_peak`")
	b.addServicePeakRow(workload, s)
}

func (b archiveBench) addServicePeakRow(workload string, s archiveService) {
	b.addRow(workload+": the service's peak", b.mustReadMemory(s.PID()).peak, formatMB, lessThan(300e6), "resident size")
}
