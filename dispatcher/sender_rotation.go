package dispatcher

import (
	"context"
	"net/http"
)

// retryWithOtherSecret handles a failure status during a rotation's overlap, for schemes that carry one signature.
// Any status may mean a rejected signature: an uncaught verification error is typically a 500.
func (c *outboundCall) retryWithOtherSecret(ctx context.Context, first Result) (Result, error) {
	c.useCurrentSecret = !c.useCurrentSecret
	if first.StatusCode == http.StatusTooManyRequests || first.RetryAfter > 0 {
		// The endpoint requested a delay, so the switch takes effect at the next attempt.
		c.sub.SetPrefersCurrentSecret(c.useCurrentSecret)
		return first, nil
	}
	second, err := c.post(ctx)
	switch {
	case err != nil:
		return second, err
	case second.Succeeded():
		c.sub.SetPrefersCurrentSecret(c.useCurrentSecret)
		return second, nil
	case rankSignatureRejection(second.StatusCode) < rankSignatureRejection(first.StatusCode):
		return second, nil
	}
	return first, nil
}

// rankSignatureRejection is higher the more likely status is the response to an invalid signature. If both secrets
// fail, the response with the lower rank is reported, because it shows the endpoint's real failure.
func rankSignatureRejection(status int) int {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return 3
	case http.StatusBadRequest:
		return 2
	case http.StatusInternalServerError:
		return 1
	}
	return 0
}
