package console

import (
	"maps"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

type tenantPage struct {
	webhook.Tenant
	Exists bool
	Link   *service.PortalLink
}

func showTenantSettings(c *requestContext) error {
	link, err := loadResult[service.PortalLink](c, c.Form.Get(resultParameter))
	if err != nil {
		return err
	}
	tenant, err := c.loadTenant()
	exists, err := checkFound(err)
	if err != nil {
		return err
	}
	// Another form of this page may be redisplayed with an error.
	values := encodeTenantSettings(tenant.TenantSettings)
	values.Set(originalInput, digestInputs(values).Encode())
	if c.Form.Error != nil {
		maps.Copy(values, c.Form.Values)
	}
	c.Form.Values = values
	return c.writePage("tenant-settings", tenantPage{tenant, exists, link})
}

func createPortalLink(c *requestContext) error {
	ctx, err := c.reserveToken()
	if err != nil {
		return err
	}
	link, err := c.Service.CreatePortalLink(ctx, c.Principal, c.Tenant, c.Form.getText("actor"), c.Form.parseDuration("expires_in"))
	if err != nil {
		return c.redisplayForm(err, showTenantSettings)
	}
	return c.redirectWithResult(c.BasePath()+"/settings", link)
}

func revokePortalLinks(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.RevokePortalLinks(c.ctx, c.Principal, c.Tenant), c.BasePath()+"/settings", "links-revoked")
}

func deleteTenant(c *requestContext) error {
	if err := c.Principal.Authorize(auth.DeleteTenants, c.Tenant); err != nil {
		return err
	}
	if c.Form.getText("confirmation") != c.Tenant {
		return c.redisplayForm(apperr.InvalidField("confirmation", "does not match, so nothing was deleted"), showTenantSettings)
	}
	return c.redirectOnSuccess(c.Service.DeleteTenant(c.ctx, c.Principal, c.Tenant), consoleArea+"/tenants", "tenant-deleted")
}
