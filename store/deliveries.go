package store

import (
	"context"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// GetDelivery returns a delivery with its event and its attempts.
func (s *Store) GetDelivery(ctx context.Context, tenant, id string) (*webhook.Delivery, error) {
	eventID, subscriptionUID, _ := record.ParseDeliveryID(id)
	event, scanned, err := s.findEvent(ctx, tenant, eventID)
	if isNotFound(err) {
		return nil, errDeliveryNotFound
	} else if err != nil {
		return nil, err
	}
	// Sequence numbers repeat between tenants, so the subscription must be a target of this event.
	target := scanned.ref(event, subscriptionUID)
	if !slices.Contains(scanned.refs(), target) {
		return nil, errDeliveryNotFound
	}
	found, err := s.readDeliveries(ctx, []ref{target}, true)
	if err != nil {
		return nil, err
	} else if found[0] == nil {
		return nil, errDeliveryNotFound
	}
	found[0].Event = &event.Event
	return &found[0].Delivery, nil
}

// deliveryPosition is a position in the delivery list: an event, and how many of its targets are not listed yet.
type deliveryPosition struct {
	seq       int64
	remaining int
}

const allTargets = 1<<31 - 1

func (p deliveryPosition) cursor() string {
	return encodeCursor(record.Encoder(nil).Uint(record.SeqSize, p.seq).Uint(4, int64(p.remaining)))
}

// ListDeliveries lists the tenant's deliveries, those of the newest events first.
func (s *Store) ListDeliveries(ctx context.Context, tenant string, filter webhook.DeliveryFilter, paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
	if filter == (webhook.DeliveryFilter{Status: webhook.Dead, SubscriptionID: filter.SubscriptionID}) {
		return s.ListDeadLetters(ctx, webhook.DeadLetterFilter{Tenant: tenant, SubscriptionID: filter.SubscriptionID}, paging)
	}
	return collectPage(paging, func(rest webhook.Paging, scanLimit int) (webhook.Page[webhook.Delivery], error) {
		return s.scanDeliveryPage(ctx, tenant, filter, rest, scanLimit)
	})
}

func (s *Store) scanDeliveryPage(ctx context.Context, tenant string, filter webhook.DeliveryFilter, paging webhook.Paging, scanLimit int) (page webhook.Page[webhook.Delivery], err error) {
	from := deliveryPosition{seq: record.MaxSeq, remaining: allTargets}
	if paging.Cursor != "" {
		position, err := decodeCursor(paging.Cursor, record.SeqSize+4)
		if err != nil {
			return page, err
		}
		from = deliveryPosition{seq: position.Uint(record.SeqSize), remaining: position.Int(4)}
	}
	matches, onlyUID, err := s.findCandidateEvents(ctx, tenant, &filter, from.seq, scanLimit+1)
	if err != nil {
		return page, err
	}
	refs, positions := listTargets(s.findPartition(tenant), matches, onlyUID, from, scanLimit)
	end := deliveryPosition{} // of the next page
	if len(positions) > len(refs) {
		end = positions[len(refs)]
		page.Next = end.cursor()
	}
	page, err = s.fillPage(ctx, page, pageSize(paging), refs, needsAttempts(&filter),
		func(d *webhook.Delivery) bool { return matchesOutcome(&filter, d) },
		func(i int) string { end = positions[i]; return end.cursor() })
	if filter.Text != "" {
		page.ScannedCount, page.UnmatchedEvents = matches.scannedCount, selectUnmatchedEvents(&filter, matches.events, end.seq)
	}
	return page, err
}

// findCandidateEvents returns about count events from high down that may have a delivery that matches the filter, and
// the UID of the filter's subscription, if it has one.
func (s *Store) findCandidateEvents(ctx context.Context, tenant string, filter *webhook.DeliveryFilter, high int64, count int) (_ eventMatches, onlyUID string, err error) {
	if filter.SubscriptionID != "" {
		sub, err := s.readSubscription(ctx, tenant, filter.SubscriptionID)
		if err != nil && !isNotFound(err) {
			return eventMatches{}, "", err
		} else if sub.newest == 0 || filter.Status == webhook.Pending && sub.Health.Pending == 0 {
			return eventMatches{}, "", nil
		}
		onlyUID, high = sub.uid, min(high, sub.newest)
	}
	matcher := newEventMatcher(webhook.EventFilter{
		ID: filter.EventID, Tag: filter.Tag, Type: filter.EventType, Text: filter.Text, Since: filter.Since, Until: filter.Until,
	})
	if filter.Text != "" {
		matches, err := s.scanForMatches(ctx, tenant, matcher, high, count, count)
		return matches, onlyUID, err
	}
	q := scanQuery{
		id: filter.EventID, tag: filter.Tag, high: high, since: filter.Since, until: filter.Until, count: count, filter: toArchiveFilter(filter, onlyUID),
	}
	if filter.Status == webhook.Pending && filter.Since.IsZero() && filter.Until.IsZero() { // pendingFor ignores time ranges
		q.pendingFor = &onlyUID
	}
	scanned, err := s.scanEvents(ctx, tenant, q)
	if err != nil || filter.Status == webhook.Pending && scanned.pending == 0 {
		return eventMatches{}, "", err
	}
	return selectMatches(scanned, matcher), onlyUID, nil
}

// listTargets returns up to maxCount deliveries of the events, and their positions. If the list continues, there is
// one extra position.
func listTargets(p *partition, matches eventMatches, onlyUID string, from deliveryPosition, maxCount int) (refs []ref, positions []deliveryPosition) {
	for _, e := range matches.events {
		remaining := e.TargetCount()
		if e.Seq() == from.seq {
			remaining = min(remaining, from.remaining)
		}
		for ; remaining > 0; remaining-- {
			if uid := e.Target(remaining - 1); onlyUID == "" || uid == onlyUID {
				if positions = append(positions, deliveryPosition{e.Seq(), remaining}); len(refs) == maxCount {
					return refs, positions
				}
				refs = append(refs, ref{partition: p, key: matches.tenantUID + uid + e.EncodedSeq})
			}
		}
	}
	if matches.next > 0 {
		positions = append(positions, deliveryPosition{matches.next, allTargets})
	}
	return refs, positions
}

// fillPage reads deliveries until the page has size matches. If it stops before refs[i], the next cursor is cursorAt(i).
func (s *Store) fillPage(ctx context.Context, page webhook.Page[webhook.Delivery], size int, refs []ref, readsAttempts bool,
	matches func(*webhook.Delivery) bool, cursorAt func(i int) string,
) (webhook.Page[webhook.Delivery], error) {
	for start, step := 0, size+1; start < len(refs); start, step = start+step, recordsPerCall {
		found, err := s.readDeliveries(ctx, refs[start:min(start+step, len(refs))], readsAttempts)
		if err != nil {
			return webhook.Page[webhook.Delivery]{}, err
		}
		for i, d := range found {
			if d == nil || !matches(&d.Delivery) {
				continue
			}
			if len(page.Items) == size {
				page.Next = cursorAt(start + i)
				return page, nil
			}
			d.Attempts = nil
			page.Items = append(page.Items, d.Delivery)
		}
	}
	return page, nil
}
