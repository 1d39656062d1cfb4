package console

import (
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

type signingPage struct {
	endpointPage
	Secret   service.Secret
	Revealed bool
	Guides   []verificationGuide
}

func showSigning(c *requestContext) error {
	page, err := c.loadEndpoint("signing", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	getSecret := c.Service.GetSigningState
	if c.Form.isSet("reveal") {
		getSecret = c.Service.GetSecret
	}
	secret, err := getSecret(c.ctx, c.Principal, c.Tenant, c.id)
	if err != nil {
		return err
	}
	guides, err := buildVerificationGuides(page.Endpoint.Settings)
	if err != nil {
		return err
	}
	return c.writePage("endpoint-signing", signingPage{page, secret, c.Form.isSet("reveal"), guides})
}

func rotateSecret(c *requestContext) error {
	overlap := webhook.DefaultOverlap
	if c.Form.isSet("overlap") {
		overlap = c.Form.parseDuration("overlap")
	}
	err := c.Form.parseErr
	if err == nil {
		_, err = c.Service.RotateSecret(c.ctx, c.Principal, c.Tenant, c.id, c.Form.getText("secret"), overlap)
	}
	if err != nil {
		return c.redisplayForm(err, showSigning)
	}
	return c.redirect(c.endpointPath()+"/signing", "rotated")
}

func endOverlap(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.EndOverlap(c.ctx, c.Principal, c.Tenant, c.id), c.endpointPath()+"/signing", "overlap-ended")
}
