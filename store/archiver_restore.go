package store

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

const (
	restoresPerStep = 500
	// restoreLead is how long before its due time a scheduled delivery is restored. It is less than
	// record.ScheduleHorizon, so nothing is evicted behind archiver.dueCursor.
	restoreLead = record.ScheduleHorizon / 3
)

// restoreRequested restores the next part of each backlog that is draining, and the open deliveries that cleanup
// must finish because their subscription is disabled or deleted.
func (a *archiver) restoreRequested(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	for i := range work.restoreRequests {
		a.lastRestoreAt = time.Now()
		count, requestErr := a.restoreForSubscription(ctx, work.restoreRequests.List(i))
		hasMore, err = hasMore || count > 0, errors.Join(err, requestErr)
	}
	return hasMore, err
}

func (a *archiver) restoreForSubscription(ctx context.Context, request redisconn.Reply) (restoredCount int, err error) {
	db, tenant, uid := a.store.config.Archive, a.partition.toTenantID(request.Text(0)), request.Text(1)
	var keys []archive.DeliveryKey
	switch {
	case request.Int(2) > 0:
		return a.restoreBacklog(ctx, tenant, uid, int64(request.Int(2)), min(request.Int(3), restoresPerStep))
	case len(request.List(6)) > 0:
		return 1, a.scanBacklog(ctx, tenant, uid, request.List(6), request.Int(7))
	case request.Bool(4):
		keys, err = db.FindScheduled(ctx, tenant, uid, restoresPerStep)
	case request.Bool(5):
		query := archive.DeadLetterQuery{Tenant: &tenant, SubscriptionUID: uid, High: archive.DeliveryKey{SortKey: math.MaxInt64}, Limit: restoresPerStep}
		keys, err = db.FindDeadLetters(ctx, query)
	}
	if err != nil {
		return 0, err
	}
	return a.restoreKeys(ctx, keys)
}

func (a *archiver) restoreBacklog(ctx context.Context, tenant archive.TenantID, uid string, position int64, count int) (int, error) {
	keys, err := a.store.config.Archive.FindBacklog(ctx, tenant, uid, position, count+1)
	if err != nil {
		return 0, err
	}
	var nextPosition int64
	if len(keys) > count {
		keys, nextPosition = keys[:count], keys[count].SortKey
	}
	if _, err := a.restoreKeys(ctx, keys); err != nil {
		return 0, err
	}
	defer trySignal(a.store.signals.sweepRequests)
	return len(keys), a.recordProgress(ctx, "backlog", uid, nextPosition)
}

// restoreDue restores the scheduled deliveries that will be due soon, and the dead letters that the sweep must expire.
func (a *archiver) restoreDue(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	if work.generation == 0 || time.Now().Before(a.nextDueCheckAt) {
		return false, nil
	}
	db := a.store.config.Archive
	due, err := db.FindDue(ctx, a.partition.index, a.dueCursor, work.now.Add(restoreLead).UnixMilli(), restoresPerStep)
	if err == nil {
		_, err = a.restoreReadable(ctx, due)
	}
	if err != nil {
		return false, err
	}
	if hasMore = len(due) == restoresPerStep; len(due) > 0 {
		a.dueCursor = due[len(due)-1]
	}
	if retention := a.config.Retention.DeadLetters; retention > 0 {
		if isInProgress, err := a.restoreExpiredDeadLetters(ctx, work.now.Add(-retention)); isInProgress || err != nil {
			return hasMore, err
		}
	}
	if !hasMore {
		a.nextDueCheckAt = time.Now().Add(pollInterval)
	}
	return hasMore, nil
}

// deadLetterExpiry is the state of a pass over the expired dead letters.
type deadLetterExpiry struct {
	cursor     archive.DeliveryKey
	restoredAt time.Time
}

// restoreExpiredDeadLetters restores a page of them. Their rows change only after the sweep has cancelled them, so
// it then waits for that. It skips a page that stays, whose rows are stale or whose blocks are corrupt.
func (a *archiver) restoreExpiredDeadLetters(ctx context.Context, cutoff time.Time) (isInProgress bool, err error) {
	pass := &a.deadLetterExpiry
	expired, err := a.store.config.Archive.FindExpiredDeadLetters(ctx, a.partition.index, pass.cursor, cutoff.UnixMilli(), restoresPerStep)
	if err != nil {
		return false, err
	}
	restoredCount, err := a.restoreReadable(ctx, expired)
	switch {
	case err != nil:
		return false, err
	case restoredCount > 0:
		a.lastRestoreAt, pass.restoredAt = time.Now(), time.Now()
	case len(expired) > 0 && time.Since(pass.restoredAt) < pollInterval:
	case len(expired) == restoresPerStep:
		a.lastRestoreAt, pass.cursor = time.Now(), expired[len(expired)-1]
	default:
		pass.cursor = archive.DeliveryKey{}
		return false, nil
	}
	return true, nil
}

// restoreReadable is restoreKeys without the events of corrupt blocks, which would otherwise block all that follow them.
func (a *archiver) restoreReadable(ctx context.Context, keys []archive.DeliveryKey) (restoredCount int, err error) {
	restoredCount, err = a.restoreKeys(ctx, keys)
	if _, isCorrupt := errors.AsType[*archive.CorruptBlockError](err); !isCorrupt {
		return restoredCount, err
	} else if len(keys) == 1 {
		return 0, nil // queryArchive has logged it
	}
	firstCount, firstErr := a.restoreReadable(ctx, keys[:len(keys)/2])
	secondCount, secondErr := a.restoreReadable(ctx, keys[len(keys)/2:])
	return restoredCount + firstCount + secondCount, errors.Join(firstErr, secondErr)
}

func toEventKeys(keys []archive.DeliveryKey) []eventKey {
	events := make([]eventKey, len(keys))
	for i, key := range keys {
		events[i] = eventKey{tenantUID: formatTenantUID(key.Tenant), seq: key.Seq}
	}
	return events
}

// restoreKeys restores the events of deliveries that are about to change, which marks them for eviction again.
func (a *archiver) restoreKeys(ctx context.Context, keys []archive.DeliveryKey) (restoredCount int, err error) {
	if len(keys) == 0 {
		return 0, nil
	}
	result, err := a.store.restoreEvents(ctx, a.partition, toEventKeys(keys), forArchiver)
	if result.restoredCount > 0 {
		trySignal(a.store.signals.sweepRequests)
	}
	return result.restoredCount, err
}
