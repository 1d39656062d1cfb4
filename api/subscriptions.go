package api

import (
	"strings"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) createSubscription(c *requestContext) error {
	body, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	return c.respondCreated(c.setETag(a.Service.CreateSubscriptionFromJSON(c.ctx, c.principal, c.tenant, body)))
}

func (a *api) getSubscription(c *requestContext) error {
	return c.respondOK(c.setETag(a.Service.GetSubscription(c.ctx, c.principal, c.tenant, c.getPathValue("id"))))
}

// setETag sets the ETag header if err is nil, and returns its arguments.
func (c *requestContext) setETag(subscription service.Subscription, err error) (service.Subscription, error) {
	if err == nil {
		c.writer.Header().Set("ETag", `"`+subscription.ETag+`"`)
	}
	return subscription, err
}

func (a *api) listSubscriptions(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListSubscriptions(c.ctx, c.principal, c.tenant, c.query.paging)))
}

func (a *api) putSubscription(c *requestContext) error {
	body, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	subscription, isCreated, err := a.Service.PutSubscription(c.ctx, c.principal, c.tenant, c.getPathValue("id"), c.getIfMatch(), body)
	subscription, err = c.setETag(subscription, err)
	return c.respondJSON(httprequest.SelectUpsertStatus(isCreated), subscription, err)
}

func (c *requestContext) getIfMatch() string {
	return strings.Join(c.request.Header.Values("If-Match"), ",")
}

func (a *api) patchSubscription(c *requestContext) error {
	patch, err := c.readDefaultBody()
	if err != nil {
		return err
	}
	return c.respondOK(c.setETag(a.Service.PatchSubscription(c.ctx, c.principal, c.tenant, c.getPathValue("id"), c.getIfMatch(), patch)))
}

func (a *api) rotateSecret(c *requestContext) error {
	var request struct {
		Secret  strictjson.NonEmpty `json:"secret"`
		Overlap *webhook.Duration   `json:"overlap"`
	}
	if err := c.decodeOptionalBody(&request); err != nil {
		return err
	}
	overlap := time.Duration(valueOr(request.Overlap, webhook.Duration(webhook.DefaultOverlap)))
	return c.respondOK(a.Service.RotateSecret(c.ctx, c.principal, c.tenant, c.getPathValue("id"), string(request.Secret), overlap))
}

func (a *api) sendTestEvent(c *requestContext) error {
	body, err := a.readEventBody(c)
	if err != nil {
		return err
	}
	var event webhook.PublishRequest
	if !isBlank(body) {
		if event, err = webhook.ParseTestEventRequest(body); err != nil {
			return err
		}
	}
	return c.respondOK(a.Service.SendTest(c.ctx, c.principal, c.tenant, c.getPathValue("id"), service.TestEvent{Type: event.Type, Data: event.Data}))
}

func (a *api) replayEvents(c *requestContext) error {
	var request struct {
		Since       time.Time `json:"since"`
		Until       time.Time `json:"until"`
		OnlyMissing *bool     `json:"only_missing"`
		DryRun      bool      `json:"dry_run"`
		Cursor      string    `json:"cursor"`
	}
	if err := c.decodeBody(&request); err != nil {
		return err
	}
	progress, err := a.Service.ReplayEvents(c.ctx, c.principal, c.tenant, c.getPathValue("id"), webhook.ReplayRequest{
		Since: request.Since, Until: request.Until, OnlyMissing: valueOr(request.OnlyMissing, true), DryRun: request.DryRun, Cursor: request.Cursor,
	})
	return c.respondOK(struct {
		Queued int       `json:"queued"`
		Until  time.Time `json:"until,omitzero"`
		Next   *string   `json:"next_cursor"`
	}{progress.Count, progress.Until, toNullableCursor(progress.Next)}, err)
}

func (a *api) sendRetriesNow(c *requestContext) error {
	var request struct {
		Until  time.Time `json:"until"`
		DryRun bool      `json:"dry_run"`
		Cursor string    `json:"cursor"`
	}
	if err := c.decodeOptionalBody(&request); err != nil {
		return err
	}
	return c.respondOK(newBulkResponse(a.Service.SendRetriesNow(c.ctx, c.principal, c.tenant, c.getPathValue("id"), webhook.SendNowRequest(request))))
}

// valueOr returns *value, or fallback if value is nil.
func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
