package service

import (
	"context"
	"errors"
	"net/url"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
)

var (
	errNoSingleSignOn = apperr.New(apperr.NotFound, "not_found", "single sign-on is not configured; it requires --oidc-issuer")
	// The cause is only logged, because the caller is anonymous and it can name internal hosts.
	errProviderFailed = apperr.New(apperr.Unavailable, "identity_provider_failed",
		"the identity provider is unavailable or its response is invalid; try again, or ask an administrator to check the service's log")
	errGrantRemoved = apperr.New(apperr.Unauthenticated, "session_ended", "the role of this session is no longer configured; sign in again")
)

// HasSingleSignOn reports whether an OpenID Connect provider is configured.
func (s *Service) HasSingleSignOn() bool { return s.config.SingleSignOn != nil }

// StartSingleSignOn returns the provider's URL to redirect to, and the request that FinishSingleSignOn needs.
func (s *Service) StartSingleSignOn(ctx context.Context) (request sso.Request, authorizationURL string, err error) {
	if !s.HasSingleSignOn() {
		return request, "", errNoSingleSignOn
	}
	if request, authorizationURL, err = s.config.SingleSignOn.Start(ctx); err != nil {
		return request, "", s.reportSignInError(ctx, auth.User{}, err)
	}
	return request, authorizationURL, nil
}

// FinishSingleSignOn validates the provider's response to request, and starts a console session for the person.
func (s *Service) FinishSingleSignOn(ctx context.Context, request sso.Request, response url.Values) (auth.Session, error) {
	if !s.HasSingleSignOn() {
		return auth.Session{}, errNoSingleSignOn
	}
	user, err := s.config.SingleSignOn.Finish(ctx, request, response)
	if err != nil {
		return auth.Session{}, s.reportSignInError(ctx, user, err)
	}
	// The entry comes first, so that no session exists without one.
	if err := s.RecordSignIn(ctx, user.ToPrincipal()); err != nil {
		return auth.Session{}, err
	}
	session, err := s.authenticator.CreateUserSession(ctx, user, s.config.SingleSignOn.SessionLifetime())
	if err != nil {
		return auth.Session{}, err
	}
	s.config.OnSingleSignOn(user, nil)
	return session, nil
}

// reportSignInError passes an error of package sso to OnSingleSignOn, and returns what the person may see of it.
func (s *Service) reportSignInError(ctx context.Context, user auth.User, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	s.config.OnSingleSignOn(user, err)
	if apperr.HasKind(err, apperr.Forbidden) {
		return err
	}
	return errProviderFailed
}

// checkGrant ends a person's session if its --oidc-role, or its provider, has been removed or changed.
func (s *Service) checkGrant(principal auth.Principal) error {
	if principal.User != nil && (!s.HasSingleSignOn() || !s.config.SingleSignOn.IsGranted(*principal.User)) {
		return errGrantRemoved
	}
	return nil
}
