package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// The backoff doubles from initialBackoff up to maxBackoff, so the default 6 retries take about 15 seconds.
const (
	initialBackoff = 250 * time.Millisecond
	maxBackoff     = 10 * time.Second
)

// maxRetryAfter is the longest Retry-After that a call waits for. A tenant's publish rate can ask for hours.
const maxRetryAfter = time.Minute

// A path is a list of segments, not yet escaped.
type path []string

type request struct {
	method  string
	path    path
	query   url.Values
	body    any // nil, JSON text as []byte, or a value to encode
	ifMatch string
	// idempotent allows retries. GET and PUT requests are always treated as idempotent.
	idempotent bool
	// onFailure is called with the error of each failed attempt. Progress resets the count of retries.
	onFailure func(error) (madeProgress bool)
}

func newGetRequest(p path) request { return request{method: http.MethodGet, path: p} }
func newPostRequest(p path, body any) request {
	return request{method: http.MethodPost, path: p, body: body}
}
func newPutRequest(p path, body any) request {
	return request{method: http.MethodPut, path: p, body: body}
}
func newDeleteRequest(p path) request { return request{method: http.MethodDelete, path: p} }
func newQueryRequest(p path, q query) request {
	return request{method: http.MethodGet, path: p, query: q.values()}
}

// A query holds URL query parameters. Those with an empty value are omitted.
type query map[string]string

func (q query) values() url.Values {
	values := url.Values{}
	for name, value := range q {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// call sends r and decodes the response body.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var result T
	body, err := c.send(ctx, r)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(body, &result); err != nil {
		return result, fmt.Errorf("the response from %s is not from Recapito's API: %w", c.config.URL, err)
	}
	return result, nil
}

// do sends r and discards the response body.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := c.send(ctx, r)
	return err
}

// send returns the body of a successful response. It retries temporary errors if r is idempotent.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	target, err := c.buildURL(r)
	if err != nil {
		return nil, err
	}
	body, encoded := r.body.([]byte)
	if !encoded && r.body != nil {
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	idempotent := r.idempotent || r.method == http.MethodGet || r.method == http.MethodPut
	for retries := 0; ; retries++ {
		responseBody, err := c.roundTrip(ctx, r, target, body)
		if err != nil && r.onFailure != nil && r.onFailure(err) {
			retries = 0
		}
		if !idempotent || !Temporary(err) || retries >= c.config.Retries {
			return responseBody, err
		}
		if err := c.waitForRetry(ctx, retries, err); err != nil {
			return nil, err
		}
	}
}

func (c *Client) buildURL(r request) (string, error) {
	// An empty, "." or ".." segment would address another resource: a proxy may normalize subscriptions/.. to the tenant.
	if slices.ContainsFunc(r.path, func(segment string) bool { return segment == "" || segment == "." || segment == ".." }) {
		return "", fmt.Errorf("%w: a tenant or an id is missing in /%s", ErrInvalid, strings.Join(r.path, "/"))
	}
	var target strings.Builder
	target.WriteString(c.config.URL)
	for _, segment := range r.path {
		target.WriteString("/" + url.PathEscape(segment))
	}
	if len(r.query) > 0 {
		target.WriteString("?" + r.query.Encode())
	}
	return target.String(), nil
}

func (c *Client) roundTrip(ctx context.Context, r request, target string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "recapito-go")
	if c.config.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.APIKey)
	}
	if r.ifMatch != "" {
		request.Header.Set("If-Match", r.ifMatch)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}

	var responseBody []byte
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		responseBody, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, &ConnectionError{err}
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, newError(response, responseBody)
	}
	return responseBody, nil
}

// waitForRetry sleeps for the jittered backoff, or for Retry-After if that is longer.
// It returns cause immediately if the delay would pass maxRetryAfter or the deadline of ctx.
func (c *Client) waitForRetry(ctx context.Context, retries int, cause error) error {
	wait := min(initialBackoff<<min(retries, 16), maxBackoff)
	wait = wait/2 + rand.N(wait)
	if apiErr, ok := errors.AsType[*Error](cause); ok {
		wait = max(wait, apiErr.RetryAfter)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait || wait > maxRetryAfter {
		return cause
	}
	if c.config.OnRetry != nil {
		c.config.OnRetry(cause, wait)
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w, after: %w", ctx.Err(), cause)
	}
}
