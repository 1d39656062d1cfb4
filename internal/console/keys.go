package console

import (
	"net/url"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

type keysPage struct {
	Keys    listPage[auth.Key]
	Created *auth.Key
}

func listKeys(c *requestContext) error {
	created, err := loadResult[auth.Key](c, c.Form.Get(resultParameter))
	if err != nil {
		return err
	}
	keys, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[auth.Key], error) {
		return c.Service.ListKeys(c.ctx, c.Principal, paging)
	})
	if err != nil {
		return err
	}
	c.Form.prefill(url.Values{"role": {string(auth.Publisher)}})
	return c.writePage("keys", keysPage{keys, created})
}

func createKey(c *requestContext) error {
	request := auth.NewKey{
		Name: c.Form.getText("name"), Role: auth.Role(c.Form.getText("role")), Tenant: c.Form.getText("tenant"), ExpiresAt: c.Form.parseTime("expires_at"),
	}
	if c.Form.parseErr != nil {
		return c.redisplayForm(c.Form.parseErr, listKeys)
	}
	ctx, err := c.reserveToken()
	if err != nil {
		return err
	}
	key, err := c.Service.CreateKey(ctx, c.Principal, request)
	if err != nil {
		return c.redisplayForm(err, listKeys)
	}
	return c.redirectWithResult(c.Path(), key)
}

func revokeKey(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.RevokeKey(c.ctx, c.Principal, c.id), consoleArea+"/keys", "key-revoked")
}
