package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// The kinds of [*Error], for [errors.Is].
var (
	ErrInvalid      = errors.New("the request is invalid")                 // 400, 413, 422
	ErrUnauthorized = errors.New("the key is missing or unknown")          // 401
	ErrForbidden    = errors.New("the key lacks permission")               // 403
	ErrNotFound     = errors.New("not found")                              // 404
	ErrConflict     = errors.New("the request conflicts with stored data") // 409, 412
	ErrGone         = errors.New("the events are no longer retained")      // 410
	ErrThrottled    = errors.New("the tenant is throttled")                // 429
	ErrUnavailable  = errors.New("the service is unavailable")             // 502, 503, 504
)

var errorsByStatus = map[int]error{
	http.StatusBadRequest:            ErrInvalid,
	http.StatusRequestEntityTooLarge: ErrInvalid,
	http.StatusUnprocessableEntity:   ErrInvalid,
	http.StatusUnauthorized:          ErrUnauthorized,
	http.StatusForbidden:             ErrForbidden,
	http.StatusNotFound:              ErrNotFound,
	http.StatusConflict:              ErrConflict,
	http.StatusPreconditionFailed:    ErrConflict,
	http.StatusGone:                  ErrGone,
	http.StatusTooManyRequests:       ErrThrottled,
	http.StatusBadGateway:            ErrUnavailable,
	http.StatusServiceUnavailable:    ErrUnavailable,
	http.StatusGatewayTimeout:        ErrUnavailable,
}

// Error is a response with a status of 300 or above.
type Error struct {
	Status    int    `json:"-"`
	Code      string `json:"code"`   // stable and machine-readable; empty if the response is not from Recapito
	Detail    string `json:"detail"` // a human-readable cause and fix
	Field     string `json:"field"`  // the invalid input, such as "retry.base" or "events[3].type"
	Stored    int    `json:"stored"` // the number of a batch's leading events that are known to be stored
	RequestID string `json:"request_id"`

	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Detail }

// Is reports whether the error is of a kind such as [ErrNotFound].
func (e *Error) Is(kind error) bool { return errorsByStatus[e.Status] == kind }

// ConnectionError means that no complete response was received. The server may have processed the request.
type ConnectionError struct{ Err error }

func (e *ConnectionError) Error() string { return "no response from the server: " + e.Err.Error() }
func (e *ConnectionError) Unwrap() error { return e.Err }

// Temporary reports whether the same request may succeed later.
func Temporary(err error) bool {
	_, isConnectionErr := errors.AsType[*ConnectionError](err)
	return isConnectionErr || errors.Is(err, ErrThrottled) || errors.Is(err, ErrUnavailable)
}

func newError(response *http.Response, body []byte) *Error {
	var apiErr Error
	if json.Unmarshal(body, &apiErr) != nil || apiErr.Code == "" || apiErr.Detail == "" {
		apiErr = Error{Detail: fmt.Sprintf("the response %s is not from Recapito's API", response.Status)}
		if location := response.Header.Get("Location"); location != "" {
			apiErr.Detail += "; it redirects to " + location
		}
	}
	apiErr.Status = response.StatusCode
	retryAfter := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		apiErr.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		apiErr.RetryAfter = time.Until(date)
	}
	return &apiErr
}
