package svix

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

const maxPageSize = 250

var booleans = []string{"true", "false", "True", "False"} // C# capitalizes them

// parameterChoices holds the values of each enumerated parameter.
var parameterChoices = map[string][]string{
	"order":             {"ascending", "descending"},
	"archive_status":    {"active", "archived", "all"},
	"status":            {"0", "1", "2", "3", "4"},
	"status_code_class": {"0", "100", "200", "300", "400", "500"},

	"exclude_apps_with_no_endpoints": booleans, "expanded_statuses": booleans, "expunge": booleans, "get_if_exists": booleans,
	"include_archived": booleans, "with_content": booleans, "with_msg": booleans,
}

// query holds a request's query parameters. An empty parameter is treated as absent.
type query struct {
	url.Values
	paging       webhook.Paging
	since, until time.Time // also from after and before
	eventTypes   []string
}

func (q *query) parse(raw string, known []string) (err error) {
	q.paging.Limit = service.DefaultPageSize
	if q.Values, err = httprequest.ParseQuery(raw, known, "event_types"); err != nil {
		return err
	}
	for _, name := range known {
		if choices, value := parameterChoices[name], q.Get(name); choices != nil && value != "" && !slices.Contains(choices, value) {
			return apperr.InvalidField(name, "is %.40q; expected %s", value, auth.FormatChoices(choices))
		}
	}
	if text := q.Get("limit"); text != "" {
		if q.paging.Limit, err = strconv.Atoi(text); err != nil || q.paging.Limit < 1 || q.paging.Limit > maxPageSize {
			return apperr.InvalidField("limit", "is %.40q; expected a whole number from 1 to %d", text, maxPageSize)
		}
	}
	q.paging.Cursor = q.Get("iterator")
	q.eventTypes = strings.FieldsFunc(strings.Join(q.Values["event_types"], ","), func(r rune) bool { return r == ',' })
	return cmp.Or(
		httprequest.ParseTimeParameter(q.Values, "since", &q.since), httprequest.ParseTimeParameter(q.Values, "after", &q.since),
		httprequest.ParseTimeParameter(q.Values, "until", &q.until), httprequest.ParseTimeParameter(q.Values, "before", &q.until),
	)
}

func (q *query) isTrue(name string) bool { return strings.EqualFold(q.Get(name), "true") }

// includesContent reports whether a response has payloads or response bodies, which is the default.
func (q *query) includesContent() bool { return !strings.EqualFold(q.Get("with_content"), "false") }

// matchesNumber reports whether the parameter is absent or equals value.
func (q *query) matchesNumber(name string, value int) bool {
	return q.Get(name) == "" || q.Get(name) == strconv.Itoa(value)
}
