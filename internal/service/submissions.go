package service

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/store"
)

// SubmissionRetention is how long the outcome of a form submission is retained.
const SubmissionRetention = 15 * time.Minute

// Submission identifies one submission of a form. ID must be unguessable, and Session must have been validated.
type Submission struct {
	Session auth.Session
	ID      string
}

// SubmissionLock gives exclusive access to a submission, across all nodes.
type SubmissionLock struct {
	// Previous is the outcome that an earlier request recorded, or nil.
	Previous []byte

	submission Submission
	lock       *store.SubmissionLock
	owner      string
	retention  time.Duration
}

// LockSubmission serializes the repeats of a submission. The caller must call Finish once.
func (s *Service) LockSubmission(ctx context.Context, submission Submission) (*SubmissionLock, error) {
	return s.lockSubmission(ctx, submission, 0, SubmissionRetention)
}

// lockSubmission records the outcome in one of the token's groups, each of which retains a limited number.
func (s *Service) lockSubmission(ctx context.Context, submission Submission, group int, retention time.Duration) (*SubmissionLock, error) {
	lock, err := s.store.LockSubmission(ctx, submission.getStorageID())
	if err != nil {
		return nil, err
	}
	// The owner only groups outcomes. It is too short to confirm a guessed key.
	owner := sha256.Sum256(fmt.Appendf(nil, "submission owner %d %s", group, submission.Session.Token))
	return &SubmissionLock{
		Previous: submission.decrypt(lock.Outcome), submission: submission, lock: lock, owner: hex.EncodeToString(owner[:4]), retention: retention,
	}, nil
}

// Checkpoint records outcome, and keeps the lock.
func (l *SubmissionLock) Checkpoint(ctx context.Context, outcome []byte) error {
	return l.lock.Checkpoint(ctx, l.owner, l.submission.encrypt(outcome), l.retention)
}

// Finish records outcome unless it is nil, and releases the lock.
func (l *SubmissionLock) Finish(ctx context.Context, outcome []byte) error {
	return l.lock.Finish(context.WithoutCancel(ctx), l.owner, l.submission.encrypt(outcome), l.retention)
}

// GetSubmissionOutcome returns the recorded outcome of a submission, or nil.
func (s *Service) GetSubmissionOutcome(ctx context.Context, submission Submission) ([]byte, error) {
	ciphertext, err := s.store.GetSubmissionOutcome(ctx, submission.getStorageID())
	return submission.decrypt(ciphertext), err
}

func (s Submission) deriveKey(purpose string) []byte {
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %d %q", purpose, s.Session.Token, s.Session.Start.UnixNano(), s.ID))
	return key[:]
}

func (s Submission) getStorageID() string { return hex.EncodeToString(s.deriveKey("id")[:16]) }

// newCipher uses a key that the server does not store, because an outcome can contain a new API key.
func (s Submission) newCipher() cipher.AEAD {
	block, _ := aes.NewCipher(s.deriveKey("encryption")) // fails only for an invalid key size
	aead, _ := cipher.NewGCMWithRandomNonce(block)       // fails only for a block cipher other than AES
	return aead
}

func (s Submission) encrypt(outcome []byte) string {
	if outcome == nil {
		return ""
	}
	return string(s.newCipher().Seal(nil, nil, outcome, nil))
}

// decrypt returns nil for the empty ciphertext of a submission that has no outcome.
func (s Submission) decrypt(ciphertext string) []byte {
	outcome, err := s.newCipher().Open(nil, nil, []byte(ciphertext), nil)
	if err != nil {
		return nil
	}
	return outcome
}
