package svix

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
)

const idempotencyHeader = "idempotency-key"

func (c *requestContext) getIdempotencyKey() string {
	return httprequest.GetHeader(c.request, "Idempotency-Key")
}

// handleOnce returns the first successful response to a request with the same token, URL and idempotency key.
func (c *requestContext) handleOnce(key string) (result response, err error) {
	previous, finish, err := c.Service.LockIdempotentRequest(c.ctx, c.principal, c.token, c.request.URL.RequestURI()+" "+key)
	if err != nil {
		return response{}, err
	}
	var outcome []byte
	defer func() {
		// The request has taken effect, so an error response would be wrong.
		if finishErr := finish(outcome); finishErr != nil {
			c.Logger.Warn().Err(finishErr).Str("request_id", c.requestID).Msg("cannot record the response for an idempotency key")
		}
	}()
	if previous != nil {
		if err := json.Unmarshal(previous, &result); err != nil {
			return response{}, fmt.Errorf("decode the recorded response: %w", err)
		}
		return result, nil
	}
	if result, err = c.route.handle(c); err != nil {
		return response{}, err
	}
	outcome, err = json.Marshal(result)
	return result, err
}

// resolveNewID returns the id for a resource that has no uid, and whether an earlier try of the request has created it.
// The id is derived from the idempotency key, because the SDKs retry after a 503, which can follow a successful write
// and has no recorded response.
func (c *requestContext) resolveNewID(prefix string, getCreatedAt func(id string) (time.Time, error)) (id string, exists bool, err error) {
	key := c.getIdempotencyKey()
	if key == "" {
		return generateID(prefix), false, nil
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.principal.ToActor().ID, c.tenant, key))
	id = formatID(prefix, base32.StdEncoding.EncodeToString(digest[:]))
	createdAt, err := getCreatedAt(id)
	switch {
	case apperr.HasKind(err, apperr.NotFound):
		return id, false, nil
	case err != nil:
		return "", false, err
	case time.Since(createdAt) > service.IdempotentRequestRetention:
		return generateID(prefix), false, nil
	}
	return id, true, nil
}
