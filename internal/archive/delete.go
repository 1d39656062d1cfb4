package archive

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
)

// blocksPerDeletion bounds the transactions of DeleteExpired and DeleteTenant.
const blocksPerDeletion = 16

// eventRow is what deletion needs of a row of events.
type eventRow struct {
	seq, blockID, acceptedAt int64
	isOpen                   bool
}

func queryEventRows(ctx context.Context, q querier, tenant TenantID, seqs []int64) ([]eventRow, error) {
	return queryEventRowsWhere(ctx, q, "seq IN "+formatList(seqs), int64(tenant))
}

// queryEventRowsWhere takes the tenant's ID as its first argument.
func queryEventRowsWhere(ctx context.Context, q querier, condition string, args ...any) ([]eventRow, error) {
	return queryRows(ctx, q, func(r *eventRow) []any { return []any{&r.seq, &r.blockID, &r.acceptedAt, &r.isOpen} },
		"SELECT seq, block_id, accepted_at, is_open FROM events WHERE tenant_id = $1 AND "+condition, args...)
}

// deleteEvents deletes those of the events that exist, from the index tables and from their blocks.
func deleteEvents(ctx context.Context, tx transaction, tenant TenantID, seqs []int64) error {
	if len(seqs) == 0 {
		return nil
	}
	existing, err := queryEventRows(ctx, tx, tenant, seqs)
	if err != nil || len(existing) == 0 {
		return err
	}
	for _, table := range []string{"events", "event_tags", "deliveries"} {
		result, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE tenant_id = $1 AND seq IN "+formatList(seqs), int64(tenant))
		if err != nil {
			return err
		}
		rowCount, _ := result.RowsAffected() // both drivers support it
		*tx.addedBytes -= bytesPerRow * rowCount
	}
	if err := deletePostings(ctx, tx, tenant, seqs); err != nil {
		return err
	}
	blockIDs := map[int64]bool{}
	for _, row := range existing {
		blockIDs[row.blockID] = true
	}
	for blockID := range blockIDs {
		if err := compactBlock(ctx, tx, tenant, blockID); err != nil {
			return err
		}
	}
	return nil
}

// listBlockEvents returns the rows of the events that refer to the block.
func listBlockEvents(ctx context.Context, q querier, tenant TenantID, blockID int64) ([]eventRow, error) {
	var seqs []int64
	err := readBlocks(ctx, q, false, func(entry Entry) error {
		seqs = append(seqs, entry.Seq)
		return nil
	}, "id = $1", blockID)
	if isCorrupt(err) { // this reads more rows, but the block's events must still expire
		return queryEventRowsWhere(ctx, q, `block_id = $2 AND seq BETWEEN (SELECT low_seq FROM blocks WHERE id = $2)
			AND (SELECT high_seq FROM blocks WHERE id = $2)`, int64(tenant), blockID)
	} else if err != nil || len(seqs) == 0 {
		return nil, err
	}
	rows, err := queryEventRows(ctx, q, tenant, seqs)
	return slices.DeleteFunc(rows, func(row eventRow) bool { return row.blockID != blockID }), err
}

// compactBlock removes the entries that no row refers to. A block therefore never holds erased or expired data,
// and one dead letter retains only its own payload.
func compactBlock(ctx context.Context, tx transaction, tenant TenantID, blockID int64) error {
	rows, err := listBlockEvents(ctx, tx, tenant, blockID)
	if err != nil {
		return err
	}
	var oldSize int64
	if err := tx.QueryRowContext(ctx, "SELECT length(records) + length(payloads) FROM blocks WHERE id = $1", blockID).Scan(&oldSize); err != nil {
		return err
	}
	if *tx.addedBytes -= oldSize; len(rows) == 0 {
		_, err = tx.ExecContext(ctx, "DELETE FROM blocks WHERE id = $1", blockID)
		return err
	}
	isLive := map[int64]bool{}
	var oldestFinishedAt sql.NullInt64
	for _, row := range rows {
		isLive[row.seq] = true
		if !row.isOpen {
			lowerTo(&oldestFinishedAt, row.acceptedAt)
		}
	}
	var entries []Entry
	err = readBlocks(ctx, tx, true, func(entry Entry) error {
		if isLive[entry.Seq] {
			entries = append(entries, entry)
		}
		return nil
	}, "id = $1", blockID)
	if isCorrupt(err) { // it is deleted with its last event, or by a repair
		*tx.addedBytes += oldSize
		_, err = tx.ExecContext(ctx, "UPDATE blocks SET oldest_finished_at = $1 WHERE id = $2", oldestFinishedAt, blockID)
		return err
	} else if err != nil {
		return err
	}
	records, payloads := encodeBlock(entries)
	*tx.addedBytes += int64(len(records) + len(payloads))
	_, err = tx.ExecContext(ctx, "UPDATE blocks SET oldest_finished_at = $1, records = $2, payloads = $3 WHERE id = $4",
		oldestFinishedAt, records, payloads, blockID)
	return err
}

