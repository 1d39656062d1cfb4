package archive

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // registers the driver; it needs no cgo, so the binary stays static
)

const (
	sqliteReaders     = 4
	sqliteBusyTimeout = 5 * time.Second
	// A checkpoint blocks writes while it waits for readers, so it gives up early.
	checkpointBusyTimeout = 100 * time.Millisecond
)

// ErrLogInUse means that PurgeLog must be repeated later.
var ErrLogInUse = errors.New("a long read transaction prevents truncating the write-ahead log")

func formatBusyTimeout(timeout time.Duration) string {
	return fmt.Sprintf("busy_timeout(%d)", timeout.Milliseconds())
}

var sqliteDialect = dialect{
	schemaTypes: strings.NewReplacer(
		"{serial_key}", "INTEGER PRIMARY KEY", "{bytes}", "BLOB", "{binary_text}", "TEXT", "{clustered}", "WITHOUT ROWID",
		// A batch has runs of a tenant's events. With id first, nearly each of them would dirty a page of its own.
		"{id_index_columns}", "tenant_id, id",
		"{event_id}", "(CASE typeof(e.id) WHEN 'blob' THEN lower(hex(e.id)) ELSE e.id END)",
		"{delivered_uids}", `json_each('["' || replace(e.delivered_to, ' ', '","') || '"]') AS uids`),
	encodeEventID: packHexID,
	usageQuery:    "SELECT (page_count - freelist_count) * page_size, page_count * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
	// Without statistics, the planner prefers the primary key, and would scan all of a tenant's deliveries.
	hintIndex:  func(name string) string { return " INDEXED BY " + name },
	insertRows: insertWithPreparedStatements,
	purgeLog:   truncateWAL,
}

// FormatSQLiteURL returns the archive URL of the SQLite file at path.
func FormatSQLiteURL(path string) string { return "sqlite://" + path }

func openSQLite(path string) (*Archive, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("the archive's path is %q; expected an absolute path, as in sqlite:///var/lib/recapito/archive.db", path)
	}
	// SQLite would create the file readable by all users. Its log files inherit this mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return nil, fmt.Errorf("create the archive: %w", err)
	}
	open := func(maxConnections int, pragmas ...string) *sql.DB {
		// Temporary files would need a writable directory, and would put erased data outside the archive.
		options := url.Values{"_txlock": {"immediate"}, "_pragma": append(pragmas, formatBusyTimeout(sqliteBusyTimeout), "temp_store(MEMORY)")}
		name := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options.Encode()}
		db, _ := sql.Open("sqlite", name.String()) // fails only for an unknown driver
		db.SetMaxOpenConns(maxConnections)
		db.SetMaxIdleConns(maxConnections)
		return db
	}
	return &Archive{
		dialect: sqliteDialect,
		path:    path,
		reader:  open(sqliteReaders, "query_only(1)"),
		// Redis deletes its copy after a commit, so commits are synchronous, which on macOS takes fullfsync.
		// secure_delete zeroes freed pages.
		writer: open(1, "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)", "secure_delete(1)", "cache_size(-32768)",
			"wal_autocheckpoint(4096)", "journal_size_limit(33554432)"),
	}, nil
}

// packHexID halves the size of a generated id, which both the table and its index store.
func packHexID(id string) any {
	if len(id) == 32 && strings.ToLower(id) == id {
		if packed, err := hex.DecodeString(id); err == nil {
			return packed
		}
	}
	return id
}

func insertWithPreparedStatements(ctx context.Context, tx transaction, table string, columns []string, rows [][]any) error {
	const rowsPerStatement = 16
	end := len(rows) - len(rows)%rowsPerStatement
	if err := insertInGroups(ctx, tx, table, columns, rows[:end], rowsPerStatement); err != nil {
		return err
	}
	return insertInGroups(ctx, tx, table, columns, rows[end:], 1)
}

// insertInGroups runs one statement for each groupSize rows, which must divide their count.
func insertInGroups(ctx context.Context, tx transaction, table string, columns []string, rows [][]any, groupSize int) error {
	if len(rows) == 0 {
		return nil
	}
	// OR FAIL omits the statement journal; an error rolls back the whole transaction anyway.
	tuple := "(?" + strings.Repeat(",?", len(columns)-1) + ")"
	statement, err := tx.PrepareContext(ctx,
		"INSERT OR FAIL INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES "+tuple+strings.Repeat(","+tuple, groupSize-1))
	if err != nil {
		return err
	}
	defer statement.Close()
	uncancelable := context.WithoutCancel(ctx) // the driver would start a goroutine for each call to watch ctx
	var args []any
	for group := range slices.Chunk(rows, groupSize) {
		args = args[:0]
		for _, row := range group {
			args = append(args, row...)
		}
		if _, err := statement.ExecContext(uncancelable, args...); err != nil {
			return err
		}
	}
	return nil
}

func truncateWAL(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "PRAGMA "+formatBusyTimeout(checkpointBusyTimeout)); err != nil {
		return err
	}
	var isBlocked bool
	var frameCount, copiedCount int
	err = conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBlocked, &frameCount, &copiedCount)
	if err == nil && isBlocked {
		err = ErrLogInUse
	}
	_, resetErr := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA "+formatBusyTimeout(sqliteBusyTimeout))
	return errors.Join(err, resetErr)
}
