package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/pgtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// archiveDatabase is the archive that the nodes of a run share.
type archiveDatabase struct {
	url        string
	sqlitePath string         // empty for PostgreSQL
	postgres   *pgtest.Server // nil for SQLite
	volume     *tmpfs         // nil if none can be mounted
	faults     []fault

	isTrimExpected bool // a fault has lowered --disk
}

func startArchive(t testbed.T, dialect string) *archiveDatabase {
	a := &archiveDatabase{faults: []fault{killArchiver, lowerDiskBudget}}
	var err error
	if a.volume, err = mountTmpfs(t); err == nil {
		a.faults = []fault{killArchiver, fillVolume}
	} else {
		t.Logf("a low --disk replaces the full volume: %v", err)
	}
	switch dialect {
	case "sqlite":
		a.sqlitePath = filepath.Join(t.TempDir(), "archive.db")
		if a.volume != nil {
			a.sqlitePath = filepath.Join(a.volume.path, "archive.db")
		}
		a.url = archive.FormatSQLiteURL(a.sqlitePath)
	case "postgres":
		a.postgres, a.faults = pgtest.Start(t), append(a.faults, suspendArchiver, killPostgres, suspendPostgres)
		if a.url = a.postgres.URL; a.volume != nil { // The write-ahead log stays outside: PostgreSQL exits if it cannot write that.
			pgtest.Exec(t, a.url, "CREATE TABLESPACE volume LOCATION '"+a.volume.path+"'")
			pgtest.Exec(t, a.url, "ALTER DATABASE postgres SET default_tablespace = volume")
		}
	default:
		t.Fatalf("unknown archive %q; expected sqlite or postgres", dialect)
	}
	return a
}

// waitForArchiveWrite returns the index of a node as soon as it writes to the archive.
func (tr *testRun) waitForArchiveWrite() (index int) {
	tr.resumeNode()
	start := time.Now()
	checkWrite := func() error { // SQLite has one node
		if info, err := os.Stat(tr.archive.sqlitePath + "-wal"); err != nil || info.ModTime().After(start) {
			return err
		}
		return errors.New("no node writes to the archive")
	}
	if tr.archive.postgres != nil {
		conn := pgtest.Connect(tr.t, tr.archive.postgres.URL)
		defer conn.Close(context.Background())
		checkWrite = func() error {
			const query = "SELECT application_name::INT FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND application_name ~ '^[0-9]$'"
			if err := conn.QueryRow(context.Background(), query).Scan(&index); !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
			return errors.New("no node writes to the archive")
		}
	}
	testbed.WaitUntil(tr.t, func() (err error) {
		for range 500 { // WaitUntil alone polls too rarely to see a transaction.
			if err = checkWrite(); err == nil {
				break
			}
			time.Sleep(time.Millisecond)
		}
		return err
	})
	return index
}

// getArchiveNodeEnv makes pg_stat_activity show a connection's node index.
func getArchiveNodeEnv(index int) []string { return []string{"PGAPPNAME=" + strconv.Itoa(index)} }

func killArchiver(tr *testRun) string {
	return tr.killNodeAt(tr.waitForArchiveWrite()) + " while it was archiving"
}

// suspendArchiver makes a node resume a transaction after another may have taken over its lease.
func suspendArchiver(tr *testRun) string {
	return tr.suspendNodeAt(tr.waitForArchiveWrite()) + " while it was archiving"
}

func killPostgres(tr *testRun) string {
	return "killed PostgreSQL " + tr.runArchiveOutage(tr.archive.postgres.Kill, tr.archive.postgres.Restart)
}

func suspendPostgres(tr *testRun) string {
	return "suspended PostgreSQL " + tr.runArchiveOutage(tr.archive.postgres.Suspend, tr.archive.postgres.Resume)
}

func fillVolume(tr *testRun) string {
	return "filled the archive's volume " + tr.runArchiveOutage(tr.archive.volume.shrinkToUsedSize, tr.archive.volume.restoreSize)
}

func lowerDiskBudget(tr *testRun) string {
	restartNodes := func(args ...string) {
		for _, node := range tr.nodes {
			node.Restart(args...)
		}
	}
	tr.archive.isTrimExpected = true
	return "lowered --disk " + tr.runArchiveOutage(func() { restartNodes("--disk", "1MiB") }, func() { restartNodes() })
}

// runArchiveOutage requires publishing and delivery to continue between begin and end, and archiving to resume afterwards.
func (tr *testRun) runArchiveOutage(begin, end func()) string {
	tr.waitForArchiveWrite()
	begin()
	start := time.Now()
	time.Sleep(tr.pickDuration(2*time.Second, 8*time.Second))
	before := loadtest.SumCounts(tr.trackers...)
	tr.waitForAccepted(0)
	testbed.WaitUntil(tr.t, func() error {
		if count := loadtest.SumCounts(tr.trackers...).Delivered - before.Delivered; count < tr.rate/4 {
			return fmt.Errorf("%d deliveries arrived during the archive's outage; expected at least %d", count, tr.rate/4)
		}
		return nil
	})
	tr.maxRecovery = max(tr.maxRecovery, tr.probes.measureRecovery(tr.t, tenantCount))
	description := fmt.Sprintf("for %v; status %.120q", time.Since(start).Round(time.Millisecond), tr.findArchiveError())
	end()
	testbed.WaitUntil(tr.t, func() error {
		if text := tr.findArchiveError(); text != "" {
			return errors.New("archive.error is still " + text)
		}
		return nil
	})
	return description
}

// findArchiveError returns the archive.error in any node's status, or "".
func (tr *testRun) findArchiveError() string {
	for _, node := range tr.nodes {
		if text := node.Get("/v1/status").Text("archive.error"); text != "" {
			return text
		}
	}
	return ""
}
