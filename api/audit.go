package api

import "github.com/recapito/recapito/internal/audit"

func (a *api) listAuditEntries(c *requestContext) error {
	q := &c.query
	filter := audit.Filter{Tenant: q.Get("tenant"), Actor: q.Get("actor"), Action: q.Get("action"), Since: q.since, Until: q.until}
	return c.respondOK(newListResponse(a.Service.ListAuditEntries(c.ctx, c.principal, filter, q.paging)))
}

func (a *api) listSubscriptionHistory(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListSubscriptionHistory(c.ctx, c.principal, c.tenant, c.getPathValue("id"), c.query.paging)))
}
