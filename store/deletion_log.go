package store

import (
	"context"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/script"
)

// The archive has a log of each partition's deleted subscriptions, and one of the registry's revoked documents. Redis
// records how far it has applied each, so a Redis from an earlier time repeats the rest. See lib/deletion_log.lua.

const deletionsPerCall = 200

// deletionState is the reply of script.ReadDeletions.
type deletionState struct {
	position   int64
	unarchived []string
}

func (s *Store) getDeletionLogID(p *partition) int {
	if p == s.registry {
		return archive.RegistryLog
	}
	return p.index
}

// applyDeletions applies the entries of p's log that Redis has not seen. It returns how many records that removed.
func (s *Store) applyDeletions(ctx context.Context, p *partition, archiveTimeout time.Duration) (removedCount int, state deletionState, err error) {
	for {
		reply, err := s.run(ctx, p, script.ReadDeletions, deletionsPerCall)
		if err != nil {
			return removedCount, state, err
		}
		state = deletionState{position: int64(reply.Int(0))}
		for i := range reply.List(1) {
			state.unarchived = append(state.unarchived, reply.List(1).Text(i))
		}
		archiveCtx, cancel := context.WithTimeout(ctx, archiveTimeout)
		deletions, err := s.config.Archive.ListDeletions(archiveCtx, s.getDeletionLogID(p), state.position, deletionsPerCall)
		if cancel(); err != nil {
			return removedCount, state, archiveError{cause: fmt.Errorf("read the deletion log: %w", err)}
		} else if len(deletions) == 0 {
			return removedCount, state, nil
		}
		args := []any{newToken(), state.position}
		for _, deletion := range deletions {
			args = append(args, deletion.Position, deletion.Entry)
		}
		if reply, err = s.run(ctx, p, script.ApplyDeletions, args...); err != nil {
			return removedCount, state, err
		} else if removedCount += reply.Int(0); reply.Int(0) > 0 {
			trySignal(s.signals.sweepRequests)
		}
	}
}

// archiveDeletions copies new deletions to the partition's log. The first partition's archiver also serves the registry.
func (a *archiver) archiveDeletions(ctx context.Context, _ *archiveWork) (hasMore bool, err error) {
	if time.Now().Before(a.nextDeletionCheckAt) {
		return false, nil
	}
	partitions := []*partition{a.partition}
	if a.partition.index == 0 {
		partitions = append(partitions, a.store.registry)
	}
	a.nextDeletionCheckAt = time.Now().Add(pollInterval / 2)
	for _, p := range partitions {
		_, state, err := a.store.applyDeletions(ctx, p, archiveReadTimeout) // this also confirms the previous call's entries
		if err != nil {
			return hasMore, err
		} else if len(state.unarchived) == 0 {
			continue
		}
		writer, err := a.getWriter(ctx)
		if err == nil {
			err = writer.AppendDeletions(ctx, a.store.getDeletionLogID(p), state.position, state.unarchived)
		}
		if err != nil {
			return hasMore, fmt.Errorf("save deletions: %w", err)
		}
		hasMore, a.nextDeletionCheckAt = true, time.Time{}
	}
	return hasMore, nil
}

// repairDeletions applies the log of p in a repair.
func (s *Store) repairDeletions(ctx context.Context, p *partition, found faultSet) error {
	removedCount, _, err := s.applyDeletions(ctx, p, archiveReadTimeout)
	if removedCount > 0 {
		found.add(Fault{Kind: "deleted_record", Detail: "Redis has a subscription that was deleted, or a key or link that was revoked", Count: removedCount})
	}
	return err
}
