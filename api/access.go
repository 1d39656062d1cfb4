package api

import (
	"net/http"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) createKey(c *requestContext) error {
	var request struct {
		auth.NewKey
		Tenant strictjson.NotNull[strictjson.NonEmpty] `json:"tenant"` // if absent, the key is valid for all tenants
	}
	if err := c.decodeBody(&request); err != nil {
		return err
	}
	request.NewKey.Tenant = string(request.Tenant.Value)
	return c.respondCreated(a.Service.CreateKey(c.ctx, c.principal, request.NewKey))
}

func (a *api) listKeys(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListKeys(c.ctx, c.principal, c.query.paging)))
}

func (a *api) revokeKey(c *requestContext) error {
	return c.respondEmpty(http.StatusNoContent, a.Service.RevokeKey(c.ctx, c.principal, c.getPathValue("id")))
}

func (a *api) createPortalLink(c *requestContext) error {
	var request struct {
		ExpiresIn *webhook.Duration `json:"expires_in"`
		Actor     string            `json:"actor"`
	}
	if err := c.decodeOptionalBody(&request); err != nil {
		return err
	}
	lifetime := time.Duration(valueOr(request.ExpiresIn, webhook.Duration(service.DefaultLinkLifetime)))
	return c.respondCreated(a.Service.CreatePortalLink(c.ctx, c.principal, c.tenant, request.Actor, lifetime))
}

func (a *api) revokePortalLinks(c *requestContext) error {
	return c.respondEmpty(http.StatusNoContent, a.Service.RevokePortalLinks(c.ctx, c.principal, c.tenant))
}

func (a *api) getPortalSettings(c *requestContext) error {
	return c.respondOK(a.Service.GetPortalSettings(c.ctx, c.principal))
}

func (a *api) putPortalSettings(c *requestContext) error {
	var settings service.PortalSettings
	if err := c.decodeBody(&settings); err != nil {
		return err
	}
	return c.respondOK(a.Service.PutPortalSettings(c.ctx, c.principal, settings))
}
