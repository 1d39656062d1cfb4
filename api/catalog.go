package api

import (
	"net/http"

	"github.com/recapito/recapito/internal/service"
)

func (a *api) listEventTypes(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListEventTypes(c.ctx, c.principal, c.query.paging)))
}

func (a *api) getEventType(c *requestContext) error {
	return c.respondOK(a.Service.GetEventType(c.ctx, c.principal, c.getPathValue("*")))
}

func (a *api) putEventType(c *requestContext) error {
	var definition service.Definition
	if err := c.decodeBody(&definition); err != nil {
		return err
	}
	return c.respondOK(a.Service.PutEventType(c.ctx, c.principal, c.getPathValue("*"), definition))
}

func (a *api) deleteEventType(c *requestContext) error {
	return c.respondEmpty(http.StatusNoContent, a.Service.DeleteEventType(c.ctx, c.principal, c.getPathValue("*")))
}
