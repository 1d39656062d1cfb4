package api

import "github.com/recapito/recapito/internal/webhook"

func (a *api) previewRequest(c *requestContext) error {
	body, err := a.readEventBody(c)
	if err != nil {
		return err
	}
	var request webhook.PreviewRequest
	if !isBlank(body) {
		if request, err = webhook.ParsePreviewRequest(body); err != nil {
			return err
		}
	}
	return c.respondOK(a.Service.PreviewRequest(c.ctx, c.principal, c.tenant, c.getPathValue("id"), request))
}
