package archive

import (
	"context"
	"fmt"
	"strconv"
)

// DeliveryKey identifies a delivery that a query found.
type DeliveryKey struct {
	// SortKey is the value that the query sorts by: a time, or a position in a backlog.
	SortKey         int64
	Tenant          TenantID
	SubscriptionUID string
	Seq             int64
}

func (a *Archive) queryDeliveries(ctx context.Context, sortColumn, index, conditionAndOrder string, limit int, args ...any) ([]DeliveryKey, error) {
	return queryRows(ctx, a.reader, func(k *DeliveryKey) []any { return []any{&k.SortKey, &k.Tenant, &k.SubscriptionUID, &k.Seq} },
		fmt.Sprintf("SELECT %s, tenant_id, subscription_uid, seq FROM deliveries%s WHERE %s LIMIT %d",
			sortColumn, a.dialect.hintIndex(index), conditionAndOrder, limit), args...)
}

// DeadLetterQuery selects dead letters, which sort by time, tenant UID, subscription UID and sequence number.
type DeadLetterQuery struct {
	Tenant          *TenantID   // nil for all tenants
	SubscriptionUID string      // "" for all of the tenant's
	Low, High       DeliveryKey // inclusive; the partition in their Tenant is ignored
	NewestFirst     bool
	Limit           int
}

// FindDeadLetters returns the first dead letters that match.
func (a *Archive) FindDeadLetters(ctx context.Context, q DeadLetterQuery) ([]DeliveryKey, error) {
	key := "(status_at, tenant_id / " + strconv.Itoa(MaxPartitions) + ", subscription_uid, seq)"
	// BETWEEN selects the range of the index, and the tuples decide within a millisecond.
	condition := "status = 'dead' AND status_at BETWEEN $1 AND $5 AND " + key + " >= ($1, $2, $3, $4) AND " + key + " <= ($5, $6, $7, $8)"
	var args []any
	for _, bound := range []DeliveryKey{q.Low, q.High} {
		args = append(args, bound.SortKey, int64(bound.Tenant.UID()), sanitizeText(bound.SubscriptionUID), bound.Seq)
	}
	index, direction := "dead_letters", ""
	if q.Tenant != nil {
		index, condition, args = "dead_letters_by_tenant", condition+" AND tenant_id = $9", append(args, int64(*q.Tenant))
	}
	if q.SubscriptionUID != "" {
		index, condition, args = "dead_letters_by_subscription", condition+" AND subscription_uid = $10", append(args, q.SubscriptionUID)
	}
	if q.NewestFirst {
		direction = " DESC"
	}
	order := fmt.Sprintf(" ORDER BY status_at%[1]s, tenant_id%[1]s, subscription_uid%[1]s, seq%[1]s", direction)
	return a.queryDeliveries(ctx, "status_at", index, condition+order, q.Limit, args...)
}

// FindExpiredDeadLetters returns the partition's oldest dead letters that sort after the given one and died before cutoff.
func (a *Archive) FindExpiredDeadLetters(ctx context.Context, partition int, after DeliveryKey, cutoff int64, limit int) ([]DeliveryKey, error) {
	return a.queryDeliveries(ctx, "status_at", "dead_letters",
		"status = 'dead' AND (status_at, tenant_id, subscription_uid, seq) > ($1, $2, $3, $4) AND status_at < $5 AND "+inPartition(partition)+
			" ORDER BY status_at, tenant_id, subscription_uid, seq", limit, after.SortKey, int64(after.Tenant), after.SubscriptionUID, after.Seq, cutoff)
}

// FindBacklog returns the first deliveries in a subscription's backlog from a position on.
func (a *Archive) FindBacklog(ctx context.Context, tenant TenantID, subscriptionUID string, position int64, limit int) ([]DeliveryKey, error) {
	return a.queryDeliveries(ctx, "backlog_position", "backlog",
		"tenant_id = $1 AND subscription_uid = $2 AND backlog_position >= $3 ORDER BY backlog_position", limit, int64(tenant), subscriptionUID, position)
}

// FindScheduled returns the first of a subscription's pending deliveries that are not in its backlog.
func (a *Archive) FindScheduled(ctx context.Context, tenant TenantID, subscriptionUID string, limit int) ([]DeliveryKey, error) {
	return a.queryDeliveries(ctx, "status_at", "pending_by_subscription",
		"tenant_id = $1 AND subscription_uid = $2 AND status = 'pending' AND backlog_position IS NULL ORDER BY seq", limit, int64(tenant), subscriptionUID)
}

// FindDue returns the partition's pending deliveries, outside backlogs, that sort after the given one and are due by dueBy.
func (a *Archive) FindDue(ctx context.Context, partition int, after DeliveryKey, dueBy int64, limit int) ([]DeliveryKey, error) {
	return a.queryDeliveries(ctx, "status_at", "scheduled",
		"status = 'pending' AND backlog_position IS NULL AND (status_at, tenant_id, seq) > ($1, $2, $3) AND status_at <= $4 AND "+
			inPartition(partition)+" ORDER BY status_at, tenant_id, seq", limit, after.SortKey, int64(after.Tenant), after.Seq, dueBy)
}
