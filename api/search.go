package api

import (
	"cmp"
	"time"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

func (q *query) toEventFilter() webhook.EventFilter {
	return webhook.EventFilter{ID: q.Get("id"), Type: q.Get("type"), Tag: q.Get("tag"), Text: q.Get("q"), Since: q.since, Until: q.until}
}

func (q *query) toDeliveryFilter() (filter webhook.DeliveryFilter, err error) {
	filter = webhook.DeliveryFilter{
		SubscriptionID: q.Get("subscription_id"), EventID: q.Get("event_id"), Tag: q.Get("tag"), EventType: q.Get("event_type"),
		Text: q.Get("q"), Status: webhook.DeliveryStatus(q.Get("status")), Since: q.since, Until: q.until,
	}
	var flagErr error
	filter.HasFailedAttempts, flagErr = service.ParseHasFailedAttempts(q.Get("has_failed_attempts"))
	filter.StatusCode, err = service.ParseStatusCode(q.Get("status_code"))
	return filter, cmp.Or(err, flagErr)
}

func (a *api) listEventsOfAllTenants(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListEventsOfAllTenants(c.ctx, c.principal, c.query.toEventFilter(), c.query.paging)))
}

// eventSelection is the body of a bulk erasure request.
type eventSelection struct {
	Tag    strictjson.NotNull[strictjson.NonEmpty] `json:"tag"`
	Text   strictjson.NotNull[strictjson.NonEmpty] `json:"q"`
	Type   strictjson.NotNull[strictjson.NonEmpty] `json:"type"`
	Since  strictjson.NotNull[time.Time]           `json:"since"`
	Until  strictjson.NotNull[time.Time]           `json:"until"`
	DryRun bool                                    `json:"dry_run"`
	Cursor string                                  `json:"cursor"`
}

func (a *api) eraseEvents(c *requestContext) error {
	var s eventSelection
	if err := c.decodeBody(&s); err != nil {
		return err
	}
	filter := webhook.EventFilter{Tag: string(s.Tag.Value), Text: string(s.Text.Value), Type: string(s.Type.Value), Since: s.Since.Value, Until: s.Until.Value}
	return c.respondOK(newBulkResponse(a.Service.EraseEvents(c.ctx, c.principal, c.tenant, filter, s.Cursor, s.DryRun)))
}
