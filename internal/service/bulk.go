package service

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// bulkBatch holds the parameters that all bulk operations have. since and until bound the items' time.
type bulkBatch struct {
	action       string // of its audit entry
	tenant       string
	resourceID   string
	filter       audit.Details
	since, until time.Time
	cursor       string
	dryRun       bool
}

type bulkFunc func(ctx context.Context, until time.Time) (webhook.Progress, error)

// runBulkBatch calls run with the batch's upper bound. For the first batch of a dry run, it lowers that bound to the
// current time and returns it as Progress.Until, so that the caller can apply the operation to exactly the counted items.
func (s *Service) runBulkBatch(ctx context.Context, principal auth.Principal, batch bulkBatch, run bulkFunc) (webhook.Progress, error) {
	if !batch.dryRun {
		return s.applyBulkBatch(ctx, principal, batch, run)
	} else if batch.cursor != "" {
		return run(ctx, batch.until)
	}
	bound, err := s.store.GetCutoff(ctx, batch.tenant)
	switch {
	case err != nil:
		return webhook.Progress{}, err
	case !batch.until.IsZero() && batch.until.Before(bound):
		bound = batch.until
	case bound.Before(batch.since):
		bound = batch.since // an empty range, but a valid one
	}
	progress, err := run(ctx, bound)
	progress.Until = bound.UTC()
	return progress, err
}

// applyBulkBatch records an audit entry for the operation's first batch, and for each later one that changes something.
// With an error, the progress counts what has been applied.
func (s *Service) applyBulkBatch(ctx context.Context, principal auth.Principal, batch bulkBatch, run bulkFunc) (webhook.Progress, error) {
	details := audit.Details{"since": batch.since, "until": batch.until}
	maps.Copy(details, batch.filter)
	maps.DeleteFunc(details, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	entry := audit.Entry{Action: batch.action, Tenant: batch.tenant, ResourceID: batch.resourceID, Details: details}
	var progress webhook.Progress
	var runErr error
	err := s.runAudited(ctx, principal, entry, func(ctx context.Context, entry *audit.Entry) error {
		progress, runErr = run(ctx, batch.until)
		if entry.Details["count"] = progress.Count; progress.Count == 0 && batch.cursor != "" {
			entry.Omit()
		}
		// A rejection normally has no entry, but backpressure can reject a batch after part of it has been applied.
		if progress.Count > 0 && apperr.IsRejection(runErr) {
			return nil
		}
		return runErr
	})
	return progress, cmp.Or(err, runErr)
}
