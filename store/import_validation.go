package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// validateImportedEvent rejects values that do not fit in the binary records.
func validateImportedEvent(e *backup.Event) error {
	if err := cmp.Or(webhook.CheckTenantName("tenant", e.Tenant), webhook.CheckName("id", e.ID), webhook.CheckEventType("type", e.Type)); err != nil {
		return err
	}
	optionBytes := len(e.IdempotencyKey) + len(e.OrderingKey)
	for _, tag := range e.Tags {
		optionBytes += 2 + len(tag)
	}
	err := cmp.Or(
		checkRange("the length of tags, ordering_key and idempotency_key", optionBytes, math.MaxInt16),
		checkRange("the length of timestamp", len(e.Timestamp), math.MaxUint8))
	if e.Erased != (e.Text == "") {
		err = fmt.Errorf("erased is %t and data has %d bytes; expected data unless the event is erased", e.Erased, len(e.Text))
	}
	if err != nil {
		return fmt.Errorf("event %s: %w", e.ID, err)
	}
	if e.Tenant == webhook.AuditTenant {
		err = validateImportedAuditEntry(e)
	}
	if err != nil {
		return err
	}
	for i := range e.Deliveries {
		if err := validateImportedDelivery(&e.Deliveries[i]); err != nil {
			return fmt.Errorf("event %s: deliveries[%d].%w", e.ID, i, err)
		}
	}
	return nil
}

func validateImportedDelivery(d *backup.Delivery) error {
	switch {
	case !slices.Contains(record.DeliveryStatuses, d.Status):
		return fmt.Errorf("status is %q; expected one of %q", d.Status, record.DeliveryStatuses)
	case !slices.Contains(record.DeadReasons, d.DeadReason):
		return fmt.Errorf("dead_reason is %q; expected one of %q", d.DeadReason, record.DeadReasons)
	case record.ToMillis(d.At) == 0:
		return errors.New("at is missing; expected a time after 1970")
	}
	errorBytes := 0
	for _, attempt := range d.Attempts {
		errorBytes += len(attempt.Error)
	}
	return cmp.Or(
		webhook.CheckName("subscription_id", d.SubscriptionID),
		checkRange("attempt_count", d.AttemptCount, record.MaxAttemptCount),
		checkRange("failures", d.Failures, math.MaxUint8),
		checkRange("last_error's length", len(d.LastError), math.MaxUint16),
		checkRange("attempts' total error length", errorBytes, record.MaxHistoryErrorBytes))
}

func checkRange(name string, value, maximum int) error {
	if value < 0 || value > maximum {
		return fmt.Errorf("%s is %d; expected 0 to %d", name, value, maximum)
	}
	return nil
}
