package apperr

import "net/http"

var httpStatuses = [...]int{
	0:                  http.StatusInternalServerError,
	Malformed:          http.StatusBadRequest,
	Unauthenticated:    http.StatusUnauthorized,
	Forbidden:          http.StatusForbidden,
	NotFound:           http.StatusNotFound,
	Conflict:           http.StatusConflict,
	Gone:               http.StatusGone,
	TooLarge:           http.StatusRequestEntityTooLarge,
	Invalid:            http.StatusUnprocessableEntity,
	Throttled:          http.StatusTooManyRequests,
	Unavailable:        http.StatusServiceUnavailable,
	PreconditionFailed: http.StatusPreconditionFailed,
}

// HTTPStatus returns the status code of the response to an error of this kind.
func (k Kind) HTTPStatus() int { return httpStatuses[k] }
