package sso

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
)

const maxSubjectLength = 255 // OpenID Connect Core section 2

// Client signs people in with one provider. It is safe for concurrent use, and keeps no state for a sign-in.
//
// A denial is an *apperr.Error of kind Forbidden. Any other error is a fault of the provider or the configuration,
// whose text is for the operator only.
type Client struct {
	config      Config
	redirectURL string
	httpClient  *http.Client

	metadata    atomic.Pointer[metadata]
	discoveries singleflight.Group
}

// New returns a Client without contacting the provider.
func New(config Config, redirectURL string) *Client {
	return &Client{config: config, redirectURL: redirectURL, httpClient: newHTTPClient(config)}
}

// Request holds the random values of one authentication request. The browser stores it, encrypted, until the callback.
type Request struct {
	State        string `json:"state"`
	Nonce        string `json:"nonce"`
	CodeVerifier string `json:"code_verifier"`
}

// Start returns a new Request and the provider's URL to which the browser takes it.
func (c *Client) Start(ctx context.Context) (request Request, authorizationURL string, err error) {
	metadata, err := c.getMetadata(ctx)
	if err != nil {
		return request, "", err
	}
	request = Request{State: rand.Text(), Nonce: rand.Text(), CodeVerifier: oauth2.GenerateVerifier()}
	return request, metadata.oauth.AuthCodeURL(request.State, oidc.Nonce(request.Nonce), oauth2.S256ChallengeOption(request.CodeVerifier)), nil
}

// Finish validates the query parameters of the provider's response to request, and returns the person who signed in.
// If that person is authenticated but has no role, it returns both the User, with a zero Grant, and a denial.
func (c *Client) Finish(ctx context.Context, request Request, response url.Values) (auth.User, error) {
	if err := c.checkResponse(request, response); err != nil {
		return auth.User{}, err
	}
	metadata, err := c.getMetadata(ctx)
	if err != nil {
		return auth.User{}, err
	}
	ctx = oidc.ClientContext(ctx, c.httpClient)
	tokens, err := metadata.oauth.Exchange(ctx, response.Get("code"), oauth2.VerifierOption(request.CodeVerifier))
	if err != nil {
		return auth.User{}, fmt.Errorf("redeem the authorization code: %w", err)
	}
	idClaims, err := c.verifyIDToken(ctx, metadata.provider, tokens, request.Nonce)
	if err != nil {
		return auth.User{}, fmt.Errorf("verify the ID token: %w", err)
	}
	return c.identifyUser(idClaims, func() (claims, error) { return fetchUserInfo(ctx, metadata.provider, tokens, idClaims.getText("sub")) })
}

// IsGranted reports whether the configuration still gives user the role with which they signed in.
func (c *Client) IsGranted(user auth.User) bool {
	return user.Issuer == c.config.Issuer && slices.Contains(c.config.Grants, user.Grant)
}

// SessionLifetime returns how long a sign-in lasts.
func (c *Client) SessionLifetime() time.Duration { return c.config.SessionLifetime }

func (c *Client) checkResponse(request Request, response url.Values) error {
	switch {
	case request.State == "" || response.Get("state") != request.State:
		return errors.New("the response's state differs from the request's")
	case response.Has("iss") && response.Get("iss") != c.config.Issuer: // RFC 9207
		return fmt.Errorf("the response's iss is %.200q; expected %q", response.Get("iss"), c.config.Issuer)
	case response.Has("error"):
		return newDenial("provider_refused", "the identity provider refused the sign-in with %.64q: %.300q", response.Get("error"), response.Get("error_description"))
	case response.Get("code") == "":
		return errors.New("the response has neither code nor error")
	}
	return nil
}

// verifyIDToken follows OpenID Connect Core section 3.1.3.7. go-oidc checks the signature, iss, aud, exp and nbf.
func (c *Client) verifyIDToken(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, nonce string) (claims, error) {
	encoded, _ := tokens.Extra("id_token").(string)
	if encoded == "" {
		return nil, errors.New("the token response has no id_token")
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: c.config.ClientID}).Verify(ctx, encoded)
	if err != nil {
		return nil, err
	}
	var idClaims claims
	if err := token.Claims(&idClaims); err != nil {
		return nil, err
	}
	switch party := idClaims.getText("azp"); {
	case token.Nonce != nonce:
		return nil, errors.New("its nonce differs from the request's")
	case token.Subject == "" || len(token.Subject) > maxSubjectLength:
		return nil, fmt.Errorf("its sub has %d bytes; expected 1 to %d", len(token.Subject), maxSubjectLength)
	case party != c.config.ClientID && (party != "" || len(token.Audience) > 1):
		return nil, fmt.Errorf("its azp is %q and its aud is %q; expected azp %q", party, token.Audience, c.config.ClientID)
	}
	return idClaims, nil
}

func fetchUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, subject string) (userClaims claims, err error) {
	if provider.UserInfoEndpoint() == "" {
		return claims{}, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, err
	}
	if info.Subject != subject { // OpenID Connect Core section 5.3.2
		return nil, fmt.Errorf("its sub is %q; expected the ID token's, %q", info.Subject, subject)
	}
	err = info.Claims(&userClaims)
	return userClaims, err
}

func newDenial(code, format string, args ...any) error {
	return apperr.New(apperr.Forbidden, code, format, args...)
}

// FormatError returns the text of a Client's error for a log. It is bounded, because it can hold a provider's whole response.
func FormatError(err error) string { return fmt.Sprintf("%.1000s", err.Error()) }
