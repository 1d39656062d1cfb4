package console

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	rowsPerPage = 25

	// The store limits the scan for each page, so a filtered page may be short. loadListPage fetches
	// again until maxScans or maxScanDuration is reached, then links to the rest of the search.
	maxScans        = 8
	maxScanDuration = 30 * time.Millisecond
)

// listPage is one page of a table.
type listPage[T any] struct {
	Items []T
	// OlderURL is empty on the last page, and NewestURL on the first.
	OlderURL, NewestURL string
	Filtered, Failed    bool
	ExportURL           string

	// ContinueURL is set if the search stopped before it filled the page. Its response has the page's further rows.
	ContinueURL string
	// ScannedCount includes the requests that this one continues, and EarlierRowCount counts their rows.
	ScannedCount, EarlierRowCount int
}

// IsEmpty reports whether the whole collection is empty, as opposed to this page or this filter's result.
func (l listPage[T]) IsEmpty() bool {
	return len(l.Items) == 0 && l.OlderURL == "" && l.NewestURL == "" && !l.Filtered && !l.Failed
}

// loadListPage fetches up to rowsPerPage items. filters names the inputs that filter the list.
// An invalid filter becomes a form error, so that the user can correct it.
func loadListPage[T any](c *requestContext, fetch func(webhook.Paging) (webhook.Page[T], error), filters ...string) (listPage[T], error) {
	rows := listPage[T]{Filtered: slices.ContainsFunc(filters, c.Form.isSet)}
	query := selectValues(c.Form.Values, filters...)
	rows.ExportURL = buildURL(c.Path(), withValues(query, url.Values{"export": {"csv"}}))
	rows.ScannedCount, rows.EarlierRowCount = max(c.Form.parseInt("scanned"), 0), min(max(c.Form.parseInt("rows"), 0), rowsPerPage-1)
	cursor := c.Form.Get("cursor")
	if cursor != "" && !c.Form.isSet("first_page") {
		rows.NewestURL = buildURL(c.Path(), query)
	}
	if c.Form.parseErr != nil && rows.Filtered {
		rows.Failed = true
		return rows, c.setFormError(c.Form.parseErr)
	}
	for scans, start := 1, time.Now(); ; scans++ {
		page, err := fetch(webhook.Paging{Limit: rowsPerPage - rows.countRows(), Cursor: cursor})
		if err != nil {
			rows.Items, rows.Failed = nil, true
			return rows, c.setFormError(err)
		}
		rows.Items, cursor = append(rows.Items, page.Items...), page.Next
		if rows.ScannedCount += page.ScannedCount; cursor == "" {
			return rows, nil
		}
		if rows.countRows() >= rowsPerPage || scans == maxScans || time.Since(start) > maxScanDuration {
			query.Set("cursor", cursor)
			rows.OlderURL = buildURL(c.Path(), query)
			rows.ContinueURL = rows.buildContinueURL(c.Path(), query)
			return rows, nil
		}
	}
}

func (l listPage[T]) countRows() int { return l.EarlierRowCount + len(l.Items) }

// buildContinueURL returns "" if the page is full.
func (l listPage[T]) buildContinueURL(path string, query url.Values) string {
	if l.countRows() >= rowsPerPage {
		return ""
	}
	progress := url.Values{"rows": {strconv.Itoa(l.countRows())}, "scanned": {strconv.Itoa(l.ScannedCount)}}
	if l.NewestURL == "" {
		progress.Set("first_page", "yes")
	}
	return buildURL(path, withValues(query, progress))
}

// withValues returns a copy of values with additions.
func withValues(values, additions url.Values) url.Values {
	merged := maps.Clone(values)
	maps.Copy(merged, additions)
	return merged
}

// selectValues returns a copy of values with only the named, non-empty entries.
func selectValues(values url.Values, names ...string) url.Values {
	selected := url.Values{}
	maps.Copy(selected, values)
	maps.DeleteFunc(selected, func(name string, _ []string) bool { return !slices.Contains(names, name) || values.Get(name) == "" })
	return selected
}

func buildURL(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
