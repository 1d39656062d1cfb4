package archive

import (
	"context"
	"fmt"
	"slices"
	"strconv"
)

// ReadEntries calls visit with each of the tenant's events that the archive has, in any order. An entry shares
// the memory of its whole block.
func (a *Archive) ReadEntries(ctx context.Context, tenant TenantID, seqs []int64, withPayloads bool, visit func(Entry) error) error {
	if len(seqs) == 0 {
		return nil
	}
	seqs = slices.Sorted(slices.Values(seqs))
	// One statement, so that an event cannot move to another block between two reads.
	return readBlocks(ctx, a.reader, withPayloads, func(entry Entry) error {
		if _, isRequested := slices.BinarySearch(seqs, entry.Seq); isRequested {
			return visit(entry)
		}
		return nil
	}, "id IN (SELECT block_id FROM events WHERE tenant_id = $1 AND seq IN "+formatList(seqs)+")", int64(tenant))
}

func readBlocks(ctx context.Context, q querier, withPayloads bool, visit func(Entry) error, condition string, args ...any) error {
	query := "SELECT id, records, NULL FROM blocks WHERE "
	if withPayloads {
		query = "SELECT id, records, payloads FROM blocks WHERE "
	}
	var id int64
	var records, payloads []byte
	return forEachRow(ctx, q, []any{&id, &records, &payloads}, func() error {
		entries, err := decodeBlock(id, records, payloads)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = visit(entries[i])
		}
		return err
	}, query+condition, args...)
}

// EventQuery selects events of one tenant. At most one of ID, Tag, OnlyOpen, PendingFor and Filter may be set.
type EventQuery struct {
	Tenant    TenantID
	Low, High int64 // sequence numbers, inclusive
	// SinceMS is inclusive and UntilMS exclusive. Both are acceptance times, and 0 means no bound.
	SinceMS, UntilMS int64

	ID, Tag    string
	OnlyOpen   bool    // those with a pending delivery or a dead letter
	PendingFor *string // a subscription's UID, or "" for any
	Filter     Filter  // the result can also have events that do not match it

	Ascending bool // not with Filter
	Limit     int
}

// EventHeader identifies an event that a query found.
type EventHeader struct {
	Seq      int64
	DataSize int
}

// FindEvents returns the first events that match, by sequence number.
func (a *Archive) FindEvents(ctx context.Context, q EventQuery) ([]EventHeader, error) {
	if err := a.resolveTimeRange(ctx, &q); err != nil {
		return nil, err
	} else if q.Filter != (Filter{}) {
		return a.findByFilter(ctx, q)
	}
	order, args := "seq DESC", []any{int64(q.Tenant), q.Low, q.High, q.Limit}
	if q.Ascending {
		order = "seq"
	}
	const inRange = " WHERE tenant_id = $1 AND seq BETWEEN $2 AND $3"
	var source string // selects the matching sequence numbers
	switch {
	case q.ID != "":
		source, args = "events"+a.dialect.hintIndex("events_by_id")+inRange+" AND id = $5", append(args, a.dialect.encodeEventID(sanitizeText(q.ID)))
	case q.Tag != "":
		source, args = "event_tags"+a.dialect.hintIndex("event_tags_by_tag")+inRange+" AND tag = $5", append(args, sanitizeText(q.Tag))
	case q.OnlyOpen:
		source = "events" + a.dialect.hintIndex("open_events") + inRange + " AND is_open"
	case q.PendingFor == nil:
		source = "events" + inRange
	case *q.PendingFor == "":
		source = "deliveries" + a.dialect.hintIndex("pending_by_tenant") + inRange + " AND status = 'pending'"
	default:
		source = "deliveries" + a.dialect.hintIndex("pending_by_subscription") + inRange + " AND status = 'pending' AND subscription_uid = $5"
		args = append(args, *q.PendingFor)
	}
	return queryRows(ctx, a.reader, func(h *EventHeader) []any { return []any{&h.Seq, &h.DataSize} },
		fmt.Sprintf(`SELECT seq, data_size FROM events WHERE tenant_id = $1
			AND seq IN (SELECT DISTINCT seq FROM %s ORDER BY %s LIMIT $4) ORDER BY %[2]s`, source, order), args...)
}

// resolveTimeRange narrows Low and High to the query's times.
func (a *Archive) resolveTimeRange(ctx context.Context, q *EventQuery) (err error) {
	if q.SinceMS > 0 {
		q.Low, err = a.findSeqByTime(ctx, q, q.SinceMS)
	}
	if q.UntilMS > 0 && err == nil {
		var end int64
		end, err = a.findSeqByTime(ctx, q, q.UntilMS)
		q.High = end - 1
	}
	return err
}

// findSeqByTime returns the lowest sequence number in the query's range from which every event was accepted at or
// after timeMS. Acceptance times rise with sequence numbers, so a binary search replaces an index.
func (a *Archive) findSeqByTime(ctx context.Context, q *EventQuery, timeMS int64) (int64, error) {
	low, high := q.Low, q.High+1
	for low < high {
		middle := (low + high) / 2
		times, err := queryValues[int64](ctx, a.reader,
			"SELECT accepted_at FROM events WHERE tenant_id = $1 AND seq >= $2 ORDER BY seq LIMIT 1", int64(q.Tenant), middle)
		if err != nil {
			return 0, err
		}
		if len(times) == 0 || times[0] >= timeMS {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, nil
}

// FindSeqsByID returns the sequence numbers of the tenant's events with these ids, in ascending order. An id has
// several if it was published again after its idempotency record had expired.
func (a *Archive) FindSeqsByID(ctx context.Context, tenant TenantID, ids []string) (map[string][]int64, error) {
	const idsPerStatement = 100
	seqsByID := map[string][]int64{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), idsPerStatement) {
		args := []any{int64(tenant)}
		for _, id := range chunk {
			args = append(args, a.dialect.encodeEventID(sanitizeText(id)))
		}
		var id string
		var seq int64
		err := forEachRow(ctx, a.reader, []any{&id, &seq}, func() error {
			seqsByID[id] = append(seqsByID[id], seq)
			return nil
		}, a.dialect.schemaTypes.Replace("SELECT {event_id}, seq FROM events e")+a.dialect.hintIndex("events_by_id")+
			" WHERE tenant_id = $1 AND id IN "+formatPlaceholders(2, len(chunk))+" ORDER BY id, seq", args...)
		if err != nil {
			return nil, err
		}
	}
	return seqsByID, nil
}

// inPartition returns the condition that selects the rows of a partition's tenants.
func inPartition(partition int) string {
	return "tenant_id % " + strconv.Itoa(MaxPartitions) + " = " + strconv.Itoa(partition)
}
