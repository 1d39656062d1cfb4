package dispatcher

import (
	"context"
	"net/http"
)

// authorize sets c.authorization to an OAuth2 token. If it is already set, that token is reported as rejected.
// It is a no-op without OAuth2.
func (c *outboundCall) authorize(ctx context.Context) (err error) {
	if c.sub.OAuth2 != nil {
		c.authorization, err = c.client.GetAuthorization(ctx, c.sub, c.authorization)
	}
	return err
}

// isTokenRejection includes 403, with which some gateways reject an expired token.
func isTokenRejection(result *Result) bool {
	return !result.Succeeded() && (result.StatusCode == http.StatusUnauthorized || result.StatusCode == http.StatusForbidden)
}

// retryWithRenewedToken repeats a rejected request if another token is available, and otherwise returns first.
func (c *outboundCall) retryWithRenewedToken(ctx context.Context, first Result) (result Result, err error) {
	rejected := c.authorization
	if err = c.authorize(ctx); err != nil {
		return result, err
	}
	if result = first; c.authorization != rejected {
		if result, err = c.post(ctx); err != nil {
			return result, err
		}
	}
	c.client.RecordRenewal(c.sub, !isTokenRejection(&result))
	return result, nil
}
