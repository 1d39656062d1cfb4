package api

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

// query holds a request's query parameters. An empty parameter is treated as absent.
// A parameter has the same type on every route, so non-string parameters are parsed here.
type query struct {
	url.Values
	paging       webhook.Paging
	since, until time.Time
	wait         time.Duration
}

// parse rejects unknown and repeated parameters, so that a mistyped filter does not return an unfiltered list.
func (q *query) parse(raw string, known []string) (err error) {
	if raw == "" {
		return nil
	}
	if q.Values, err = httprequest.ParseQuery(raw, known); err != nil {
		return err
	}
	q.paging.Cursor = cmp.Or(q.Get("cursor"), q.Get("after"))
	return cmp.Or(q.parseLimit(), q.parseTime("since", &q.since), q.parseTime("until", &q.until), q.parseWait())
}

func (q *query) parseLimit() (err error) {
	if text := q.Get("limit"); text != "" {
		// Reject 0 here, because the service would treat it as the default limit.
		if q.paging.Limit, err = strconv.Atoi(text); err != nil || q.paging.Limit == 0 {
			return service.ErrPageSize
		}
	}
	return nil
}

func (q *query) parseTime(name string, target *time.Time) error {
	return httprequest.ParseTimeParameter(q.Values, name, target)
}

func (q *query) parseWait() (err error) {
	if text := q.Get("wait"); text != "" {
		if q.wait, err = webhook.ParseDuration(text); err != nil {
			return apperr.InvalidField("wait", "must be %s", strictjson.DurationFormatHint)
		}
	}
	return nil
}
