package archive

import (
	"context"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

// Most deliveries succeed at their first attempt, and then differ only in their subscription. They have no row in
// deliveries: the column events.delivered_to lists their subscriptions' UIDs, separated by spaces.

// newFirstAttempt returns the indexed values that delivered_to implies.
func newFirstAttempt(subscriptionUID string, acceptedAt int64) Delivery {
	return Delivery{SubscriptionUID: subscriptionUID, Status: webhook.Delivered, StatusAt: acceptedAt, AttemptCount: 1}
}

func (d *Delivery) isFirstAttempt(acceptedAt int64) bool {
	return d.Status == webhook.Delivered && d.StatusAt == acceptedAt && d.AttemptCount == 1 && d.LastError == "" && d.BacklogPosition == 0
}

// formatDeliveredTo returns the value of the column, which is nil if no delivery is in it.
func (e *Event) formatDeliveredTo() any {
	uids := make([]string, 0, 16)
	for i := range e.Deliveries {
		if e.Deliveries[i].isFirstAttempt(e.AcceptedAt) {
			uids = append(uids, e.Deliveries[i].SubscriptionUID)
		}
	}
	if len(uids) == 0 {
		return nil
	}
	return strings.Join(uids, " ")
}

// readFirstAttempts adds the deliveries in delivered_to of the tenant's events from low to high to bySeq.
func (a *Archive) readFirstAttempts(ctx context.Context, tenant TenantID, low, high int64, bySeq map[int64][]Delivery) error {
	var seq, acceptedAt int64
	var uids string
	return forEachRow(ctx, a.reader, []any{&seq, &acceptedAt, &uids}, func() error {
		for uid := range strings.FieldsSeq(uids) {
			bySeq[seq] = append(bySeq[seq], newFirstAttempt(uid, acceptedAt))
		}
		return nil
	}, "SELECT seq, accepted_at, delivered_to FROM events WHERE tenant_id = $1 AND seq BETWEEN $2 AND $3 AND delivered_to IS NOT NULL", int64(tenant), low, high)
}
