package store

import (
	"context"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	// The TTL is short, because a lock call that timed out can still take effect when Redis resumes.
	submissionLockTTL      = 5 * time.Second
	submissionPollInterval = 50 * time.Millisecond
)

// SubmissionLock gives its holder exclusive access to one form submission. It is renewed until Finish is called.
type SubmissionLock struct {
	// Outcome is what an earlier holder recorded, or "".
	Outcome string

	store       *Store
	id, token   string
	stopRenewal context.CancelFunc
	renewal     sync.WaitGroup
}

// LockSubmission waits for the lock of the submission with the given id, until ctx is done.
func (s *Store) LockSubmission(ctx context.Context, id string) (*SubmissionLock, error) {
	lock := &SubmissionLock{store: s, id: id, token: newToken()}
	for {
		reply, err := lock.acquire(ctx)
		if err != nil {
			return nil, err
		}
		if reply.Bool(0) {
			lock.Outcome = reply.Text(1)
			break
		}
		if !tick.Sleep(ctx, submissionPollInterval) {
			return nil, ctx.Err()
		}
	}
	ctx, lock.stopRenewal = context.WithCancel(context.WithoutCancel(ctx))
	lock.renewal.Go(func() {
		for tick.Sleep(ctx, submissionLockTTL/4) {
			_, _ = lock.acquire(ctx) // retried at the next interval
		}
	})
	return lock, nil
}

func (l *SubmissionLock) acquire(ctx context.Context) (redisconn.Reply, error) {
	return l.store.run(ctx, l.store.registry, script.LockSubmission, l.token, l.id, submissionLockTTL.Milliseconds())
}

// Checkpoint records outcome as Finish does, but keeps the lock.
func (l *SubmissionLock) Checkpoint(ctx context.Context, owner, outcome string, retention time.Duration) error {
	reply, err := l.store.run(ctx, l.store.registry, script.FinishSubmission, l.token, l.id, owner, outcome, retention.Milliseconds(), true)
	if err == nil && !reply.Bool(0) {
		return apperr.New(apperr.Unavailable, "lock_expired", "the submission's lock expired after %v without a reply from Redis; try again", submissionLockTTL)
	}
	return err
}

// Finish records outcome, unless it is empty, and releases the lock. Only owner's latest 100 outcomes are retained.
func (l *SubmissionLock) Finish(ctx context.Context, owner, outcome string, retention time.Duration) error {
	l.stopRenewal()
	l.renewal.Wait()
	_, err := l.store.run(ctx, l.store.registry, script.FinishSubmission, l.token, l.id, owner, outcome, retention.Milliseconds(), false)
	return err
}

// GetSubmissionOutcome returns the recorded outcome of a submission, or "".
func (s *Store) GetSubmissionOutcome(ctx context.Context, id string) (string, error) {
	reply, err := s.run(ctx, s.registry, script.ReadSubmission, id)
	if err != nil {
		return "", err
	}
	return reply.Text(0), nil
}
