package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// Reads have one rule: the record in Redis wins, and otherwise the archive has it. Redis is read first. An event is
// saved before it is evicted, and restoring it leaves its rows, so it cannot be missed in between.

var errStopReading = errors.New("the caller has stopped reading")

// readArchivedEvents calls visit with each of the events that the archive has, until it returns false.
// data shares the memory of a block.
func (s *Store) readArchivedEvents(ctx context.Context, p *partition, keys []eventKey, withData bool,
	visit func(key eventKey, records record.ArchivedEvent, data []byte) bool,
) error {
	seqsByTenant := map[string][]int64{}
	for _, key := range keys {
		seqsByTenant[key.tenantUID] = append(seqsByTenant[key.tenantUID], key.seq)
	}
	for tenantUID, seqs := range seqsByTenant {
		isStopped, err := queryArchive(ctx, s, func(db *archive.Archive) (bool, error) {
			err := db.ReadEntries(ctx, p.toTenantID(tenantUID), seqs, withData, func(entry archive.Entry) error {
				if !visit(eventKey{tenantUID, entry.Seq}, record.DecodeArchivedEvent(entry.Record), entry.Payload) {
					return errStopReading
				}
				return nil
			})
			if errors.Is(err, errStopReading) {
				return true, nil
			}
			return false, err
		})
		if err != nil || isStopped {
			return err
		}
	}
	return nil
}

// mergeArchivedEvents adds the archive's part of a scan to r, which holds Redis' part.
func (s *Store) mergeArchivedEvents(ctx context.Context, r *eventRange, q scanQuery) error {
	query := archive.EventQuery{
		Tenant: r.partition.toTenantID(r.tenantUID), Low: max(q.low, 1), High: min(cmp.Or(q.high, record.MaxSeq), r.archivedThrough),
		SinceMS: ceilMillis(q.since), UntilMS: ceilMillis(q.until), Ascending: q.ascending, Limit: q.count + 1,
	}
	switch {
	case q.id != "": // the newest event with that id, whatever the other bounds
		query = archive.EventQuery{Tenant: query.Tenant, Low: 1, High: r.archivedThrough, ID: q.id, Limit: 1}
	case q.onlyOpen:
		query.OnlyOpen = true
	case q.tag != "":
		query.Tag = q.tag
	case q.pendingFor != nil && q.filter == archive.Filter{SubscriptionUID: *q.pendingFor, Status: webhook.Pending}:
		query.PendingFor = q.pendingFor
	default:
		query.Filter = q.filter
	}
	if q.forFeed {
		query.Low = max(query.Low, r.floor+1)
	}
	// Beyond Redis' last event, what Redis has is not known yet.
	if r.more && len(r.events) > 0 && q.ascending {
		query.High = min(query.High, r.last().Seq())
	} else if r.more && len(r.events) > 0 {
		query.Low = max(query.Low, r.last().Seq())
	}
	if query.Low > query.High || q.count == 0 || q.id != "" && len(r.events) > 0 {
		return nil
	}
	headers, err := queryArchive(ctx, s, func(db *archive.Archive) ([]archive.EventHeader, error) {
		headers, err := db.FindEvents(ctx, query)
		backdated := query
		backdated.Low, backdated.High, backdated.UntilMS = max(query.Low, r.backdatedLow), min(query.High, r.backdatedHigh), 0
		if err != nil || backdated.Low > backdated.High {
			return headers, err
		}
		more, err := db.FindEvents(ctx, backdated)
		return append(headers, more...), err
	})
	if err != nil || len(headers) == 0 {
		return err
	}

	events := map[int64]*record.Event{}
	for _, e := range r.events {
		events[e.Seq()] = e
	}
	headers = slices.DeleteFunc(headers, func(h archive.EventHeader) bool { return events[h.Seq] != nil })
	for _, e := range r.events {
		headers = append(headers, archive.EventHeader{Seq: e.Seq(), DataSize: len(e.Data)})
	}
	headers, isCut := cutScan(headers, q)
	var keys []eventKey
	for _, h := range headers {
		if events[h.Seq] == nil {
			keys = append(keys, eventKey{r.tenantUID, h.Seq})
		}
	}
	err = s.readArchivedEvents(ctx, r.partition, keys, q.withData, func(key eventKey, records record.ArchivedEvent, data []byte) bool {
		e := record.DecodeEvent(records.Event)
		if e.EncodedSeq = key.field()[record.TenantUIDSize:]; len(data) > 0 {
			e.Data = slices.Clone(data)
		}
		events[key.seq] = e
		return true
	})
	r.events, r.more = r.events[:0], r.more || isCut
	for _, h := range headers {
		if e := events[h.Seq]; e != nil { // otherwise it has just expired, and the scan is repeated
			r.events = append(r.events, e)
		}
	}
	if q.id != "" && q.tag != "" {
		r.events = slices.DeleteFunc(r.events, func(e *record.Event) bool { return !slices.Contains(e.Tags, q.tag) })
	} else if err == nil && len(r.events) < len(headers) {
		return errEventEvicted
	}
	return err
}

// cutScan sorts the events of both sources, and keeps those that fit the query's count and bytesPerScan.
func cutScan(headers []archive.EventHeader, q scanQuery) (kept []archive.EventHeader, isCut bool) {
	slices.SortFunc(headers, func(a, b archive.EventHeader) int { return cmp.Compare(a.Seq, b.Seq) })
	if headers = slices.Compact(headers); !q.ascending {
		slices.Reverse(headers)
	}
	count, bytesLeft := 0, bytesPerScan
	if !q.withData {
		bytesLeft = math.MaxInt
	}
	for ; count < min(len(headers), q.count) && bytesLeft > 0; count++ {
		bytesLeft -= headers[count].DataSize
	}
	return headers[:count], count < len(headers)
}

// fillArchivedDeliveries completes the rows whose event may be in the archive.
func (s *Store) fillArchivedDeliveries(ctx context.Context, refs []ref, rows []deliveryRow) error {
	indexes := map[*partition]map[eventKey][]int{}
	for i, r := range refs {
		if rows[i].mayBeArchived {
			if indexes[r.partition] == nil {
				indexes[r.partition] = map[eventKey][]int{}
			}
			indexes[r.partition][r.eventKey()] = append(indexes[r.partition][r.eventKey()], i)
		}
	}
	for p, indexesByEvent := range indexes {
		err := s.readArchivedEvents(ctx, p, slices.Collect(maps.Keys(indexesByEvent)), false, func(key eventKey, records record.ArchivedEvent, _ []byte) bool {
			event, deliveries := record.DecodeEvent(records.Event), map[string]string{}
			for i, delivery := range records.Deliveries {
				deliveries[event.Target(i)] = delivery
			}
			for _, i := range indexesByEvent[key] {
				rows[i].event, rows[i].delivery = records.Event, deliveries[refs[i].subscriptionUID()]
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
