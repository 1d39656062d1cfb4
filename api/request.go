package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/strictjson"
)

// requestContext holds the state of one API request.
type requestContext struct {
	ctx       context.Context
	writer    http.ResponseWriter
	request   *http.Request
	requestID [1]string // an array, so that it can back the header's value without an allocation
	principal auth.Principal
	tenant    string // "" if the route has no {tenant} parameter
	query     query
}

// newRequestContext reuses a valid X-Request-Id header, or generates an ID.
func newRequestContext(w http.ResponseWriter, r *http.Request) *requestContext {
	c := &requestContext{ctx: r.Context(), writer: w, request: r, requestID: [1]string{audit.ResolveRequestID(r)}}
	w.Header()["X-Request-Id"] = c.requestID[:]
	return c
}

func (c *requestContext) getPathValue(name string) string {
	return httprequest.GetPathValue(c.request, name)
}

func (c *requestContext) readBody(limit int, reason string) ([]byte, error) {
	body, err := httprequest.ReadBody(c.writer, c.request, limit, reason)
	if errors.Is(err, httprequest.ErrBodyTimeout) {
		return nil, &problem{Status: http.StatusRequestTimeout, Code: "body_too_slow", Detail: err.Error()}
	}
	return body, err
}

func (c *requestContext) readDefaultBody() ([]byte, error) {
	return c.readBody(httprequest.MaxBodyBytes, "for this request")
}

func (c *requestContext) decodeBody(target any) error {
	body, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	return strictjson.Decode(body, target)
}

// decodeOptionalBody is like decodeBody, but leaves target unchanged if the body is empty.
func (c *requestContext) decodeOptionalBody(target any) error {
	body, err := c.readDefaultBody()
	if err != nil || isBlank(body) {
		return err
	}
	return strictjson.Decode(body, target)
}

func isBlank(body []byte) bool { return len(bytes.TrimSpace(body)) == 0 }
