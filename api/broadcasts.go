package api

import "net/http"

func (a *api) createBroadcast(c *requestContext) error {
	event, err := a.readPublishRequest(c)
	if err != nil {
		return err
	}
	broadcast, err := a.Service.CreateBroadcast(c.ctx, c.principal, event)
	if broadcast.Duplicate {
		return c.respondOK(broadcast, err)
	}
	return c.respondJSON(http.StatusAccepted, broadcast, err)
}

func (a *api) listBroadcasts(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListBroadcasts(c.ctx, c.principal, c.query.paging)))
}

func (a *api) getBroadcast(c *requestContext) error {
	return c.respondOK(a.Service.GetBroadcast(c.ctx, c.principal, c.getPathValue("id")))
}

func (a *api) cancelBroadcast(c *requestContext) error {
	return c.respondOK(a.Service.CancelBroadcast(c.ctx, c.principal, c.getPathValue("id")))
}
