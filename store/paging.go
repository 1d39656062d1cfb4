package store

import (
	"cmp"
	"encoding/base64"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

const defaultPageSize = 50

func pageSize(p webhook.Paging) int { return cmp.Or(p.Limit, defaultPageSize) }

// decodeUpperBound returns the bound at which a page starts in a sorted set that is read in reverse.
func decodeUpperBound(p webhook.Paging) (string, error) {
	if p.Cursor == "" {
		return "+", nil
	}
	position, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil || len(position) <= record.TimeSize {
		return "", errInvalidCursor
	}
	return "(" + string(position), nil
}

func encodeCursor[T ~string | ~[]byte](position T) string {
	return base64.RawURLEncoding.EncodeToString([]byte(position))
}

func decodeCursor(cursor string, size int) (record.Decoder, error) {
	position, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(position) != size {
		return "", errInvalidCursor
	}
	return record.Decoder(position), nil
}

// cutPage takes up to size+1 rows, each starting with its position, and returns a page and the next cursor.
func cutPage(rows redisconn.Reply, size int) (page redisconn.Reply, next string) {
	if len(rows) <= size {
		return rows, ""
	}
	return rows[:size], encodeCursor(rows.List(size - 1).Text(0))
}

// scanSteps holds the number of items that each step of a filtered page examines. A step blocks Redis for a few milliseconds.
var scanSteps = [...]int{100, 400, 500}

// collectPage calls step until the page is full, the list ends, or scanSteps is exhausted.
func collectPage[T any](paging webhook.Paging, step func(rest webhook.Paging, scanLimit int) (webhook.Page[T], error)) (page webhook.Page[T], err error) {
	rest := webhook.Paging{Limit: pageSize(paging), Cursor: paging.Cursor}
	for _, scanLimit := range scanSteps {
		part, err := step(rest, max(scanLimit, rest.Limit))
		if err != nil {
			return webhook.Page[T]{}, err
		}
		page.Items, page.Next = append(page.Items, part.Items...), part.Next
		page.UnmatchedEvents, page.ScannedCount = append(page.UnmatchedEvents, part.UnmatchedEvents...), page.ScannedCount+part.ScannedCount
		if rest = (webhook.Paging{Limit: rest.Limit - len(part.Items), Cursor: part.Next}); rest.Limit == 0 || rest.Cursor == "" {
			break
		}
	}
	return page, nil
}

// forEachItem visits all items of a paginated list.
func forEachItem[T any](list func(webhook.Paging) (webhook.Page[T], error), visit func(T) error) error {
	for paging := (webhook.Paging{Limit: 200}); ; {
		page, err := list(paging)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if err := visit(item); err != nil {
				return err
			}
		}
		if paging.Cursor = page.Next; page.Next == "" {
			return nil
		}
	}
}
