package api

import (
	"time"

	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) listDeliveries(c *requestContext) error {
	filter, err := c.query.toDeliveryFilter()
	if err != nil {
		return err
	}
	return c.respondOK(newListResponse(a.Service.ListDeliveries(c.ctx, c.principal, c.tenant, filter, c.query.paging)))
}

// newDeliveryHandler is like newResourceHandler, but includes the delivery's event with its raw data.
func newDeliveryHandler(method resourceFunc[*webhook.Delivery]) func(*requestContext) error {
	return func(c *requestContext) error {
		delivery, err := method(c.ctx, c.principal, c.tenant, c.getPathValue("id"))
		if err != nil {
			return err
		}
		event, err := encodeEvent(delivery.Event)
		if err != nil {
			return err
		}
		if delivery.Attempts == nil {
			delivery.Attempts = []webhook.Attempt{} // encodes as []; nil would be omitted
		}
		return c.respondRawJSON(encodeWithRawField(delivery, "event", event))
	}
}

func (a *api) listDeadLetters(c *requestContext) error {
	filter := webhook.DeadLetterFilter{
		Tenant: c.tenant, SubscriptionID: c.query.Get("subscription_id"), EventType: c.query.Get("event_type"),
		Reason: webhook.DeadReason(c.query.Get("dead_reason")), Since: c.query.since, Until: c.query.until,
	}
	return c.respondOK(newListResponse(a.Service.ListDeadLetters(c.ctx, c.principal, filter, c.query.paging)))
}

// deadLetterSelection is the body of a bulk redrive or purge request.
type deadLetterSelection struct {
	IDs            strictjson.NotNull[[]string]            `json:"ids"`
	SubscriptionID strictjson.NotNull[strictjson.NonEmpty] `json:"subscription_id"`
	EventType      strictjson.NotNull[strictjson.NonEmpty] `json:"event_type"`
	Reason         strictjson.NotNull[strictjson.NonEmpty] `json:"dead_reason"`
	Since          strictjson.NotNull[time.Time]           `json:"since"`
	Until          strictjson.NotNull[time.Time]           `json:"until"`
	DryRun         bool                                    `json:"dry_run"`
	Cursor         string                                  `json:"cursor"`
}

func (s *deadLetterSelection) toFilter(tenant string) webhook.DeadLetterFilter {
	return webhook.DeadLetterFilter{
		Tenant: tenant, IDs: s.IDs.Value, SubscriptionID: string(s.SubscriptionID.Value), EventType: string(s.EventType.Value),
		Reason: webhook.DeadReason(s.Reason.Value), Since: s.Since.Value, Until: s.Until.Value,
	}
}

func (a *api) redriveDeadLetters(c *requestContext) error {
	var selection deadLetterSelection
	if err := c.decodeOptionalBody(&selection); err != nil {
		return err
	}
	return c.respondOK(newBulkResponse(a.Service.RedriveDeadLetters(c.ctx, c.principal, selection.toFilter(c.tenant), selection.Cursor, selection.DryRun)))
}

// purgeDeadLetters requires a body, so that an accidentally omitted filter does not discard every dead letter.
func (a *api) purgeDeadLetters(c *requestContext) error {
	var selection deadLetterSelection
	if err := c.decodeBody(&selection); err != nil {
		return err
	}
	return c.respondOK(newBulkResponse(a.Service.PurgeDeadLetters(c.ctx, c.principal, selection.toFilter(c.tenant), selection.Cursor, selection.DryRun)))
}

func newBulkResponse(progress webhook.Progress, err error) (any, error) {
	return struct {
		Count   int       `json:"count"`
		Skipped int       `json:"skipped"`
		Until   time.Time `json:"until,omitzero"`
		Next    *string   `json:"next_cursor"`
	}{progress.Count, progress.Skipped, progress.Until, toNullableCursor(progress.Next)}, err
}
