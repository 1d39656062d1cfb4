package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// Content-Type values, shared between responses to avoid an allocation.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
)

// encodeJSON replaces invalid UTF-8, which an error that quotes the query can contain, instead of failing.
func encodeJSON(value any) ([]byte, error) {
	body, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("encode the response: %w", err)
	}
	return body, nil
}

// write sends a response. A write error means that the client has disconnected, so it is ignored.
func (c *requestContext) write(status int, contentType []string, body []byte) {
	c.writer.Header()["Content-Type"] = contentType
	c.writer.WriteHeader(status)
	_, _ = c.writer.Write(body)
}

// writeNoStore is like write, but disables caching and MIME sniffing, because body may contain secrets or untrusted text.
func (c *requestContext) writeNoStore(status int, contentType []string, body []byte) {
	c.setNoStoreHeaders()
	c.write(status, contentType, append(body, '\n'))
}

// writeNoStoreParts is writeNoStore for a JSON body in several parts, with status 200.
func (c *requestContext) writeNoStoreParts(parts [][]byte) {
	c.setNoStoreHeaders()
	c.write(http.StatusOK, jsonType, parts[0])
	for _, part := range parts[1:] {
		_, _ = c.writer.Write(part)
	}
}

func (c *requestContext) setNoStoreHeaders() {
	c.writer.Header().Set("Cache-Control", "no-store")
	c.writer.Header().Set("X-Content-Type-Options", "nosniff")
}

// respondRawJSON sends body with status 200 if err is nil, and returns err.
func (c *requestContext) respondRawJSON(body []byte, err error) error {
	if err == nil {
		c.writeNoStore(http.StatusOK, jsonType, body)
	}
	return err
}

// respondOK sends value as JSON with status 200, or returns err if it is not nil.
func (c *requestContext) respondOK(value any, err error) error {
	return c.respondJSON(http.StatusOK, value, err)
}

// respondCreated is like respondOK, with status 201.
func (c *requestContext) respondCreated(value any, err error) error {
	return c.respondJSON(http.StatusCreated, value, err)
}

func (c *requestContext) respondJSON(status int, value any, err error) error {
	if err != nil {
		return err
	}
	body, err := encodeJSON(value)
	if err == nil {
		c.writeNoStore(status, jsonType, body)
	}
	return err
}

// respondEmpty sends status with no body if err is nil, and returns err.
func (c *requestContext) respondEmpty(status int, err error) error {
	if err == nil {
		c.writer.WriteHeader(status)
	}
	return err
}

// toNullableCursor returns nil for the empty cursor of the last page, so that it encodes as null.
func toNullableCursor(cursor string) *string {
	if cursor == "" {
		return nil
	}
	return &cursor
}

func newListResponse[T any](page webhook.Page[T], err error) (any, error) {
	return struct {
		Items        []T     `json:"items"`
		Next         *string `json:"next_cursor"`
		ScannedCount int     `json:"scanned_count,omitzero"`
	}{page.Items, toNullableCursor(page.Next), page.ScannedCount}, err
}

// resourceFunc is a service method that operates on one resource of a tenant and returns a result.
type resourceFunc[T any] func(ctx context.Context, principal auth.Principal, tenant, id string) (T, error)

// newResourceHandler returns a handler that calls method with the path's tenant and id, and responds with its result.
func newResourceHandler[T any](method resourceFunc[T]) func(*requestContext) error {
	return func(c *requestContext) error {
		return c.respondOK(method(c.ctx, c.principal, c.tenant, c.getPathValue("id")))
	}
}

// newActionHandler returns a handler that calls method with the path's tenant and id, and responds with status and no body.
func newActionHandler(status int, method func(ctx context.Context, principal auth.Principal, tenant, id string) error) func(*requestContext) error {
	return func(c *requestContext) error {
		return c.respondEmpty(status, method(c.ctx, c.principal, c.tenant, c.getPathValue("id")))
	}
}
