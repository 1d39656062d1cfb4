package archive

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestPurgeLogDoesNotWaitForALongReader(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "archive.db")
	a, err := Open(ctx, FormatSQLiteURL(path))
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	analyst, _ := sql.Open("sqlite", path)
	defer analyst.Close()
	rows, err := analyst.QueryContext(ctx, "SELECT name FROM metadata")
	if err != nil || !rows.Next() {
		t.Fatalf("cannot start a read: %v", errors.Join(err, rows.Err()))
	}
	defer rows.Close()

	startedAt := time.Now()
	if err := a.PurgeLog(ctx); !errors.Is(err, ErrLogInUse) || time.Since(startedAt) >= sqliteBusyTimeout {
		t.Fatalf("got %v after %s; expected ErrLogInUse in less than %s", err, time.Since(startedAt), sqliteBusyTimeout)
	}
	if timeouts, err := queryValues[int64](ctx, a.writer, "PRAGMA busy_timeout"); err != nil || timeouts[0] != sqliteBusyTimeout.Milliseconds() {
		t.Fatalf("busy_timeout is %v, error %v; expected %s", timeouts, err, sqliteBusyTimeout)
	}
	if err := errors.Join(rows.Close(), a.PurgeLog(ctx)); err != nil {
		t.Fatal(err)
	}
}

func TestSanitizedTextFitsAnIndexEntry(t *testing.T) {
	t.Parallel()
	if size := len(sanitizeText(strings.Repeat("\x00", maxIndexedTextBytes))); size > maxIndexedTextBytes {
		t.Fatalf("the text has %d bytes; expected at most %d", size, maxIndexedTextBytes)
	}
}
