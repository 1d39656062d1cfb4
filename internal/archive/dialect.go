package archive

import (
	"context"
	"database/sql"
	"strings"
)

// dialect holds all that differs between SQLite and PostgreSQL.
type dialect struct {
	schemaTypes *strings.Replacer // for the placeholders in migrations
	lockSchema  string            // makes concurrent migrations wait for each other; may be empty
	tuneSchema  string            // runs once, after the tables are created; may be empty
	usageQuery  string            // returns Usage.Used and Usage.Allocated

	prepareTransaction string // starts each write transaction; may be empty

	// encodeEventID returns the value for events.id. The placeholder {event_id} reverses it, for the table alias e.
	encodeEventID func(id string) any
	// hintIndex returns the clause, if any, that makes a query use a partial index.
	hintIndex func(name string) string
	// insertRows is the fastest way to add many rows in a transaction.
	insertRows func(ctx context.Context, tx transaction, table string, columns []string, rows [][]any) error
	// purgeLog removes deleted data from the write-ahead log, where the database allows that.
	purgeLog func(ctx context.Context, db *sql.DB) error
}
