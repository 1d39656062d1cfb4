package service

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/auth"
)

// IdempotentRequestRetention is how long the outcome of a request with an idempotency key is retained.
const IdempotentRequestRetention = 12 * time.Hour

// The store retains 100 outcomes in each group. A key with no tenant serves all tenants, so it gets more groups.
const globalKeyGroupCount = 128

// LockIdempotentRequest is LockSubmission for an API request. token authenticated principal, and id contains the
// request's idempotency key.
func (s *Service) LockIdempotentRequest(ctx context.Context, principal auth.Principal, token, id string) (previous []byte, finish func(outcome []byte) error, err error) {
	submission, group := Submission{Session: auth.Session{Token: token}, ID: id}, 1
	if principal.Tenant == "" {
		group += int(submission.deriveKey("group")[0]) % globalKeyGroupCount
	}
	lock, err := s.lockSubmission(ctx, submission, group, IdempotentRequestRetention)
	if err != nil {
		return nil, nil, err
	}
	return lock.Previous, func(outcome []byte) error { return lock.Finish(ctx, outcome) }, nil
}
