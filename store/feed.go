package store

import (
	"cmp"
	"context"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// noTenant is the tenant UID in a cursor that was issued before its tenant existed.
const noTenant = "--------"

// feedReadTimeout replaces the deadline of a shared read, which must outlive the reader that started it.
const feedReadTimeout = 30 * time.Second

var (
	errFeedGone = apperr.New(apperr.Gone, "feed_gap",
		"some events after this cursor have been trimmed; omit after to restart from the oldest available event")
	errInvalidAfter = &apperr.Error{
		Kind: apperr.Invalid, Code: "invalid_cursor", Field: "after",
		Detail: `after must be a next_cursor of this feed, or "now"`,
	}
)

// ReadFeed returns the events after a cursor, with their data, oldest first and without gaps. An empty cursor starts
// at the oldest event after which none has been trimmed, and "now" at the end. If there are none, it blocks for up to wait.
// Concurrent readers share the page; do not modify it.
func (s *Store) ReadFeed(ctx context.Context, tenant, after string, limit int, wait time.Duration) (webhook.Page[webhook.Event], error) {
	changes, stop := s.signals.watchTenant(tenant)
	defer stop()
	deadline := time.Now().Add(wait)
	for {
		query := feedQuery{after, cmp.Or(limit, defaultPageSize)}
		page, err := s.signals.feedReads.share(ctx, tenant, query, func() (webhook.Page[webhook.Event], error) {
			readCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), feedReadTimeout)
			defer cancel()
			var page webhook.Page[webhook.Event]
			err := retryOnEviction(func() (err error) {
				page, err = s.readFeed(readCtx, tenant, query.after, query.limit)
				return err
			})
			return page, err
		})
		remaining := time.Until(deadline)
		if err != nil || len(page.Items) > 0 || remaining <= 0 {
			return page, err
		}
		select {
		case <-changes:
		case <-time.After(min(remaining, 2*pollInterval)):
		case <-ctx.Done():
			return page, nil
		}
		after = page.Next
	}
}

// A cursor is the tenant's UID and the last sequence number returned.
func (s *Store) readFeed(ctx context.Context, tenant, after string, limit int) (page webhook.Page[webhook.Event], err error) {
	q := scanQuery{count: limit, ascending: true, withData: true, forFeed: true}
	var uid string
	if after == "now" {
		q.count = 0
	} else if after != "" {
		position, err := decodeCursor(after, record.TenantUIDSize+record.SeqSize)
		if err != nil {
			return page, errInvalidAfter
		}
		uid, q.low = position.Raw(record.TenantUIDSize), min(position.Uint(record.SeqSize)+1, record.MaxSeq)
	}
	scanned, err := s.scanEvents(ctx, tenant, q)
	if err != nil {
		return page, err
	}
	scanned.tenantUID = cmp.Or(scanned.tenantUID, noTenant)
	if seen := q.low - 1; uid != "" && (uid != noTenant && uid != scanned.tenantUID || seen < scanned.floor || seen > scanned.head) {
		return page, errFeedGone
	}

	last := scanned.head
	if q.count > 0 && !isContiguous(scanned, max(q.low, scanned.floor+1)) { // events expired during the scan
		return page, errEventEvicted
	}
	for _, e := range scanned.events {
		page.Items, last = append(page.Items, e.Event), e.Seq()
	}
	page.Next = encodeCursor(record.Encoder(scanned.tenantUID).Uint(record.SeqSize, last))
	return page, nil
}

// isContiguous reports whether an ascending scan has every event from first on.
func isContiguous(scanned *eventRange, first int64) bool {
	if len(scanned.events) == 0 {
		return first > scanned.head
	}
	return scanned.last().Seq() == first+int64(len(scanned.events))-1
}
