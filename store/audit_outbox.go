package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/script"
)

const auditEntriesPerCall = 100

// settledAuditIDs buffers the ids of published entries, so that their removal from the outbox shares a later write.
// Losing them is safe, since RelayAuditEntries skips an entry that the log has.
type settledAuditIDs struct {
	sync.Mutex
	ids []any
}

func (b *settledAuditIDs) add(id string) {
	b.Lock()
	defer b.Unlock()
	b.ids = append(b.ids, id)
}

func (b *settledAuditIDs) takeAll() (ids []any) {
	b.Lock()
	defer b.Unlock()
	ids, b.ids = b.ids, nil
	return ids
}

// putInAuditOutbox stores entry durably. It is published after delay, unless it is removed or replaced first.
func (s *Store) putInAuditOutbox(ctx context.Context, entry *audit.Entry, delay time.Duration) error {
	event, err := newAuditEvent(entry)
	if err != nil {
		return err
	}
	args := append([]any{entry.ID, []byte(event.Data), delay.Milliseconds()}, s.settledAuditIDs.takeAll()...)
	_, err = s.run(ctx, s.registry, script.PutInAuditOutbox, args...)
	return err
}

// removeFromAuditOutbox removes ids and the buffered settledAuditIDs.
func (s *Store) removeFromAuditOutbox(ctx context.Context, ids ...any) (err error) {
	if ids = append(ids, s.settledAuditIDs.takeAll()...); len(ids) > 0 {
		_, err = s.run(ctx, s.registry, script.RemoveFromAuditOutbox, slices.Concat([]any{"", "", 0}, ids)...)
	}
	return err
}

func (s *Store) readAuditOutbox(ctx context.Context, onlyDue bool, offset int) ([]audit.Entry, error) {
	rows, err := s.run(ctx, s.registry, script.ReadAuditOutbox, onlyDue, offset, auditEntriesPerCall)
	entries := make([]audit.Entry, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		entries[i], err = decodeAuditEntry([]byte(rows.Text(i)))
	}
	return entries, err
}

// CountDelayedAuditEntries returns the number of entries that are due but not in the log yet.
func (s *Store) CountDelayedAuditEntries(ctx context.Context) (int, error) {
	reply, err := s.run(ctx, s.registry, script.CountDelayedAuditEntries)
	if err != nil {
		return 0, err
	}
	return reply.Int(0), nil
}

// RelayAuditEntries publishes some of the outbox's due entries, and reports whether more may be due.
// Any number of nodes may call it concurrently.
func (s *Store) RelayAuditEntries(ctx context.Context) (hasMore bool, err error) {
	if err := s.removeFromAuditOutbox(ctx); err != nil {
		return false, err
	}
	entries, err := s.readAuditOutbox(ctx, true, 0)
	for i := 0; i < len(entries) && err == nil; i++ {
		if err = s.relayAuditEntry(ctx, &entries[i]); err == nil {
			s.settledAuditIDs.add(entries[i].ID)
		}
	}
	err = errors.Join(err, s.removeFromAuditOutbox(ctx))
	return err == nil && len(entries) == auditEntriesPerCall, err
}

func (s *Store) relayAuditEntry(ctx context.Context, entry *audit.Entry) error {
	// A publish detects a repeated id only in Redis; this lookup also covers the archive.
	_, _, err := s.findEvent(ctx, webhook.AuditTenant, entry.ID)
	if isNotFound(err) {
		err = s.publishAuditEntry(ctx, entry)
	}
	if errors.Is(err, errIDConflict) {
		return nil
	}
	return err
}
