package console

import (
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

const (
	invalidMessagesPath = consoleArea + "/invalid-messages"
	maxShownBodyBytes   = 64 << 10
)

type invalidMessagePage struct {
	webhook.InvalidMessage
	BodyText    string
	IsTruncated bool
}

func listInvalidMessages(c *requestContext) error {
	messages, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[webhook.InvalidMessage], error) {
		return c.Service.ListInvalidMessages(c.ctx, c.Principal, paging)
	})
	if err != nil {
		return err
	}
	return c.writePage("invalid-messages", messages)
}

func showInvalidMessage(c *requestContext) error {
	message, err := c.Service.GetInvalidMessage(c.ctx, c.Principal, c.id)
	if err != nil {
		return err
	}
	shown := message.Body[:min(len(message.Body), maxShownBodyBytes)]
	return c.writePage("invalid-message", invalidMessagePage{
		InvalidMessage: message, BodyText: strings.ToValidUTF8(string(shown), "\uFFFD"), IsTruncated: len(shown) < len(message.Body),
	})
}

func retryInvalidMessage(c *requestContext) error {
	if _, err := c.Service.RetryInvalidMessage(c.ctx, c.Principal, c.id); err != nil {
		return c.redisplayForm(err, showInvalidMessage)
	}
	return c.redirect(invalidMessagesPath, "published")
}

func discardInvalidMessage(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.DiscardInvalidMessage(c.ctx, c.Principal, c.id), invalidMessagesPath, "message-discarded")
}
