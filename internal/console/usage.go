package console

import (
	"time"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

var usageCSV = csvLayout[webhook.Usage]{"usage.csv", webhook.UsageColumns, webhook.Usage.ListCells}

// listUsage starts with the current month: by day for one tenant, and as one row for each tenant otherwise.
func listUsage(c *requestContext) error {
	if !c.Form.isSet("interval") {
		today := time.Now().UTC()
		if !c.Form.Has("from") && !c.Form.Has("to") {
			c.Form.Set("from", today.AddDate(0, 0, 1-today.Day()).Format(time.DateOnly))
		}
		if c.Form.Set("interval", string(webhook.UsageByDay)); c.Tenant == "" {
			c.Form.Set("interval", string(webhook.UsageByMonth))
		}
	}
	filter, err := service.ParseUsageFilter(c.Tenant, c.Form.getText)
	c.Form.recordError(err)
	fetch := func(paging webhook.Paging) (webhook.Page[webhook.Usage], error) {
		return c.Service.ListUsage(c.ctx, c.Principal, filter, paging)
	}
	if isServed, err := usageCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	rows, err := loadListPage(c, fetch, "from", "to", "interval")
	if err != nil {
		return err
	}
	return c.writePage("usage", rows)
}
