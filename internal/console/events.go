package console

import (
	"mime"
	"net/url"
	"slices"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// eventDeliveryLimit limits the rows on an event's page; an event can have 10,000 deliveries.
const eventDeliveryLimit = 50

// listEvents lists the events of one tenant, or searches all tenants if the path has no tenant.
func listEvents(c *requestContext) error {
	if c.Tenant == "" {
		if err := c.Principal.Authorize(auth.ViewAllTenants, ""); err != nil {
			return err
		}
	}
	filter := c.parseEventFilter()
	fetch := func(paging webhook.Paging) (webhook.Page[webhook.Event], error) {
		if c.Tenant == "" {
			return c.searchAllTenants(filter, paging)
		}
		return c.Service.ListEvents(c.ctx, c.Principal, c.Tenant, filter, paging)
	}
	if isServed, err := eventCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	events, err := loadListPage(c, fetch, eventFilters...)
	if err != nil {
		return err
	}
	return c.writePage("events", events)
}

type eventPage struct {
	*webhook.Event
	Deliveries []webhook.Delivery
	Total      int
	Pending    bool
	Endpoints  endpointIndex
}

func showEvent(c *requestContext) error {
	event, deliveries, err := c.Service.GetEvent(c.ctx, c.Principal, c.Tenant, c.id)
	if err != nil {
		return err
	}
	page := eventPage{Event: event, Deliveries: deliveries[:min(len(deliveries), eventDeliveryLimit)], Total: len(deliveries)}
	page.Pending = slices.ContainsFunc(page.Deliveries, func(d webhook.Delivery) bool { return d.Status == webhook.Pending })
	if page.Endpoints, err = c.loadEndpointIndex(); err != nil {
		return err
	}
	return c.writePage("event", page)
}

func (c *requestContext) eventPath(id string) string {
	return c.BasePath() + "/events/" + url.PathEscape(id)
}

// downloadEventData serves the event's data byte for byte as published.
func downloadEventData(c *requestContext) error {
	event, _, err := c.Service.GetEvent(c.ctx, c.Principal, c.Tenant, c.id)
	if err != nil {
		return err
	}
	if event.Erased {
		return apperr.New(apperr.Gone, "erased", "this event's data was erased")
	}
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": event.ID + ".json"}))
	return c.writeResponse("application/json", event.Data)
}

func eraseEvent(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.EraseEvent(c.ctx, c.Principal, c.Tenant, c.id), c.eventPath(c.id), "erased")
}
