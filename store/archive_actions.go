package store

import (
	"context"
	"slices"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

// locateArchivedDeliveries returns the refs of the deliveries at indexes, for the newest event with each id.
func (s *Store) locateArchivedDeliveries(ctx context.Context, p *partition, tenantUID string, indexes []int, eventIDs, subscriptionUIDs []string) (refs []ref, err error) {
	ids := make([]string, len(indexes))
	for n, i := range indexes {
		ids[n] = eventIDs[i]
	}
	seqsByID, err := s.findArchivedSeqs(ctx, p, tenantUID, ids)
	for _, i := range indexes {
		if seqs := seqsByID[eventIDs[i]]; len(seqs) > 0 {
			key := record.Encoder(tenantUID+subscriptionUIDs[i]).Uint(record.SeqSize, slices.Max(seqs))
			refs = append(refs, ref{partition: p, key: string(key)})
		}
	}
	return refs, err
}

func (s *Store) findArchivedSeqs(ctx context.Context, p *partition, tenantUID string, ids []string) (map[string][]int64, error) {
	return queryArchive(ctx, s, func(db *archive.Archive) (map[string][]int64, error) {
		return db.FindSeqsByID(ctx, p.toTenantID(tenantUID), ids)
	})
}

// applyToArchived runs script.ApplyAction on refs of one partition, some of whose events are not in Redis.
func (s *Store) applyToArchived(ctx context.Context, refs []ref, dryRun bool, buildCalls func([]ref) []*call) (reply redisconn.Reply, err error) {
	prepare := s.restoreForAction
	if dryRun {
		prepare = s.describeForDryRun
	}
	err = retryOnEviction(func() error {
		prepared, err := prepare(ctx, refs)
		if err != nil || len(prepared) == 0 {
			reply = redisconn.Reply{int64(0), int64(0), "", int64(0)}
			return err
		}
		calls := buildCalls(prepared)
		s.runAll(ctx, calls)
		reply = calls[0].Reply
		return calls[0].Err
	})
	return reply, err
}

// restoreForAction restores the refs' events, and returns the refs whose event has not expired.
func (s *Store) restoreForAction(ctx context.Context, refs []ref) ([]ref, error) {
	keys := make([]eventKey, len(refs))
	for i, r := range refs {
		keys[i] = r.eventKey()
	}
	restored, err := s.restoreEvents(ctx, refs[0].partition, keys, forRequest)
	return slices.DeleteFunc(slices.Clone(refs), func(r ref) bool { return restored.expired[r.eventKey()] }), err
}

// describeForDryRun appends to each archived ref what the script needs of its records, so that counting restores nothing.
func (s *Store) describeForDryRun(ctx context.Context, refs []ref) (described []ref, err error) {
	const noDelivery = 255
	rows, err := s.readDeliveryRows(ctx, refs, false)
	if err == nil {
		err = s.fillArchivedDeliveries(ctx, refs, rows)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		r, row := refs[i], rows[i]
		if row.mayBeArchived && row.event == "" { // it has expired
			continue
		} else if row.mayBeArchived {
			status := noDelivery
			if row.delivery != "" {
				status = slices.Index(record.DeliveryStatuses, record.DecodeDelivery(row.delivery).Status)
			}
			r.key = string(record.Encoder(r.key).Bool(record.DecodeEvent(row.event).Erased).Uint(1, int64(status)))
		}
		described = append(described, r)
	}
	return described, err
}
