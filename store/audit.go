package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/webhook"
)

// RunAudited runs change, which may complete entry, and returns nil only if the change and its entry are both on disk.
//
// The change and the log may be on different servers, so they cannot be one script. Instead the entry is first written
// to the outbox with the outcome audit.Unknown. If this call has not settled it within timeout, as after a crash,
// RelayAuditEntries publishes it. No change can therefore take effect without an entry.
func (s *Store) RunAudited(ctx context.Context, entry *audit.Entry, timeout time.Duration, change func(context.Context) error) error {
	entry.ID, entry.At, entry.Outcome = webhook.NewID(), time.Now().UTC().Truncate(time.Millisecond), audit.Unknown
	if err := s.putInAuditOutbox(ctx, entry, timeout); err != nil {
		return err
	}
	outboxID, detached := entry.ID, context.WithoutCancel(ctx)
	err := change(ctx)
	if apperr.IsRejection(err) || err == nil && entry.IsOmitted() {
		_ = s.removeFromAuditOutbox(detached, outboxID) // if it remains, its outcome is recorded as unknown
		return err
	} else if err != nil {
		return err
	}
	return s.completeAuditEntry(detached, entry)
}

// RecordAuditEntry records an operation that changes nothing, such as the read of a secret. It returns when the entry is on disk.
func (s *Store) RecordAuditEntry(ctx context.Context, entry *audit.Entry) error {
	entry.ID = webhook.NewID()
	return s.completeAuditEntry(ctx, entry)
}

func (s *Store) completeAuditEntry(ctx context.Context, entry *audit.Entry) error {
	entry.At, entry.Outcome = time.Now().UTC().Truncate(time.Millisecond), audit.Succeeded
	err := s.publishAuditEntry(ctx, entry)
	if errors.Is(err, errIDConflict) { // it timed out, and was published with an unknown outcome
		entry.ID = webhook.NewID()
		err = s.publishAuditEntry(ctx, entry)
	}
	if err != nil {
		// The outbox accepts writes above maxmemory, so that deletions can still free memory.
		return s.putInAuditOutbox(ctx, entry, 0)
	}
	s.settledAuditIDs.add(entry.ID)
	return nil
}

func (s *Store) publishAuditEntry(ctx context.Context, entry *audit.Entry) error {
	event, err := newAuditEvent(entry)
	if err == nil {
		_, err = s.Publish(ctx, webhook.AuditTenant, []*webhook.Publication{{Event: event}})
	}
	return err
}

func newAuditEvent(entry *audit.Entry) (webhook.Event, error) {
	data, err := json.Marshal(entry, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return webhook.Event{}, fmt.Errorf("encode the audit entry for %s: %w", entry.Action, err)
	}
	return webhook.Event{
		ID: entry.ID, Type: entry.Action, Timestamp: webhook.FormatTimestamp(entry.At), AcceptedAt: entry.At, Tags: entry.ListTags(), Data: data,
	}, nil
}

func decodeAuditEntry(data []byte) (entry audit.Entry, err error) {
	if err := json.Unmarshal(data, &entry); err != nil {
		return entry, fmt.Errorf("decode an audit entry: %w", err)
	}
	return entry, nil
}

// ListAuditEntries lists the entries that match filter, newest first.
func (s *Store) ListAuditEntries(ctx context.Context, filter audit.Filter, paging webhook.Paging) (page webhook.Page[audit.Entry], err error) {
	q := scanQuery{tag: filter.SelectTag(), since: filter.Since, until: filter.Until, withData: true}
	q.filter.TypePattern = filter.Action
	if q.high, err = decodeSeqCursor(paging.Cursor); err != nil {
		return page, err
	}
	size := pageSize(paging)
	for step := 0; step < len(scanSteps) && q.high > 0 && len(page.Items) < size; step++ {
		q.count = max(size+1, scanSteps[step])
		scanned, err := s.scanEvents(ctx, webhook.AuditTenant, q)
		if err != nil {
			return page, err
		}
		if q.high = 0; scanned.more {
			q.high = scanned.last().Seq() - 1
		}
		for _, event := range scanned.events {
			entry, err := decodeAuditEntry(event.Data)
			if err != nil {
				return page, err
			}
			if entry.RecordedAt = event.AcceptedAt; !filter.Match(&entry) {
				continue
			} else if len(page.Items) == size {
				q.high = event.Seq()
				break
			}
			page.Items = append(page.Items, entry)
		}
	}
	page.Next = (&eventMatches{next: q.high}).encodeCursor()
	return page, nil
}
