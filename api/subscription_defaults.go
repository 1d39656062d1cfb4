package api

import "github.com/recapito/recapito/internal/webhook"

func (a *api) getSubscriptionDefaults(c *requestContext) error {
	return c.respondOK(a.Service.GetSubscriptionDefaults(c.ctx, c.principal))
}

func (a *api) putSubscriptionDefaults(c *requestContext) error {
	body, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	settings, err := webhook.ParseSubscriptionDefaults(body)
	if err != nil {
		return err
	}
	return c.respondOK(a.Service.PutSubscriptionDefaults(c.ctx, c.principal, settings))
}
