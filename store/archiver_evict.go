package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// evictEvents saves the copies in work, and then evicts the events that have not changed since. After a crash between
// the two, the next lease holder saves them again.
func (a *archiver) evictEvents(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	if len(work.evictable) == 0 && len(work.deletedTenants) == 0 {
		return false, nil
	}
	batch, hasErased, err := a.convertForArchive(work.evictable)
	if err != nil {
		return false, err
	}
	a.needsPurge = a.needsPurge || hasErased
	generation := work.generation
	if len(batch) > 0 || len(work.deletedTenants) > 0 { // a deletion raises the generation too, so that an older Redis is rejected
		writer, err := a.getWriter(ctx)
		if err == nil {
			err = writer.Save(ctx, generation, batch)
		}
		if err != nil {
			return false, fmt.Errorf("save events: %w", err)
		}
		generation++
	}
	runScript := func(copyToken string) error {
		args := []any{newToken(), a.token, generation, a.config.Retention.IDs.Milliseconds(), work.setsUnconfirmed, copyToken}
		_, err := a.store.run(ctx, a.partition, script.EvictEvents, append(args, encodeEviction(work.evictable, copyToken != "")...)...)
		return err
	}
	if hasMore = slices.ContainsFunc(work.evictable, func(t tenantCopy) bool { return len(t.candidates) > 0 }); hasMore {
		err = runScript(work.copyToken)
	}
	if !hasMore || errors.Is(err, redisconn.RejectedError{Code: "copy_outdated"}) {
		err = runScript("")
	}
	return hasMore, err
}

// newArchiveEvent takes the records and their decoded event, with its data.
func newArchiveEvent(seq int64, event *record.Event, records record.ArchivedEvent) archive.Event {
	deliveries := make([]archive.Delivery, event.TargetCount())
	for i := range deliveries {
		d := record.DecodeDelivery(records.Deliveries[i])
		deliveries[i] = archive.Delivery{
			SubscriptionUID: event.Target(i), SubscriptionID: d.SubscriptionID, Status: d.Status, StatusAt: record.ToMillis(d.At),
			AttemptCount: d.AttemptCount, LastError: d.LastError, BacklogPosition: d.BacklogPosition(),
		}
		deliveries[i].HasFailedAttempts, deliveries[i].StatusCodes = summarizeAttempts(record.DecodeHistory(d.History))
	}
	return archive.Event{
		Entry: archive.Entry{Seq: seq, Record: records.Encode(), Payload: event.Data},
		ID:    event.ID, Type: event.Type, AcceptedAt: record.ToMillis(event.LoggedAt), Tags: event.Tags, Deliveries: deliveries,
	}
}
