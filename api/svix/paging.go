package svix

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// maxListCalls bounds the work for one page whose filter rejects most items.
const maxListCalls = 10

var (
	errInvalidIterator = apperr.InvalidField("iterator", "is invalid; expected the iterator of the previous page")
	errFilteredOut     = apperr.New(apperr.NotFound, "not_found", "the item does not match the filter")
)

// collectPage calls list, and keeps the items that convert accepts, until the page is full or the list ends.
// convert returns NotFound for an item that is filtered out, or was deleted after it was listed.
func collectPage[T, Out any](paging webhook.Paging, list func(webhook.Paging) (webhook.Page[T], error), convert func(T) (*Out, error)) (response, error) {
	var items []*Out
	for range maxListCalls {
		page, err := list(webhook.Paging{Limit: paging.Limit - len(items), Cursor: paging.Cursor})
		if err != nil {
			return response{}, err
		}
		for _, item := range page.Items {
			if converted, err := convert(item); err == nil {
				items = append(items, converted)
			} else if !apperr.HasKind(err, apperr.NotFound) {
				return response{}, err
			}
		}
		if paging.Cursor = page.Next; page.Next == "" || len(items) >= paging.Limit {
			break
		}
	}
	return newListResponse(items, paging.Cursor)
}

// paginateByKey returns one page of a complete list, in the order of its unique keys. The iterator is the last key.
func paginateByKey[T any](items []T, paging webhook.Paging, isDescending bool, getKey func(T) string) (page webhook.Page[T], err error) {
	lastKey, err := base64.RawURLEncoding.DecodeString(paging.Cursor)
	if err != nil {
		return page, errInvalidIterator
	}
	compare := strings.Compare
	if isDescending {
		compare = func(a, b string) int { return strings.Compare(b, a) }
	}
	page.Items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return len(lastKey) > 0 && compare(getKey(item), string(lastKey)) <= 0 })
	slices.SortFunc(page.Items, func(a, b T) int { return compare(getKey(a), getKey(b)) })
	if len(page.Items) > paging.Limit {
		page.Items = page.Items[:paging.Limit]
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(getKey(page.Items[paging.Limit-1])))
	}
	return page, nil
}
