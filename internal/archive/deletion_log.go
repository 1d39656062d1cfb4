package archive

import "context"

// RegistryLog is the ID of the deletion log that belongs to no partition. A partition's log has the partition's index.
const RegistryLog = -1

// Deletion is an entry of a deletion log. Only Redis' scripts decode Entry.
type Deletion struct {
	Position int64
	Entry    []byte
}

// ListDeletions returns up to limit entries of a log that follow a position, in order.
func (a *Archive) ListDeletions(ctx context.Context, logID int, after int64, limit int) ([]Deletion, error) {
	return queryRows(ctx, a.reader, func(d *Deletion) []any { return []any{&d.Position, &d.Entry} },
		"SELECT position, entry FROM deletions WHERE log_id = $1 AND position > $2 ORDER BY position LIMIT $3", logID, after, limit)
}

// AppendDeletions adds entries to a log, at positions above after. Each log must be written by one partition's Writer only.
func (w *Writer) AppendDeletions(ctx context.Context, logID int, after int64, entries []string) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		var last int64
		if err := tx.QueryRowContext(ctx, "SELECT COALESCE(MAX(position), 0) FROM deletions WHERE log_id = $1", logID).Scan(&last); err != nil {
			return err
		}
		rows := make([][]any, len(entries))
		for i, entry := range entries {
			rows[i] = []any{logID, max(last, after) + int64(i) + 1, []byte(entry)}
		}
		return insertMissingRows(ctx, tx, "deletions", []string{"log_id", "position", "entry"}, rows)
	})
}
