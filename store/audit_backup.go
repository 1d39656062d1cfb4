package store

import (
	"context"
	"fmt"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
)

// exportAuditLog writes the audit tenant, and then the entries that were still in the outbox. An import keeps the first
// event with each id, so an entry in the log takes precedence over its unfinished version.
func (x *exporter) exportAuditLog(ctx context.Context) error {
	var unpublished []audit.Entry
	for hasMore := true; hasMore; { // first, because entries move from the outbox to the log
		entries, err := x.store.readAuditOutbox(ctx, false, len(unpublished))
		if err != nil {
			return err
		}
		unpublished, hasMore = append(unpublished, entries...), len(entries) == auditEntriesPerCall
	}
	if err := x.exportTenant(ctx, webhook.AuditTenant); err != nil {
		return err
	}
	for i := range unpublished {
		if _, _, err := x.store.findEvent(ctx, webhook.AuditTenant, unpublished[i].ID); err == nil {
			continue
		}
		event, err := newAuditEvent(&unpublished[i])
		if err == nil {
			err = x.write(backup.Record{Event: &backup.Event{Tenant: webhook.AuditTenant, Event: event, Text: string(event.Data)}})
		}
		if err != nil {
			return err
		}
		x.counts.AuditEntries++
	}
	return nil
}

// validateImportedAuditEntry rejects an event that would make the log unreadable, or hide the real entry with its id.
func validateImportedAuditEntry(e *backup.Event) error {
	if entry, err := decodeAuditEntry([]byte(e.Text)); err != nil || entry.ID != e.ID || entry.Action != e.Type {
		return fmt.Errorf("event %s of tenant %s: data is %.60q; expected an audit entry with that id and the action %s", e.ID, e.Tenant, e.Text, e.Type)
	}
	return nil
}
