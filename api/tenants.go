package api

import (
	"cmp"
	"net/http"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) listTenants(c *requestContext) error {
	has := c.query.Get("has")
	if has != "" && has != "dead_letters" {
		return apperr.InvalidField("has", "must be dead_letters")
	}
	filter := webhook.TenantFilter{NameContains: c.query.Get("q"), HasDeadLetters: has != ""}
	return c.respondOK(newListResponse(a.Service.ListTenants(c.ctx, c.principal, filter, c.query.paging)))
}

func (a *api) getTenant(c *requestContext) error {
	return c.respondOK(a.Service.GetTenant(c.ctx, c.principal, c.tenant))
}

func (a *api) putTenant(c *requestContext) error {
	body, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	settings, err := webhook.ParseTenantSettings(body, c.tenant)
	if err != nil {
		return err
	}
	tenant, isCreated, err := a.Service.PutTenant(c.ctx, c.principal, c.tenant, settings)
	return c.respondJSON(httprequest.SelectUpsertStatus(isCreated), tenant, err)
}

func (a *api) deleteTenant(c *requestContext) error {
	return c.respondEmpty(http.StatusNoContent, a.Service.DeleteTenant(c.ctx, c.principal, c.tenant))
}

func (a *api) getStats(c *requestContext) error {
	resolution := cmp.Or(webhook.Resolution(c.query.Get("resolution")), webhook.ByMinute)
	buckets, err := a.Service.GetStats(c.ctx, c.principal, c.tenant, c.query.Get("subscription_id"), resolution)
	return c.respondOK(struct {
		Resolution webhook.Resolution `json:"resolution"`
		Items      []webhook.Bucket   `json:"items"`
	}{resolution, buckets}, err)
}
