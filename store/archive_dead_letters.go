package store

import (
	"context"
	"math"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// newDeadLetterQuery converts the arguments of script.ReadDeadLetters. An empty tenantUID selects all partitions.
func newDeadLetterQuery(p *partition, tenantUID, subscriptionUID, from, to string, newestFirst bool) *archive.DeadLetterQuery {
	query := &archive.DeadLetterQuery{SubscriptionUID: subscriptionUID, Low: toArchiveBound(p, from), High: toArchiveBound(p, to), NewestFirst: newestFirst}
	if newestFirst {
		query.Low, query.High = query.High, query.Low
	}
	if tenantUID != "" {
		query.Tenant = new(p.toTenantID(tenantUID))
	}
	return query
}

// toArchiveBound converts a ZRANGE BYLEX bound on dead-letter entries to an inclusive key. A bound is "+", a time
// after "[" or "(", or a whole entry after "[".
func toArchiveBound(p *partition, bound string) archive.DeliveryKey {
	if bound == "+" {
		return archive.DeliveryKey{SortKey: math.MaxInt64}
	}
	entry := record.Decoder(bound[1:])
	key := archive.DeliveryKey{SortKey: entry.Uint(record.TimeSize)}
	if entry.More() { // Without the rest, the key sorts before every entry of that time, which is right for both brackets.
		key.Tenant = p.toTenantID(entry.Raw(record.TenantUIDSize))
		key.SubscriptionUID, key.Seq = entry.Raw(record.SubscriptionUIDSize), entry.Uint(record.SeqSize)
	}
	return key
}

// readArchivedDeadLetters returns at least the first count entries, without those whose row is stale because the event
// has been restored and changed.
func (s *Store) readArchivedDeadLetters(ctx context.Context, query archive.DeadLetterQuery, count int) (entries []deadLetterEntry, err error) {
	for query.Limit = count; len(entries) < count; query.Limit = recordsPerCall {
		keys, err := queryArchive(ctx, s, func(db *archive.Archive) ([]archive.DeliveryKey, error) { return db.FindDeadLetters(ctx, query) })
		if err != nil {
			return nil, err
		}
		found := make([]deadLetterEntry, len(keys))
		for i, key := range keys {
			member := record.Encoder(nil).Uint(record.TimeSize, key.SortKey).Raw(formatTenantUID(key.Tenant)).Raw(key.SubscriptionUID).Uint(record.SeqSize, key.Seq)
			found[i] = deadLetterEntry{partition: s.partitions[key.Tenant.Partition()], member: string(member)}
		}
		rows, err := s.readDeliveryRows(ctx, toDeliveryRefs(found), false)
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			if row.mayBeArchived || row.delivery != "" && isDeadSince(record.DecodeDelivery(row.delivery), keys[i].SortKey) {
				entries = append(entries, found[i])
			}
		}
		if len(keys) < query.Limit {
			break
		}
		if last := keys[len(keys)-1]; query.NewestFirst {
			query.High, query.High.Seq = last, last.Seq-1
		} else {
			query.Low, query.Low.Seq = last, last.Seq+1
		}
	}
	return entries, nil
}

func isDeadSince(d record.Delivery, deadAtMS int64) bool {
	return d.Status == webhook.Dead && record.ToMillis(d.At) == deadAtMS
}
