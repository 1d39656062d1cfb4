package apperr

import "errors"

// HasKind reports whether err is, or wraps, an Error of the given kind.
func HasKind(err error, kind Kind) bool {
	appErr, ok := errors.AsType[*Error](err)
	return ok && appErr.Kind == kind
}
