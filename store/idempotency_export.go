package store

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// exportOmittedIDs writes idempotency records for the finished events that the export has omitted since the last call.
func (x *exporter) exportOmittedIDs(ctx context.Context, tenant string) error {
	if len(x.omittedSeqs) == 0 {
		return nil
	}
	_, err := x.exportIdempotencyPage(ctx, tenant, append([]any{""}, x.omittedSeqs...)...)
	x.omittedSeqs = nil
	return err
}

// exportIdempotencyRecords must run after the tenant's events are read: an event that leaves Redis in between has
// a record by then.
func (x *exporter) exportIdempotencyRecords(ctx context.Context, tenant string) error {
	cursor, err := x.exportIdempotencyPage(ctx, tenant, 0)
	for cursor != 0 && err == nil {
		cursor, err = x.exportIdempotencyPage(ctx, tenant, cursor)
	}
	return err
}

func (x *exporter) exportIdempotencyPage(ctx context.Context, tenant string, args ...any) (nextCursor int, err error) {
	page, err := x.store.run(ctx, x.store.findPartition(tenant), script.ReadIdempotencyRecords, append([]any{tenant}, args...)...)
	if err != nil {
		return 0, err
	}
	for entries := page.List(1); len(entries) > 0 && err == nil; entries = entries[2:] {
		r := record.DecodeIdempotencyRecord(entries.Text(1))
		x.counts.IdempotencyRecords++
		err = x.write(backup.Record{Idempotency: &backup.IdempotencyRecord{
			Tenant: tenant, Fingerprint: hex.EncodeToString([]byte(entries.Text(0))), ContentHash: hex.EncodeToString([]byte(r.ContentHash)),
			AcceptedAt: r.AcceptedAt, EventID: r.EventID, Timestamp: r.Timestamp, Deliveries: r.DeliveryCount,
		}})
	}
	return page.Int(0), err
}

func (m *importer) importIdempotencyRecord(ctx context.Context, exported *backup.IdempotencyRecord) error {
	fingerprint, fingerprintErr := decodeHex("fingerprint", exported.Fingerprint, record.IDFingerprintSize)
	contentHash, contentHashErr := decodeHex("content_hash", exported.ContentHash, record.ContentHashSize)
	if err := cmp.Or(fingerprintErr, contentHashErr, validateIdempotencyRecord(exported)); err != nil {
		return fmt.Errorf("idempotency record: %w", err)
	}
	if err := m.selectTenant(ctx, exported.Tenant); err != nil {
		return err
	}
	r := record.IdempotencyRecord{
		AcceptedAt: exported.AcceptedAt, ContentHash: contentHash, DeliveryCount: exported.Deliveries,
		Timestamp: exported.Timestamp, EventID: exported.EventID,
	}
	m.idempotencyArgs = append(m.idempotencyArgs, fingerprint, r.Encode())
	m.size.add(batchSize{records: 1})
	return nil
}

func (m *importer) flushIdempotencyRecords(ctx context.Context) error {
	if len(m.idempotencyArgs) == 0 {
		return nil
	}
	args := append([]any{newToken(), m.tenant, m.options.RestoreDeleted}, m.idempotencyArgs...)
	m.idempotencyArgs = nil
	added, err := m.store.run(ctx, m.store.findPartition(m.tenant), script.RestoreIdempotencyRecords, args...)
	if err == nil {
		m.counts.IdempotencyRecords += added.Int(0)
	}
	return err
}

func validateIdempotencyRecord(r *backup.IdempotencyRecord) error {
	if seconds := r.AcceptedAt.Unix(); seconds <= 0 || seconds > math.MaxUint32 {
		return fmt.Errorf("accepted_at is %s; expected a time from 1970 to 2105", r.AcceptedAt.Format(time.RFC3339))
	}
	if _, err := time.Parse(time.RFC3339, r.Timestamp); err != nil || len(r.Timestamp) > math.MaxUint8 {
		return fmt.Errorf("timestamp is %.64q; expected an RFC 3339 time", r.Timestamp)
	}
	if r.EventID != "" {
		if err := webhook.CheckName("event_id", r.EventID); err != nil {
			return err
		}
	}
	return cmp.Or(webhook.CheckTenantName("tenant", r.Tenant), checkRange("deliveries", r.Deliveries, math.MaxInt16))
}

func decodeHex(name, text string, size int) (string, error) {
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != size {
		return "", fmt.Errorf("%s is %.64q; expected %d hex digits", name, text, 2*size)
	}
	return string(decoded), nil
}
