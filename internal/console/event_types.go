package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// An event type name can contain slashes and dots, so these pages take it as a query parameter, not in the path.

func listEventTypes(c *requestContext) error {
	types, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[service.EventType], error) {
		return c.Service.ListEventTypes(c.ctx, c.Principal, paging)
	})
	if err != nil {
		return err
	}
	return c.writePage("event-types", types)
}

func showEventType(c *requestContext) error {
	if name := c.Form.getText("type"); name != "" && c.Form.Error == nil {
		entry, err := c.Service.GetEventType(c.ctx, c.Principal, name)
		if err != nil {
			return err
		}
		c.Form.prefill(url.Values{
			"type": {name}, "known": {"yes"},
			"description": {entry.Description}, "schema": {indentJSON(entry.Schema)}, "example": {indentJSON(entry.Example)},
		})
	}
	return c.writePage("event-type", nil)
}

func saveEventType(c *requestContext) error {
	name := c.Form.getText("type")
	// PutEventType overwrites, so reject an existing name unless the form edits that type ("known" is set).
	_, err := c.Service.GetEventType(c.ctx, c.Principal, name)
	if exists, err := checkFound(err); err != nil {
		return c.redisplayForm(err, showEventType)
	} else if exists && !c.Form.isSet("known") {
		return c.redisplayForm(apperr.InvalidField("type", "already exists in the catalog; open it from the list to edit it"), showEventType)
	}
	_, err = c.Service.PutEventType(c.ctx, c.Principal, name, service.Definition{
		Description: c.Form.getText("description"),
		Schema:      jsontext.Value(c.Form.getText("schema")),
		Example:     jsontext.Value(c.Form.getText("example")),
	})
	if err != nil {
		return c.redisplayForm(err, showEventType)
	}
	return c.redirect(consoleArea+"/event-types", "saved")
}

func deleteEventType(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.DeleteEventType(c.ctx, c.Principal, c.Form.getText("type")), consoleArea+"/event-types", "type-removed")
}

// loadCatalog returns up to one page of event types, sorted by name. Forms accept other types as free text.
func (c *requestContext) loadCatalog() ([]service.EventType, error) {
	page, err := c.Service.ListEventTypes(c.ctx, c.Principal, webhook.Paging{Limit: service.MaxPageSize})
	slices.SortFunc(page.Items, func(a, b service.EventType) int { return cmp.Compare(a.Type, b.Type) })
	return page.Items, err
}

// loadTypeOptions returns the catalog as datalist options.
func (c *requestContext) loadTypeOptions() ([]option, error) {
	types, err := c.loadCatalog()
	options := make([]option, len(types))
	for i, entry := range types {
		options[i].Value = entry.Type
	}
	return options, err
}
