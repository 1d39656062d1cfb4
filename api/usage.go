package api

import (
	"net/http"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/safecsv"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// maxUsageCSVPages bounds a CSV response, which is buffered so that an error cannot leave a partial file.
const maxUsageCSVPages = 400

var csvType = []string{"text/csv; charset=utf-8"}

func (a *api) listUsage(c *requestContext) error {
	filter, err := service.ParseUsageFilter(c.tenant, c.query.Get)
	if err != nil {
		return err
	}
	switch format := c.query.Get("format"); {
	case format == "" || format == "json":
		return c.respondOK(newListResponse(a.Service.ListUsage(c.ctx, c.principal, filter, c.query.paging)))
	case format != "csv":
		return apperr.InvalidField("format", "must be json or csv; got %.40q", format)
	case c.query.paging != webhook.Paging{}:
		return apperr.InvalidField("format", "must be json with limit or cursor, because a CSV response has all rows")
	}
	return a.writeUsageCSV(c, filter)
}

func (a *api) writeUsageCSV(c *requestContext, filter webhook.UsageFilter) error {
	file, paging := safecsv.FormatRecord(strings.Fields(webhook.UsageColumns)), webhook.Paging{Limit: service.MaxPageSize}
	for range maxUsageCSVPages {
		page, err := a.Service.ListUsage(c.ctx, c.principal, filter, paging)
		if err != nil {
			return err
		}
		for _, usage := range page.Items {
			file = append(file, safecsv.FormatRecord(usage.ListCells())...)
		}
		if paging.Cursor = page.Next; page.Next == "" {
			c.setNoStoreHeaders()
			c.write(http.StatusOK, csvType, file)
			return nil
		}
	}
	return apperr.New(apperr.TooLarge, "export_too_large",
		"the usage has over %d rows; narrow from and to, use interval=month, or page through it as JSON", maxUsageCSVPages*service.MaxPageSize)
}