func lowerTo(minimum *sql.NullInt64, value int64) {
	if !minimum.Valid || value < minimum.Int64 {
		*minimum = sql.NullInt64{Int64: value, Valid: true}
	}
}

// ExpiredEvents lists the events of one tenant that retention removes.
type ExpiredEvents struct {
	Tenant           TenantID
	Seqs             []int64
	NewestAcceptedAt int64
}

// FindExpired returns some of the partition's oldest finished events that were accepted before cutoff.
// isAudit selects either audit entries or all other events.
func (w *Writer) FindExpired(ctx context.Context, isAudit bool, cutoff int64) ([]*ExpiredEvents, error) {
	type block struct {
		id     int64
		tenant TenantID
	}
	a := w.archive
	blocks, err := queryRows(ctx, a.reader, func(b *block) []any { return []any{&b.id, &b.tenant} },
		"SELECT id, tenant_id FROM blocks WHERE is_audit = $1 AND oldest_finished_at < $2 AND "+inPartition(w.partition)+
			" ORDER BY oldest_finished_at LIMIT $3", isAudit, cutoff, blocksPerDeletion)
	if err != nil {
		return nil, err
	}
	byTenant := map[TenantID]*ExpiredEvents{}
	for _, b := range blocks {
		rows, err := listBlockEvents(ctx, a.reader, b.tenant, b.id)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.isOpen || row.acceptedAt >= cutoff {
				continue
			}
			if byTenant[b.tenant] == nil {
				byTenant[b.tenant] = &ExpiredEvents{Tenant: b.tenant}
			}
			expired := byTenant[b.tenant]
			expired.Seqs, expired.NewestAcceptedAt = append(expired.Seqs, row.seq), max(expired.NewestAcceptedAt, row.acceptedAt)
		}
	}
	return slices.Collect(maps.Values(byTenant)), nil
}

// DeleteExpired deletes what FindExpired returned.
func (w *Writer) DeleteExpired(ctx context.Context, expired []*ExpiredEvents) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		for _, events := range expired {
			if err := deleteEvents(ctx, tx, events.Tenant, events.Seqs); err != nil {
				return err
			}
		}
		return nil
	})
}

// deleteBlocks deletes the blocks with all their events.
func deleteBlocks(ctx context.Context, tx transaction, tenant TenantID, blockIDs []int64) error {
	var seqs []int64
	for _, blockID := range blockIDs {
		rows, err := listBlockEvents(ctx, tx, tenant, blockID)
		if err != nil {
			return err
		}
		for _, row := range rows {
			seqs = append(seqs, row.seq)
		}
	}
	if err := deleteEvents(ctx, tx, tenant, seqs); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM blocks WHERE id IN "+formatList(blockIDs)) // those that no row refers to
	return err
}

// DeleteTenant deletes some of the tenant's data, and reports whether all of it is gone.
func (w *Writer) DeleteTenant(ctx context.Context, tenant TenantID) (isDone bool, err error) {
	err = w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		if err := insertMissingRows(ctx, tx, "tombstones", strings.Fields(tombstoneColumns), [][]any{{int64(tenant), 0, 0}}); err != nil {
			return err
		}
		blockIDs, err := queryValues[int64](ctx, tx, "SELECT id FROM blocks WHERE tenant_id = $1 LIMIT $2", int64(tenant), blocksPerDeletion)
		if err != nil {
			return err
		} else if isDone = len(blockIDs) == 0; !isDone {
			return deleteBlocks(ctx, tx, tenant, blockIDs)
		}
		if _, err = tx.ExecContext(ctx, "DELETE FROM subscriptions WHERE tenant_id = $1", int64(tenant)); err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM tenants WHERE id = $1", int64(tenant))
		}
		return err
	})
	return isDone && err == nil, err
}
