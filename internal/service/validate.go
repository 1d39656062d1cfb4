package service

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// The default and the maximum of Paging.Limit.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// ErrPageSize is the error for an invalid page limit.
var ErrPageSize = apperr.InvalidField("limit", "must be a whole number from 1 to %d", MaxPageSize)

const maxLabelBytes = 256

func nowUTC() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func normalizePaging(paging webhook.Paging) (webhook.Paging, error) {
	if paging.Limit == 0 {
		paging.Limit = DefaultPageSize
	}
	if paging.Limit < 1 || paging.Limit > MaxPageSize {
		return paging, ErrPageSize
	}
	return paging, nil
}

// checkLabel validates a tag, an ordering or idempotency key, or a display name.
func checkLabel(field, label string) error {
	if label == "" || len(label) > maxLabelBytes || !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl) {
		return apperr.InvalidField(field, "must be 1 to %d bytes of text with no control characters", maxLabelBytes)
	}
	return nil
}

// checkIfSet calls check unless value is empty.
func checkIfSet(check func(field, value string) error, field, value string) error {
	if value == "" {
		return nil
	}
	return check(field, value)
}

// checkChoice rejects a non-empty value that is not in choices.
func checkChoice[T ~string](field string, value T, choices ...T) error {
	if value != "" && !slices.Contains(choices, value) {
		return apperr.InvalidField(field, "must be %s", auth.FormatChoices(choices))
	}
	return nil
}

func checkTimeRange(since, until time.Time) error {
	if !until.IsZero() && until.Before(since) {
		return apperr.InvalidField("until", "must not be before since")
	}
	return nil
}

// authorizeResource authorizes action on one resource of tenant. It returns NotFound for a malformed id.
func authorizeResource(principal auth.Principal, action auth.Action, tenant, resourceType, id string) error {
	if err := principal.Authorize(action, tenant); err != nil {
		return err
	}
	return checkID(resourceType, id)
}

func checkID(resourceType, id string) error {
	// A delivery id uses the character set of a name but can exceed its maximum length, so each half is checked separately.
	half := len(id) / 2
	if checkIfSet(webhook.CheckName, "id", id[:half]) != nil || webhook.CheckName("id", id[half:]) != nil {
		return newNotFoundError(resourceType, id)
	}
	return nil
}

func newNotFoundError(resourceType, id string) error {
	return apperr.New(apperr.NotFound, "not_found", "there is no %s %.200q", resourceType, id)
}

// renameNotFound replaces the store's generic NotFound error for a document with one that names resourceType.
func renameNotFound(err error, resourceType, id string) error {
	if apperr.HasKind(err, apperr.NotFound) {
		return newNotFoundError(resourceType, id)
	}
	return err
}
