package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
)

// problem is an RFC 9457 problem document. Its type is omitted, which means about:blank, so Title is the HTTP status text.
type problem struct {
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Code      string `json:"code"`
	Detail    string `json:"detail"`
	Field     string `json:"field,omitempty"`
	Stored    int    `json:"stored,omitzero"`
	RequestID string `json:"request_id"`

	retryAfter time.Duration
}

func (p *problem) Error() string { return p.Detail }

func (a *api) writeError(c *requestContext, err error) {
	document := a.newProblem(c, err)
	document.Title, document.RequestID = http.StatusText(document.Status), c.requestID[0]
	httprequest.SetErrorHeaders(c.writer.Header(), document.Status, document.retryAfter)
	body, _ := encodeJSON(document) // strings and integers always encode
	c.writeNoStore(document.Status, problemType, body)
}

// newProblem converts err to a problem document. An unexpected error is logged, and the client gets a generic 500.
func (a *api) newProblem(c *requestContext, err error) *problem {
	if document, ok := errors.AsType[*problem](err); ok {
		return document
	}
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		return &problem{Status: appErr.Kind.HTTPStatus(), Code: appErr.Code, Detail: appErr.Detail, Field: appErr.Field, retryAfter: appErr.RetryAfter}
	}
	if c.ctx.Err() != nil && errors.Is(err, c.ctx.Err()) {
		return &problem{Status: http.StatusServiceUnavailable, Code: "interrupted", Detail: "the request was interrupted, and may or may not have taken effect; retry it"}
	}
	a.Logger.Error().Err(err).Str("request_id", c.requestID[0]).Str("method", c.request.Method).Str("route", c.request.Pattern).Msg("request failed")
	return &problem{Status: http.StatusInternalServerError, Code: "internal_error", Detail: "internal server error; search the server's log for this request_id"}
}
