package svix

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
)

// errorOut is the body of every error except 422.
type errorOut struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// validationErrorOut is the body of a 422 response.
type validationErrorOut struct {
	Detail []violation `json:"detail"`
}

type violation struct {
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
	Type     string   `json:"type"`
}

// errorCodes holds Svix's code for each kind that has one. Other kinds keep Recapito's.
var errorCodes = map[apperr.Kind]string{
	apperr.Unauthenticated: "authentication_failed",
	apperr.Forbidden:       "insufficient_access",
	apperr.NotFound:        "not_found",
	apperr.Conflict:        "conflict",
}

// fieldNames maps the name of a field in package service to its name in a route.
type fieldNames map[string]string

var commonFields = fieldNames{"cursor": "iterator", "tenant": "app_id"}

// newErrorResponse logs an unexpected error, for which the client gets a generic 500.
func (c *requestContext) newErrorResponse(err error) response {
	status, model := c.translateError(err)
	var retryAfter time.Duration
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		retryAfter = appErr.RetryAfter
	}
	httprequest.SetErrorHeaders(c.writer.Header(), status, retryAfter)
	result, _ := newJSONResponse(status, model) // strings always encode
	return result
}

func (c *requestContext) translateError(err error) (status int, model any) {
	appErr, isAppErr := errors.AsType[*apperr.Error](err)
	switch {
	case isAppErr && appErr.Kind == apperr.Invalid:
		field, detail := c.renameField(appErr)
		return http.StatusUnprocessableEntity, validationErrorOut{[]violation{{c.locateField(field), detail, "value_error"}}}
	case isAppErr:
		_, detail := c.renameField(appErr)
		return appErr.Kind.HTTPStatus(), errorOut{cmp.Or(errorCodes[appErr.Kind], appErr.Code), detail}
	case errors.Is(err, httprequest.ErrBodyTimeout):
		return http.StatusRequestTimeout, errorOut{"body_too_slow", err.Error()}
	case c.ctx.Err() != nil && errors.Is(err, c.ctx.Err()):
		return http.StatusServiceUnavailable, errorOut{"interrupted", "the request was interrupted, and may or may not have taken effect; retry it"}
	}
	c.Logger.Error().Err(err).Str("request_id", c.requestID).Str("method", c.request.Method).Str("route", c.route.Pattern).Msg("request failed")
	return http.StatusInternalServerError, errorOut{"server_error", "internal server error; search the server's log for the request_id " + c.requestID}
}

// renameField returns the error's field and detail with the field's name in this route.
func (c *requestContext) renameField(appErr *apperr.Error) (field, detail string) {
	if appErr.Code == "unknown_field" || appErr.Code == "unknown_parameter" {
		return appErr.Field, appErr.Detail // the name is the caller's own
	}
	root := appErr.Field
	if _, isMapped := c.route.fieldNames[root]; !isMapped {
		root, _, _ = strings.Cut(strings.ReplaceAll(root, "[", "."), ".")
	}
	name := cmp.Or(c.route.fieldNames[root], commonFields[root], root)
	if rest, ok := strings.CutPrefix(appErr.Detail, root); ok {
		return name + appErr.Field[len(root):], name + rest
	}
	return name + appErr.Field[len(root):], appErr.Detail
}

// locateField returns the part of the request that has field, followed by the field's path.
func (c *requestContext) locateField(field string) []string {
	switch {
	case field == idempotencyHeader:
		return []string{"header", field}
	case strings.Contains(c.route.Pattern, "{"+field+"}"):
		return []string{"path", field}
	case c.request.Method == http.MethodGet || c.request.URL.Query().Has(field):
		return []string{"query", field}
	}
	return slices.Insert(strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune(".[]", r) }), 0, "body")
}

func newNotFoundError(resourceType, id string) error {
	return apperr.New(apperr.NotFound, "not_found", "there is no %s %.200q", resourceType, id)
}

func newExistsError(resourceType, id string) error {
	return apperr.New(apperr.Conflict, "conflict", "the %s %.200q already exists", resourceType, id)
}
