package archive

import (
	"context"
	"errors"
	"fmt"
)

const tombstoneColumns = "tenant_id seq accepted_at"

// CorruptBlockError means that a block fails its checksum or cannot be decoded.
type CorruptBlockError struct {
	BlockID int64
	cause   error
}

func (e *CorruptBlockError) Error() string {
	return fmt.Sprintf("block %d of the archive is corrupt: %v", e.BlockID, e.cause)
}

func isCorrupt(err error) bool {
	_, ok := errors.AsType[*CorruptBlockError](err)
	return ok
}

// Tenant is a tenant that has, or has had, events in the archive.
type Tenant struct {
	ID   TenantID
	Name string
}

// ListTenants returns up to limit of the partition's tenants whose ID is at least first, in order.
func (a *Archive) ListTenants(ctx context.Context, partition int, first TenantID, limit int) ([]Tenant, error) {
	return queryRows(ctx, a.reader, func(t *Tenant) []any { return []any{&t.ID, &t.Name} },
		"SELECT id, name FROM tenants WHERE id >= $1 AND id % $2 = $3 ORDER BY id LIMIT $4", int64(first), MaxPartitions, partition, limit)
}

// Position is an event's sequence number and acceptance time, which together identify it even if Redis reuses the number.
type Position struct{ Seq, AcceptedAt int64 }

func (p *Position) getColumns() []any { return []any{&p.Seq, &p.AcceptedAt} }

// FindNewest returns the tenant's event with the highest sequence number, or zero if it has none.
func (a *Archive) FindNewest(ctx context.Context, tenant TenantID) (Position, error) {
	rows, err := queryRows(ctx, a.reader, (*Position).getColumns,
		"SELECT seq, accepted_at FROM events WHERE tenant_id = $1 ORDER BY seq DESC LIMIT 1", int64(tenant))
	return append(rows, Position{})[0], err
}

// ListTombstones returns those of the events that were erased, even if they have since expired.
// Sequence number 0 means that the tenant was deleted.
func (a *Archive) ListTombstones(ctx context.Context, tenant TenantID, seqs []int64) ([]Position, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	return queryRows(ctx, a.reader, (*Position).getColumns,
		"SELECT seq, accepted_at FROM tombstones WHERE tenant_id = $1 AND seq IN "+formatList(seqs), int64(tenant))
}

// ReadDeliveryRows returns the indexed values of the tenant's deliveries from low to high, by sequence number.
// They have no SubscriptionID or LastError.
func (a *Archive) ReadDeliveryRows(ctx context.Context, tenant TenantID, low, high int64) (map[int64][]Delivery, error) {
	bySeq := map[int64][]Delivery{}
	if err := a.readFirstAttempts(ctx, tenant, low, high, bySeq); err != nil {
		return nil, err
	}
	var seq int64
	var d Delivery
	return bySeq, forEachRow(ctx, a.reader, []any{&seq, &d.SubscriptionUID, &d.Status, &d.StatusAt, &d.AttemptCount, &d.BacklogPosition}, func() error {
		bySeq[seq] = append(bySeq[seq], d)
		return nil
	}, `SELECT seq, subscription_uid, status, status_at, attempt_count, COALESCE(backlog_position, 0) FROM deliveries
		WHERE tenant_id = $1 AND seq BETWEEN $2 AND $3`, int64(tenant), low, high)
}

// Rewrite deletes the events of obsoleteSeqs and saves those of tenant, in one transaction. The generation stays.
func (w *Writer) Rewrite(ctx context.Context, tenant TenantEvents, obsoleteSeqs []int64) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		if err := deleteEvents(ctx, tx, tenant.ID, obsoleteSeqs); err != nil {
			return err
		}
		return saveEvents(ctx, tx, w.archive.dialect, []TenantEvents{tenant})
	})
}

// DeleteUnreadable deletes the blocks of these events without decoding them, and every row that refers to those blocks.
func (w *Writer) DeleteUnreadable(ctx context.Context, tenant TenantID, seqs []int64) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		blockIDs, err := queryValues[int64](ctx, tx, "SELECT DISTINCT block_id FROM events WHERE tenant_id = $1 AND seq IN "+formatList(seqs), int64(tenant))
		if err != nil || len(blockIDs) == 0 {
			return err
		}
		inBlocks := "FROM events WHERE tenant_id = $1 AND block_id IN " + formatList(blockIDs)
		allSeqs, err := queryValues[int64](ctx, tx, "SELECT seq "+inBlocks, int64(tenant))
		if err == nil {
			err = deletePostings(ctx, tx, tenant, allSeqs)
		}
		if err != nil {
			return err
		}
		for _, statement := range []string{
			"DELETE FROM event_tags WHERE tenant_id = $1 AND seq IN (SELECT seq " + inBlocks + ")",
			"DELETE FROM deliveries WHERE tenant_id = $1 AND seq IN (SELECT seq " + inBlocks + ")",
			"DELETE " + inBlocks,
			"DELETE FROM blocks WHERE tenant_id = $1 AND id IN " + formatList(blockIDs),
		} {
			if _, err := tx.ExecContext(ctx, statement, int64(tenant)); err != nil {
				return err
			}
		}
		return nil
	})
}

// SetGeneration records the generation that a repair gives to both the archive and Redis.
func (w *Writer) SetGeneration(ctx context.Context, generation int64) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, _ int64) error {
		_, err := tx.ExecContext(ctx, "UPDATE partitions SET generation = $1 WHERE id = $2", generation, w.partition)
		return err
	})
}

// ListDeletedTenants is like ListTenants, for the tenants whose deletion has reached the archive.
func (a *Archive) ListDeletedTenants(ctx context.Context, partition int, first TenantID, limit int) ([]TenantID, error) {
	return queryValues[TenantID](ctx, a.reader,
		"SELECT tenant_id FROM tombstones WHERE seq = 0 AND tenant_id >= $1 AND "+inPartition(partition)+" ORDER BY tenant_id LIMIT $2", int64(first), limit)
}
