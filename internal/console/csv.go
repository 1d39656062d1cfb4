package console

import (
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/safecsv"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// An export is complete or fails, so it is buffered, and these bound it.
const (
	maxCSVRows     = 50_000
	maxCSVDuration = 20 * time.Second
)

var errExportTooLarge = apperr.New(apperr.TooLarge, "export_too_large",
	"the list has over %s rows or takes over %v to search; narrow the time range, or export it with the command line's --csv",
	formatNumber(maxCSVRows), maxCSVDuration)

// csvLayout defines the file that a list exports to.
type csvLayout[T any] struct {
	filename, header string
	getCells         func(T) []any
}

var (
	eventCSV = csvLayout[webhook.Event]{"events.csv", "tenant id type accepted_at tags delivery_count erased", func(e webhook.Event) []any {
		return []any{e.Tenant, e.ID, e.Type, e.AcceptedAt, e.Tags, *e.DeliveryCount, e.Erased}
	}}
	deliveryCSV = csvLayout[webhook.Delivery]{
		"deliveries.csv", "tenant id event_id event_type subscription_id status attempt_count created_at next_attempt_at dead_at dead_reason last_error",
		func(d webhook.Delivery) []any {
			return []any{
				d.Tenant, d.ID, d.EventID, d.EventType, d.SubscriptionID, d.Status, d.AttemptCount,
				d.CreatedAt, d.NextAttemptAt, d.DeadAt, d.DeadReason, d.LastError,
			}
		},
	}
	deadLetterCSV = csvLayout[webhook.Delivery]{"dead-letters.csv", deliveryCSV.header, deliveryCSV.getCells}
	tenantCSV     = csvLayout[webhook.Tenant]{"tenants.csv", "name created_at subscriptions pending dead bytes display_name", func(t webhook.Tenant) []any {
		return []any{t.Name, t.CreatedAt, t.Subscriptions, t.Pending, t.Dead, t.Bytes, t.DisplayName}
	}}
)

// serveIfRequested responds with the whole list if the URL asks for CSV. If that fails because of the filters,
// it records a form error and returns false, so that the caller shows the page.
func (l csvLayout[T]) serveIfRequested(c *requestContext, fetch func(webhook.Paging) (webhook.Page[T], error)) (isServed bool, err error) {
	if c.r.Method == http.MethodPost || c.Form.Get("export") != "csv" || c.Form.parseErr != nil {
		return false, nil
	}
	// The byte order mark makes Excel read UTF-8.
	file := append([]byte("\uFEFF"), safecsv.FormatRecord(strings.Fields(l.header))...)
	paging, rowCount, start := webhook.Paging{Limit: service.MaxPageSize}, 0, time.Now()
	for hasMore := true; hasMore; hasMore = paging.Cursor != "" {
		if rowCount >= maxCSVRows || time.Since(start) > maxCSVDuration {
			return false, c.setFormError(errExportTooLarge)
		}
		page, err := fetch(paging)
		if err != nil {
			return false, c.setFormError(err)
		}
		for _, item := range page.Items {
			file = append(file, safecsv.FormatRecord(l.getCells(item))...)
		}
		paging.Cursor, rowCount = page.Next, rowCount+len(page.Items)
	}
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": l.filename}))
	return true, c.writeResponse("text/csv; charset=utf-8", file)
}
