package console

import (
	"net/url"

	"github.com/recapito/recapito/internal/webhook"
)

const broadcastsPath = consoleArea + "/broadcasts"

func listBroadcasts(c *requestContext) error {
	broadcasts, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[webhook.Broadcast], error) {
		return c.Service.ListBroadcasts(c.ctx, c.Principal, paging)
	})
	if err != nil {
		return err
	}

	c.Form.prefill(url.Values{"id": {webhook.NewID()}, "data": {"{}"}})
	return c.writePage("broadcasts", broadcasts)
}

func createBroadcast(c *requestContext) error {
	event := webhook.PublishRequest{Type: c.Form.getText("type"), Data: c.Form.parseEventData(), ID: c.Form.getText("id"), Tags: c.Form.getList("tags")}
	if c.Form.parseErr != nil {
		return c.redisplayForm(c.Form.parseErr, listBroadcasts)
	}
	broadcast, err := c.Service.CreateBroadcast(c.ctx, c.Principal, event)
	switch {
	case err != nil:
		return c.redisplayForm(err, listBroadcasts)
	case broadcast.Duplicate:
		return c.redirect(broadcastsPath, "duplicate")
	default:
		return c.redirect(broadcastsPath, "broadcast-started")
	}
}

func cancelBroadcast(c *requestContext) error {
	_, err := c.Service.CancelBroadcast(c.ctx, c.Principal, c.id)
	return c.redirectOnSuccess(err, broadcastsPath, "broadcast-stopped")
}

func getBroadcastBadge(broadcast webhook.Broadcast) badge {
	switch {
	case broadcast.Status == webhook.BroadcastCompleted:
		return badge{"Completed", "success"}
	case broadcast.Status == webhook.BroadcastCancelled:
		return badge{"Cancelled", "neutral"}
	case len(broadcast.RetryingTenants) > 0:
		return badge{"Retrying", "warning"}
	default:
		return badge{"Running", "neutral"}
	}
}
