package console

import (
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

func listTenants(c *requestContext) error {
	filter := webhook.TenantFilter{NameContains: c.Form.getText("tenant"), HasDeadLetters: c.Form.isSet("has")}
	fetch := func(paging webhook.Paging) (webhook.Page[webhook.Tenant], error) {
		return c.Service.ListTenants(c.ctx, c.Principal, filter, paging)
	}
	if isServed, err := tenantCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	tenants, err := loadListPage(c, fetch, "tenant", "has")
	if err != nil {
		return err
	}
	return c.writePage("tenants", tenants)
}

// openTenant redirects to the named tenant. The tenant need not exist, since tenants are created on first use.
func openTenant(c *requestContext) error {
	name := c.Form.getText("tenant")
	if err := c.Principal.Authorize(auth.ViewTenant, name); err != nil {
		c.pagePath = consoleArea + "/tenants"
		return c.redisplayForm(err, listTenants)
	}
	if c.Form.isSet("add") {
		return c.redirect(c.TenantPath(name)+"/new-endpoint", "")
	}
	return c.redirect(c.TenantPath(name)+"/endpoints", "")
}
