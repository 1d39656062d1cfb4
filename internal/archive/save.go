package archive

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

// TenantEvents is a tenant's part of a batch.
type TenantEvents struct {
	ID     TenantID
	Name   string
	Events []Event
}

// Save adds a batch of events in one transaction, and replaces those that the archive already has. redisGeneration is
// the partition's generation in Redis when the batch was read; Save records the next one.
func (w *Writer) Save(ctx context.Context, redisGeneration int64, batch []TenantEvents) error {
	return w.runFenced(ctx, func(ctx context.Context, tx transaction, generation int64) error {
		if err := CheckGenerations(w.partition, generation, redisGeneration); err != nil {
			return err
		}
		if err := saveEvents(ctx, tx, w.archive.dialect, batch); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "UPDATE partitions SET generation = $1 WHERE id = $2", redisGeneration+1, w.partition)
		return err
	})
}

func saveEvents(ctx context.Context, tx transaction, d dialect, batch []TenantEvents) error {
	for _, tenant := range batch {
		slices.SortFunc(tenant.Events, func(a, b Event) int { return cmp.Compare(a.Seq, b.Seq) })
	}
	if err := deleteEarlierVersions(ctx, tx, batch); err != nil {
		return err
	}
	rows := newRowSet(d)
	for _, tenant := range batch {
		if err := saveBlocks(ctx, tx, tenant, rows); err != nil {
			return err
		}
	}
	return rows.insert(ctx, tx)
}

// deleteEarlierVersions deletes the batch's events, which must be sorted. Most tenants have only new ones, which one
// query shows for all of them.
func deleteEarlierVersions(ctx context.Context, tx transaction, batch []TenantEvents) error {
	var ranges []string
	for i, tenant := range batch {
		if events := tenant.Events; len(events) > 0 {
			ranges = append(ranges, formatList([]int64{int64(i), int64(tenant.ID), events[0].Seq, events[len(events)-1].Seq}))
		}
	}
	if len(ranges) == 0 {
		return nil
	}
	indexes, err := queryValues[int](ctx, tx, "SELECT column1 FROM (VALUES "+strings.Join(ranges, ",")+`) AS ranges
		WHERE (SELECT seq FROM events WHERE tenant_id = column2 AND seq BETWEEN column3 AND column4 ORDER BY seq LIMIT 1) IS NOT NULL`)
	for i := 0; i < len(indexes) && err == nil; i++ {
		tenant := batch[indexes[i]]
		seqs := make([]int64, len(tenant.Events))
		for j := range seqs {
			seqs[j] = tenant.Events[j].Seq
		}
		err = deleteEvents(ctx, tx, tenant.ID, seqs)
	}
	return err
}

// saveBlocks inserts the blocks of the tenant's events, and adds their rows to rows.
func saveBlocks(ctx context.Context, tx transaction, tenant TenantEvents, rows *rowSet) error {
	events := tenant.Events
	rows.tenants = append(rows.tenants, []any{int64(tenant.ID), tenant.Name})
	for len(events) > 0 {
		var entries []Entry
		var oldestFinishedAt sql.NullInt64
		for size := 0; size < blockBytes && len(entries) < len(events) && events[len(entries)].Seq-events[0].Seq <= maxBlockSpan; {
			event := &events[len(entries)]
			entries, size = append(entries, event.Entry), size+len(event.Record)+len(event.Payload)
			if !event.isOpen() {
				lowerTo(&oldestFinishedAt, event.AcceptedAt)
			}
		}
		records, payloads := encodeBlock(entries)
		*tx.addedBytes += int64(len(records) + len(payloads))
		var blockID int64
		err := tx.QueryRowContext(ctx, `INSERT INTO blocks (tenant_id, low_seq, high_seq, oldest_finished_at, is_audit, records, payloads)
			VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id`,
			int64(tenant.ID), entries[0].Seq, entries[len(entries)-1].Seq, oldestFinishedAt, tenant.Name == webhook.AuditTenant,
			records, payloads).Scan(&blockID)
		if err != nil {
			return err
		}
		for i := range entries {
			rows.addEvent(int64(tenant.ID), blockID, &events[i])
		}
		events = events[len(entries):]
	}
	return nil
}

func (e *Event) isOpen() bool {
	return slices.ContainsFunc(e.Deliveries, func(d Delivery) bool { return d.Status.IsOpen() })
}

func (e *Event) listIndexedTags() []string {
	tags := make([]string, len(e.Tags))
	for i, tag := range e.Tags {
		tags[i] = sanitizeText(tag)
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// rowSet collects the index rows of a batch, so that each table is written once.
type rowSet struct {
	dialect                                                      dialect
	tenants, subscriptions, events, tags, deliveries, tombstones [][]any
	postings                                                     postingSet
	seenSubscriptions                                            map[string]bool // by UID, which is unique in a partition
}

func newRowSet(d dialect) *rowSet {
	return &rowSet{dialect: d, postings: postingSet{}, seenSubscriptions: map[string]bool{}}
}

func (r *rowSet) addEvent(tenantID, blockID int64, e *Event) {
	r.events = append(r.events, []any{
		tenantID, e.Seq, r.dialect.encodeEventID(e.ID), e.Type, e.AcceptedAt, int64(len(e.Payload)), e.isOpen(), blockID, e.formatDeliveredTo(),
	})
	r.postings.addEvent(tenantID, e)
	if len(e.Payload) == 0 { // it was erased
		r.tombstones = append(r.tombstones, []any{tenantID, e.Seq, e.AcceptedAt})
	}
	for _, tag := range e.listIndexedTags() {
		r.tags = append(r.tags, []any{tenantID, e.Seq, tag})
	}
	for _, d := range e.Deliveries {
		var backlogPosition any
		if d.BacklogPosition > 0 {
			backlogPosition = d.BacklogPosition
		}
		if !d.isFirstAttempt(e.AcceptedAt) {
			r.deliveries = append(r.deliveries,
				[]any{tenantID, e.Seq, d.SubscriptionUID, string(d.Status), d.StatusAt, int64(d.AttemptCount), sanitizeText(d.LastError), backlogPosition})
		}
		if !r.seenSubscriptions[d.SubscriptionUID] {
			r.seenSubscriptions[d.SubscriptionUID] = true
			r.subscriptions = append(r.subscriptions, []any{tenantID, d.SubscriptionUID, d.SubscriptionID})
		}
	}
}

func (r *rowSet) insert(ctx context.Context, tx transaction) error {
	d := r.dialect
	*tx.addedBytes += bytesPerRow * int64(len(r.events)+len(r.tags)+len(r.deliveries))
	for _, table := range []struct {
		name, columns string
		rows          [][]any
		insert        func(context.Context, transaction, string, []string, [][]any) error
	}{
		{"tenants", "id name", r.tenants, insertMissingRows},
		{"subscriptions", "tenant_id uid id", r.subscriptions, insertMissingRows},
		{"tombstones", tombstoneColumns, r.tombstones, insertMissingRows},
		{"events", "tenant_id seq id type accepted_at data_size is_open block_id delivered_to", r.events, d.insertRows},
		{"event_tags", "tenant_id seq tag", r.tags, d.insertRows},
		{"deliveries", "tenant_id seq subscription_uid status status_at attempt_count last_error backlog_position", r.deliveries, d.insertRows},
		{"postings", "tenant_id bucket term offsets", r.postings.listRows(), appendPostingRows},
	} {
		if len(table.rows) > 0 {
			if err := table.insert(ctx, tx, table.name, strings.Fields(table.columns), table.rows); err != nil {
				return err
			}
		}
	}
	return nil
}
