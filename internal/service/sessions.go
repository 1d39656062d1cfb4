package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
)

// Authenticate returns the principal of the root key, an API key or a portal link token.
func (s *Service) Authenticate(ctx context.Context, token string) (auth.Principal, error) {
	return s.authenticator.Authenticate(ctx, token)
}

// ResumeSession returns the principal of a session that has neither expired nor been signed out.
func (s *Service) ResumeSession(ctx context.Context, session auth.Session) (auth.Principal, error) {
	principal, err := s.authenticator.ResumeSession(ctx, session)
	if err := cmp.Or(err, s.checkGrant(principal)); err != nil {
		return auth.Principal{}, err
	}
	return principal, nil
}

// RecordSignIn adds the start of principal's session to the audit log. If it fails, the session must not start.
func (s *Service) RecordSignIn(ctx context.Context, principal auth.Principal) error {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return err
	}
	return s.recordAudit(ctx, principal, audit.Entry{Action: "session.started", Tenant: principal.Tenant})
}

// EndSession signs a session out.
func (s *Service) EndSession(ctx context.Context, session auth.Session) error {
	return s.authenticator.EndSession(ctx, session)
}
