package archive

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
)

// maxIndexedTextBytes keeps an index entry below PostgreSQL's limit of about 2,700 bytes.
const maxIndexedTextBytes = 1024

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// transaction also has its connection, which PostgreSQL's COPY needs.
type transaction struct {
	*sql.Tx
	conn       *sql.Conn
	addedBytes *int64 // the change in partitions.estimated_bytes
}

// runInTransaction commits if run returns nil.
func (a *Archive) runInTransaction(ctx context.Context, run func(context.Context, transaction) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	conn, err := a.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if a.dialect.prepareTransaction != "" {
		if _, err := tx.ExecContext(ctx, a.dialect.prepareTransaction); err != nil {
			return err
		}
	}
	if err := run(ctx, transaction{Tx: tx, conn: conn, addedBytes: new(int64)}); err != nil {
		return err
	}
	return tx.Commit()
}

// forEachRow scans each row of a query into columns, and then calls visit.
func forEachRow(ctx context.Context, q querier, columns []any, visit func() error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// queryRows returns a value for each row of a query. getColumns returns pointers to the fields to scan into.
func queryRows[T any](ctx context.Context, q querier, getColumns func(*T) []any, query string, args ...any) (values []T, err error) {
	var value T
	err = forEachRow(ctx, q, getColumns(&value), func() error {
		values = append(values, value)
		return nil
	}, query, args...)
	return values, err
}

// queryValues returns the values of a query that has one column.
func queryValues[T any](ctx context.Context, q querier, query string, args ...any) ([]T, error) {
	return queryRows(ctx, q, func(value *T) []any { return []any{value} }, query, args...)
}

// formatList returns the operand of IN. numbers must not be empty.
func formatList(numbers []int64) string {
	list := []byte{'('}
	for _, n := range numbers {
		list = append(strconv.AppendInt(list, n, 10), ',')
	}
	list[len(list)-1] = ')'
	return string(list)
}

// sanitizeText returns a value that both databases accept in a text column. Blocks keep the original.
func sanitizeText(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), maxIndexedTextBytes)], "") // the cut can split a character
}

// insertMissingRows inserts the rows whose primary key does not exist yet.
func insertMissingRows(ctx context.Context, tx transaction, table string, columns []string, rows [][]any) error {
	return upsertRows(ctx, tx, table, columns, rows, "DO NOTHING")
}

// upsertRows inserts rows with the given ON CONFLICT clause.
func upsertRows(ctx context.Context, tx transaction, table string, columns []string, rows [][]any, onConflict string) error {
	const rowsPerStatement = 50
	for chunk := range slices.Chunk(rows, rowsPerStatement) {
		tuples := make([]string, len(chunk))
		for i := range chunk {
			tuples[i] = formatPlaceholders(i*len(columns)+1, len(columns))
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES "+
			strings.Join(tuples, ", ")+" ON CONFLICT "+onConflict, slices.Concat(chunk...)...)
		if err != nil {
			return err
		}
	}
	return nil
}

// formatPlaceholders returns a parenthesized list of count placeholders, such as ($3,$4) for first = 3.
func formatPlaceholders(first, count int) string {
	placeholders := make([]string, count)
	for i := range placeholders {
		placeholders[i] = "$" + strconv.Itoa(first+i)
	}
	return "(" + strings.Join(placeholders, ",") + ")"
}
