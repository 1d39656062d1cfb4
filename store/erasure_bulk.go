package store

import (
	"context"
	"errors"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// EraseEvents applies EraseEvent to one batch of the events that match the filter and are not erased yet.
func (s *Store) EraseEvents(ctx context.Context, tenant string, filter webhook.EventFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	paging := webhook.Paging{Limit: actionsPerCall, Cursor: cursor}
	if dryRun {
		paging.Limit = recordsPerCall
	}
	matches, err := s.findEvents(ctx, tenant, filter, paging)
	events := slices.DeleteFunc(matches.events, func(e *record.Event) bool { return e.Erased })
	if err == nil && !dryRun && len(events) > 0 {
		defer s.findPartition(tenant).wakeWorker() // the next delivery with the same ordering key may now be due
		remaining := events
		err = retryOnEviction(func() (err error) {
			remaining, err = s.restoreAndErase(ctx, tenant, matches.tenantUID, remaining)
			return err
		})
	}
	if err != nil {
		return webhook.Progress{}, err
	}
	return webhook.Progress{Count: len(events), Next: matches.encodeCursor()}, nil
}

// restoreAndErase addresses events by sequence number, since another event with the same id need not match the filter.
// With errEventEvicted, it returns the events that must be restored again.
func (s *Store) restoreAndErase(ctx context.Context, tenant, tenantUID string, events []*record.Event) (remaining []*record.Event, err error) {
	p, keys, calls := s.findPartition(tenant), make([]eventKey, len(events)), make([]*call, len(events))
	for i, e := range events {
		keys[i] = eventKey{tenantUID, e.Seq()}
		calls[i] = newCall(p, script.EraseEvent, newToken(), tenant, record.EncodeID(e.ID), encodeTenantHash(tenant), keys[i].field())
	}
	restored, err := s.restoreEvents(ctx, p, keys, forRequest)
	if err != nil {
		return events, err
	}
	s.runAll(ctx, calls)
	for i, c := range calls {
		switch {
		case c.Err == nil, isNotFound(c.Err):
		case !errors.Is(c.Err, errEventEvicted):
			return events, c.Err
		case s.config.Archive != nil && !restored.expired[keys[i]]: // otherwise retention has just removed it
			remaining, err = append(remaining, events[i]), c.Err
		}
	}
	return remaining, err
}
