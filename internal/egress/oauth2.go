package egress

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	// A token is renewed this long before it expires, or at half its lifetime if that is later.
	renewalMargin = 30 * time.Second

	// If the endpoint also rejects a renewed token, the token is not the cause. Rejections then trigger no renewal
	// for a time that doubles within these bounds, because providers meter tokens.
	minRenewalBackoff = 10 * time.Second
	maxRenewalBackoff = 5 * time.Minute
)

type tokenKey struct {
	poolKey
	tokenRequest
}

// tokenSource caches one subscription's token. Concurrent renewals share one token request.
type tokenSource struct {
	fetcher tokenFetcher
	fetches singleflight.Group

	mu             sync.Mutex
	current        token
	throttled      *tokenStatusError // the last response that had a Retry-After
	renewalBackoff time.Duration
	nextRenewalAt  time.Time // until then a rejected token is not renewed
}

type token struct {
	authorization      string
	renewAt, expiresAt time.Time // zero if the token has no expiry
}

// tokenError is a failure at the token endpoint.
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

// GetRetryAfter returns the remaining delay from the token endpoint's Retry-After header in err, or 0.
func GetRetryAfter(err error) time.Duration {
	if status, ok := errors.AsType[*tokenStatusError](err); ok {
		return max(time.Until(status.retryAt), 0)
	}
	return 0
}

// GetAuthorization returns the Authorization header for a subscription that has OAuth2 settings.
// If the endpoint rejected a previous value, pass it as rejected to request a renewal, and report the outcome with
// RecordRenewal. The result equals rejected if renewals are backing off, or if the provider issued the same token.
func (c *Client) GetAuthorization(ctx context.Context, sub *webhook.Subscription, rejected string) (string, error) {
	authorization, err := c.getTokenSource(sub).getAuthorization(ctx, rejected)
	if err != nil {
		return "", tokenError{err}
	}
	return authorization, nil
}

// RecordRenewal records whether the endpoint accepted the token that GetAuthorization returned after a rejection.
func (c *Client) RecordRenewal(sub *webhook.Subscription, accepted bool) {
	s := c.getTokenSource(sub)
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); accepted {
		s.renewalBackoff, s.nextRenewalAt = 0, time.Time{}
	} else if !now.Before(s.nextRenewalAt) {
		s.renewalBackoff = min(max(2*s.renewalBackoff, minRenewalBackoff), maxRenewalBackoff)
		s.nextRenewalAt = now.Add(s.renewalBackoff)
	}
}

func (c *Client) getTokenSource(sub *webhook.Subscription) *tokenSource {
	key := tokenKey{newPoolKey(sub), newTokenRequest(sub)}
	key.forTokens = true
	source, _ := getOrCreate(&c.mu, c.tokens, key, func() (*tokenSource, error) {
		return &tokenSource{fetcher: tokenFetcher{client: c, tokenKey: key}}, nil
	})
	return source
}

func (s *tokenSource) getAuthorization(ctx context.Context, rejected string) (string, error) {
	if authorization, err := s.getCached(rejected); authorization != "" || err != nil {
		return authorization, err
	}
	fetched := s.fetches.DoChan("", func() (any, error) {
		if authorization, err := s.getCached(rejected); authorization != "" || err != nil {
			return authorization, err
		}
		return s.renew(ctx, rejected)
	})
	select {
	case result := <-fetched:
		authorization, _ := result.Val.(string)
		return authorization, result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// getCached returns the token to use, or the token endpoint's error during its Retry-After, or neither if a token request is due.
func (s *tokenSource) getCached(rejected string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, t := time.Now(), s.current
	isThrottled := s.throttled != nil && now.Before(s.throttled.retryAt)
	usableUntil := t.renewAt
	if isThrottled {
		usableUntil = t.expiresAt
	}
	isRejected := t.authorization == rejected && !now.Before(s.nextRenewalAt)
	switch {
	case t.authorization != "" && !isRejected && (usableUntil.IsZero() || now.Before(usableUntil)):
		return t.authorization, nil
	case isThrottled:
		return "", s.throttled
	default:
		return "", nil
	}
}

func (s *tokenSource) renew(ctx context.Context, rejected string) (string, error) {
	// Other attempts share this request, so it ignores the cancellation of ctx but keeps its deadline.
	deadline, hasDeadline := ctx.Deadline()
	if !hasDeadline {
		deadline = time.Now().Add(webhook.MaxTimeout)
	}
	ctx, cancel := WithDeadline(context.WithoutCancel(ctx), deadline)
	defer cancel()

	issued, err := s.fetcher.fetch(ctx)
	s.mu.Lock()
	if err == nil {
		s.current = issued
	}
	s.throttled, _ = errors.AsType[*tokenStatusError](err)
	s.mu.Unlock()
	if GetRetryAfter(err) > 0 {
		if authorization, _ := s.getCached(rejected); authorization != "" {
			return authorization, nil // the previous token has not expired yet
		}
	}
	return issued.authorization, err
}
