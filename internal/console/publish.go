package console

import (
	"net/url"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

func showPublish(c *requestContext) error {
	if err := c.Principal.Authorize(auth.PublishEvents, c.Tenant); err != nil {
		return err
	}
	types, err := c.loadTypeOptions()
	if err != nil {
		return err
	}
	c.Form.prefill(url.Values{"data": {"{\n  \"message\": \"Hello\"\n}"}})
	return c.writePage("publish", types)
}

func publishEvent(c *requestContext) error {
	f := &c.Form
	event := webhook.PublishRequest{
		Type: f.getText("type"), Data: f.parseEventData(), ID: f.getText("id"),
		Tags: f.getCommaList("tags"), OrderingKey: f.getText("ordering_key"), DeliverAt: f.parseTime("deliver_at"),
	}
	if f.parseErr != nil {
		return c.redisplayForm(f.parseErr, showPublish)
	}
	if event.ID == "" {
		event.IdempotencyKey = c.submissionID // a publish that timed out may have succeeded
	}
	receipt, err := c.Service.Publish(c.ctx, c.Principal, c.Tenant, event)
	switch {
	case err != nil:
		return c.redisplayForm(err, showPublish)
	case receipt.Duplicate:
		return c.redirect(c.eventPath(receipt.ID), "duplicate")
	default:
		return c.redirect(c.eventPath(receipt.ID), "published")
	}
}
