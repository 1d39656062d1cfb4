package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/tick"
)

const (
	// archiveReadTimeout is for the reads that no request waits for.
	archiveReadTimeout  = 10 * time.Second
	reconcileRetryDelay = 5 * time.Second
)

// checkGenerations fails unless Redis and the archive agree, so that no step overwrites or restores rows of another generation.
func (a *archiver) checkGenerations(ctx context.Context) error {
	err := a.store.verifyPairing(ctx, a.partition, archiveReadTimeout)
	mismatch := a.partition.pairing.mismatch.Load()
	if err != nil || mismatch == nil {
		return err
	}
	reset := a.store.newArchiver(a.partition, a.config) // the cursors and the lease refer to the state before the rollback
	reset.defersWork = a.defersWork
	*a = *reset
	if isRedisBehind(mismatch) {
		return a.partition.pairing.checkRedis()
	}
	return mismatch
}

// reconcileIfBehind returns err unless that says that Redis is behind the archive. An older archive is left to the
// operator: it may be a replica or the wrong backup, and a repair would give up the events that it lacks.
func (a *archiver) reconcileIfBehind(ctx context.Context, err error) error {
	if !errors.Is(err, errRedisBehind) {
		return err
	}
	a.store.reconcileLog.Error().Int("partition", a.partition.index).
		Msg("Redis has lost writes that the archive has; the partition rejects requests until it is reconciled")
	err = a.reconcile(ctx, defaultIdleWait)
	if err != nil && !errors.Is(err, errLeaseLost) { // otherwise another node is reconciling, or has yet to stop sweeping
		a.reportError(ctx, err)
		tick.Sleep(ctx, reconcileRetryDelay)
	}
	return err
}

// reconcile repairs a partition whose Redis is behind the archive. Every node that has noticed that has stopped using the
// partition, and the sweep of any other node ends the repair.
func (a *archiver) reconcile(ctx context.Context, idleWait time.Duration) error {
	s, p, ctx := a.store, a.partition, bypassGuard(ctx)
	if err := s.restorePairing(ctx); err != nil {
		return fmt.Errorf("pair Redis with the archive again: %w", err)
	}
	options := CheckOptions{Repair: true, IdempotencyWindow: a.config.Retention.IDs, isAutomatic: true}
	c := &checker{store: s, partition: p, options: options, report: &CheckReport{}}
	defer unlockPartitions(ctx, []*checker{c})
	err := lockPartitions(ctx, []*checker{c}, idleWait)
	if err == nil { // another node may have finished meanwhile
		err = s.verifyPairing(ctx, p, archiveReadTimeout)
	}
	mismatch := p.pairing.mismatch.Load()
	if err != nil || !isRedisBehind(mismatch) {
		return err
	}
	if _, _, err = s.applyDeletions(ctx, s.registry, archiveReadTimeout); err == nil {
		err = c.run(ctx, mismatch, faultSet{})
	}
	for _, note := range c.report.Notes {
		s.config.Logger.Warn().Int("partition", p.index).Str("note", note).Msg("reconciling Redis with the archive")
	}
	if err != nil {
		return fmt.Errorf("reconcile Redis with the archive: %w", err)
	}
	s.config.Logger.Info().Int("partition", p.index).Int("events", c.report.EventCount).Msg("Redis is reconciled with the archive; requests are accepted")
	return s.verifyPairing(ctx, p, archiveReadTimeout)
}

// restorePairing writes the format record and the pairing to a Redis that has lost them.
func (s *Store) restorePairing(ctx context.Context) error {
	format, err := s.ensureCurrentFormat(ctx)
	if err != nil {
		return err
	}
	identity, err := s.config.Archive.GetIdentity(ctx)
	if err != nil {
		return archiveError{cause: err}
	} else if identity.ArchiveID != s.archiveID {
		return errors.New("the database in Config.Archive now holds another archive; restart this node")
	}
	if format[storeIDField] == "" {
		format[storeIDField] = identity.StoreID
	}
	if err := validatePairing(format, identity); err != nil {
		return err
	}
	return s.recordPairing(bypassGuard(ctx), format, identity)
}
