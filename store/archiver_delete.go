package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/archive"
)

// deleteTenants removes some of the archived data of tenants that are gone from Redis.
func (a *archiver) deleteTenants(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	if len(work.deletedTenants) == 0 {
		return false, nil
	}
	writer, err := a.getWriter(ctx)
	if err != nil {
		return false, err
	}
	uid := work.deletedTenants.Text(0)
	isDone, err := writer.DeleteTenant(ctx, a.partition.toTenantID(uid))
	if err != nil {
		return false, fmt.Errorf("delete a tenant: %w", err)
	}
	if isDone {
		a.needsPurge = true
		return true, a.recordProgress(ctx, "deletion", uid)
	}
	return true, nil
}

// expiryPass is the state of the deletion of either audit entries or other events.
type expiryPass struct {
	isAudit bool
	cutoff  time.Time // zero between passes
	nextAt  time.Time
}

// expireHistory deletes some finished events that are older than their retention.
func (a *archiver) expireHistory(ctx context.Context, work *archiveWork) (hasMore bool, err error) {
	hasMore, err = a.advanceExpiry(ctx, work, &a.eventExpiry, a.config.Retention.Events)
	if err != nil || a.config.Retention.Audit == 0 {
		return hasMore, err
	}
	hasMoreEntries, err := a.advanceExpiry(ctx, work, &a.auditExpiry, a.config.Retention.Audit)
	return hasMore || hasMoreEntries, err
}

func (a *archiver) advanceExpiry(ctx context.Context, work *archiveWork, pass *expiryPass, retention time.Duration) (hasMore bool, err error) {
	if pass.cutoff.IsZero() {
		if work.generation == 0 || time.Now().Before(pass.nextAt) {
			return false, nil
		}
		// A pass has one cutoff, and rewrites each block that the cutoff falls in, so passes are spaced out.
		pass.cutoff, pass.nextAt = work.now.Add(-retention), time.Now().Add(min(max(retention/20, time.Second), time.Minute))
	}
	if hasMore, err = a.deleteFinishedBefore(ctx, pass.isAudit, pass.cutoff); !hasMore {
		pass.cutoff = time.Time{}
	}
	return hasMore, err
}

// deleteFinishedBefore deletes some of the oldest finished events from before cutoff, and reports whether there were any.
// isAudit selects either audit entries or all other events.
func (a *archiver) deleteFinishedBefore(ctx context.Context, isAudit bool, cutoff time.Time) (bool, error) {
	writer, err := a.getWriter(ctx)
	if err != nil {
		return false, err
	}
	expired, err := writer.FindExpired(ctx, isAudit, cutoff.UnixMilli())
	if err != nil || len(expired) == 0 {
		return false, err
	}
	// The floor moves first, so that a feed reader gets an error and never a gap.
	var floors []any
	for _, events := range expired {
		floors = append(floors, formatTenantUID(events.Tenant), slices.Max(events.Seqs), events.NewestAcceptedAt)
	}
	if err := a.recordProgress(ctx, "expiry", floors...); err != nil {
		return false, err
	}
	if err := writer.DeleteExpired(ctx, expired); err != nil {
		return false, fmt.Errorf("delete expired events: %w", err)
	}
	return true, nil
}

func (a *archiver) purgeLog(ctx context.Context, _ *archiveWork) (hasMore bool, err error) {
	if !a.needsPurge || time.Now().Before(a.nextPurgeAt) {
		return false, nil
	}
	err = a.store.config.Archive.PurgeLog(ctx)
	if a.needsPurge = err != nil; errors.Is(err, archive.ErrLogInUse) { // an error would also pause eviction
		a.nextPurgeAt = time.Now().Add(pollInterval)
		a.store.purgeWarnings.Warn().Err(err).Msg("erased data may remain in the archive's write-ahead log until the read ends")
		return false, nil
	}
	return false, err
}
