package console

import (
	"github.com/recapito/recapito/signer"
)

func showSubscriptionDefaults(c *requestContext) error {
	settings, err := c.Service.GetInitialSettings(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	c.Form.prefillForEdit(encodeSettings(settings, nil))
	return c.writePage("subscription-defaults", endpointForm{Schemes: signer.Schemes()})
}

func saveSubscriptionDefaults(c *requestContext) error {
	settings, err := c.Service.GetInitialSettings(c.ctx, c.Principal)
	if err != nil {
		return err
	}
	c.Form.recordError(c.Form.mergeConcurrentEdits(encodeSettings(settings, nil)))
	c.Form.decodeFormat(&settings)
	c.Form.decodeSignaturesAndRetries(&settings)
	if err = c.Form.parseErr; err == nil {
		_, err = c.Service.PutSubscriptionDefaults(c.ctx, c.Principal, settings)
	}
	if err != nil {
		return c.redisplayForm(err, showSubscriptionDefaults)
	}
	return c.redirect(c.Path(), "saved")
}
