package api

import (
	"net/http"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) listInvalidMessages(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListInvalidMessages(c.ctx, c.principal, c.query.paging)))
}

func (a *api) getInvalidMessage(c *requestContext) error {
	message, err := a.Service.GetInvalidMessage(c.ctx, c.principal, c.getPathValue("id"))
	response := struct {
		webhook.InvalidMessage
		Text   *string `json:"body,omitzero"`
		Binary []byte  `json:"body_base64,omitzero"`
	}{InvalidMessage: message}
	if utf8.Valid(message.Body) {
		response.Text = new(string(message.Body))
	} else {
		response.Binary = message.Body
	}
	return c.respondOK(response, err)
}

func (a *api) retryInvalidMessage(c *requestContext) error {
	return c.respondOK(a.Service.RetryInvalidMessage(c.ctx, c.principal, c.getPathValue("id")))
}

func (a *api) discardInvalidMessage(c *requestContext) error {
	return c.respondEmpty(http.StatusNoContent, a.Service.DiscardInvalidMessage(c.ctx, c.principal, c.getPathValue("id")))
}
