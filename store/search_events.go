package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// eventMatches holds the events that match a filter in a range of a tenant's log, newest first and without data.
type eventMatches struct {
	tenantUID    string
	events       []*record.Event
	scannedCount int
	next         int64 // the highest sequence number below the range; 0 if the log has no more
}

func (m *eventMatches) encodeCursor() string {
	if m.next == 0 {
		return ""
	}
	return encodeCursor(record.Encoder(nil).Uint(record.SeqSize, m.next))
}

// decodeSeqCursor returns the highest sequence number of the page that starts at cursor.
func decodeSeqCursor(cursor string) (int64, error) {
	if cursor == "" {
		return record.MaxSeq, nil
	}
	position, err := decodeCursor(cursor, record.SeqSize)
	if err != nil {
		return 0, err
	}
	return position.Uint(record.SeqSize), nil
}

// ListEvents lists the tenant's events, newest first and without their data.
func (s *Store) ListEvents(ctx context.Context, tenant string, filter webhook.EventFilter, paging webhook.Paging) (page webhook.Page[webhook.Event], err error) {
	matches, err := s.findEvents(ctx, tenant, filter, paging)
	if err != nil {
		return page, err
	}
	for _, e := range matches.events {
		deliveryCount := e.TargetCount()
		e.Tenant, e.DeliveryCount = tenant, &deliveryCount
		page.Items = append(page.Items, e.Event)
	}
	if page.Next = matches.encodeCursor(); filter.Text != "" {
		page.ScannedCount = matches.scannedCount
	}
	return page, nil
}

// findEvents scans in steps until the page is full, the log ends, or the call has done its share of work.
func (s *Store) findEvents(ctx context.Context, tenant string, filter webhook.EventFilter, paging webhook.Paging) (eventMatches, error) {
	high, err := decodeSeqCursor(paging.Cursor)
	found := eventMatches{next: high}
	if err != nil {
		return found, err
	}
	matcher, size, deadline := newEventMatcher(filter), pageSize(paging), time.Now().Add(textSearchDuration)
	for i := 0; found.next > 0 && len(found.events) < size; i++ {
		if i >= len(scanSteps) && (filter.Text == "" || time.Now().After(deadline)) {
			break
		}
		step, err := s.scanForMatches(ctx, tenant, matcher, found.next, size-len(found.events), scanSteps[min(i, len(scanSteps)-1)])
		if err != nil {
			return found, err
		}
		step.events, step.scannedCount = append(found.events, step.events...), found.scannedCount+step.scannedCount
		found = step
	}
	if len(found.events) > size {
		found.events, found.next = found.events[:size], found.events[size].Seq()
	}
	return found, nil
}

// scanForMatches does one step, which should find matchCount events. It may return more.
func (s *Store) scanForMatches(ctx context.Context, tenant string, matcher *eventMatcher, high int64, matchCount, scanLimit int) (eventMatches, error) {
	filter := matcher.filter
	if filter.Text != "" && filter.Tag == "" && filter.ID == "" {
		return s.scanForText(ctx, tenant, matcher, high, matchCount)
	}
	q := scanQuery{
		id: filter.ID, tag: filter.Tag, high: high, since: filter.Since, until: filter.Until, count: matchCount,
		withData: filter.Text != "", filter: archive.Filter{TypePattern: filter.Type},
	}
	if filter != (webhook.EventFilter{ID: filter.ID, Tag: filter.Tag}) { // the scan can return events that do not match
		q.count = max(matchCount, scanLimit)
	}
	scanned, err := s.scanEvents(ctx, tenant, q)
	if err != nil {
		return eventMatches{}, err
	}
	return selectMatches(scanned, matcher), nil
}

func selectMatches(scanned *eventRange, matcher *eventMatcher) eventMatches {
	matches := eventMatches{tenantUID: scanned.tenantUID, scannedCount: len(scanned.events)}
	for _, e := range scanned.events {
		if matcher.match(e) {
			matches.events = append(matches.events, e)
		}
		e.Data = nil
	}
	if scanned.more {
		matches.next = scanned.last().Seq() - 1
	}
	return matches
}
