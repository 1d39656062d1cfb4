package console

func resendDelivery(c *requestContext) error {
	return c.finishRequeue(c.Service.ResendDelivery(c.ctx, c.Principal, c.Tenant, c.id))
}

func sendDeliveryNow(c *requestContext) error {
	if err := c.Service.SendDeliveryNow(c.ctx, c.Principal, c.Tenant, c.id); err != nil {
		return c.redisplayForm(err, showDelivery)
	}
	return c.redirect(c.deliveryPath(), "due-now")
}

func redriveDelivery(c *requestContext) error {
	return c.finishRequeue(c.Service.RedriveDeadLetter(c.ctx, c.Principal, c.Tenant, c.id))
}

func (c *requestContext) finishRequeue(err error) error {
	if err != nil {
		return c.redisplayForm(err, showDelivery)
	}
	return c.redirect(c.deliveryPath(), "queued")
}

func discardDelivery(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.DiscardDeadLetter(c.ctx, c.Principal, c.Tenant, c.id), c.BasePath()+"/dead-letters", "discarded")
}
