// Package apperr defines the error type for failures that are reported to the caller.
package apperr

import (
	"errors"
	"fmt"
	"time"
)

// Kind is the class of an Error. Each kind has an HTTP status code.
type Kind int

// The kinds of error.
const (
	Malformed Kind = iota + 1
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	Gone
	TooLarge
	Invalid
	Throttled
	Unavailable
	PreconditionFailed
)

// Error is safe to show to the caller. Detail names the cause and, if there is one, the remedy.
type Error struct {
	Kind   Kind
	Code   string // stable, machine-readable
	Field  string // the invalid input, if any
	Detail string
	// RetryAfter is the time until a retry can succeed, or zero if that is unknown.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Detail }

// New returns an Error that has no Field.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// InvalidField rejects the value of one field. Detail is the field's name followed by the formatted message.
func InvalidField(field, format string, args ...any) *Error {
	return &Error{Kind: Invalid, Code: "invalid_field", Field: field, Detail: field + " " + fmt.Sprintf(format, args...)}
}

// IsRejection reports whether err is a definite rejection, as opposed to a failure whose effect is unknown.
func IsRejection(err error) bool {
	appErr, ok := errors.AsType[*Error](err)
	return ok && appErr.Kind != Unavailable
}
