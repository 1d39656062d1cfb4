package store

import (
	"context"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// foundDelivery is a delivery with its stored record.
type foundDelivery struct {
	webhook.Delivery
	stored   record.Delivery
	orphaned bool // its subscription has been deleted
}

// deliveryRow holds the stored records of a delivery, and its context.
type deliveryRow struct {
	delivery, event string // delivery is empty if it does not exist
	tenant          string
	hasSubscription bool
	heldUntil       time.Time
	mayBeArchived   bool // its event is not in Redis
}

// readDeliveryRows reads from Redis alone.
func (s *Store) readDeliveryRows(ctx context.Context, refs []ref, withAttempts bool) ([]deliveryRow, error) {
	rows := make([]deliveryRow, 0, len(refs))
	for chunk := range slices.Chunk(refs, recordsPerCall) {
		calls := groupRefsIntoCalls(chunk, script.ReadDeliveries, func(*partition) []any { return []any{withAttempts} })
		s.runAll(ctx, calls)
		unread := map[*partition]redisconn.Reply{}
		for _, c := range calls {
			if c.Err != nil {
				return nil, c.Err
			}
			unread[c.partition] = c.Reply
		}
		for _, r := range chunk {
			values := unread[r.partition]
			row := deliveryRow{delivery: values.Text(0), event: values.Text(1), tenant: values.Text(2), hasSubscription: values.Bool(3), heldUntil: values.Time(4)}
			row.mayBeArchived = row.tenant != "" && row.event == ""
			rows, unread[r.partition] = append(rows, row), values[5:]
		}
	}
	return rows, nil
}

// readDeliveries returns a delivery for each ref, or nil for one that no longer exists.
func (s *Store) readDeliveries(ctx context.Context, refs []ref, withAttempts bool) ([]*foundDelivery, error) {
	rows, err := s.readDeliveryRows(ctx, refs, withAttempts)
	if err == nil {
		err = s.fillArchivedDeliveries(ctx, refs, rows)
	}
	if err != nil {
		return nil, err
	}
	found := make([]*foundDelivery, len(refs))
	for i, row := range rows {
		found[i] = decodeFoundDelivery(refs[i], row, withAttempts)
	}
	return found, nil
}

func decodeFoundDelivery(r ref, row deliveryRow, withAttempts bool) *foundDelivery {
	if row.delivery == "" {
		return nil
	}
	stored, event := record.DecodeDelivery(row.delivery), record.DecodeEvent(row.event)
	if !row.hasSubscription && stored.Status != webhook.Delivered { // the sweep has not cancelled it yet
		stored.Status, stored.DeadReason = webhook.Cancelled, ""
	}
	d := &foundDelivery{stored: stored, orphaned: !row.hasSubscription, Delivery: webhook.Delivery{
		ID: record.FormatDeliveryID(event.ID, r.subscriptionUID()), Tenant: row.tenant,
		EventID: event.ID, EventType: event.Type, SubscriptionID: stored.SubscriptionID,
		Status: stored.Status, AttemptCount: stored.AttemptCount, CreatedAt: event.AcceptedAt, LastError: stored.LastError,
	}}
	switch stored.Status {
	case webhook.Pending:
		d.NextAttemptAt = stored.At
		if row.heldUntil.After(stored.At) {
			d.NextAttemptAt = row.heldUntil
		}
	case webhook.Dead:
		d.DeadAt, d.DeadReason = stored.At, stored.DeadReason
	}
	if withAttempts {
		d.Attempts = record.DecodeHistory(stored.History)
	}
	return d
}
