package svix

import (
	"fmt"
	"net/http"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// getEndpointID returns the subscription id for the id or uid in the path.
func (c *requestContext) getEndpointID() string {
	return endpointIDs.encodeUID(c.getPathValue("endpoint_id"))
}

func (c *requestContext) loadSubscription() (service.Subscription, error) {
	return c.Service.GetSubscription(c.ctx, c.principal, c.tenant, c.getEndpointID())
}

func (c *requestContext) listSubscriptions(paging webhook.Paging) (webhook.Page[service.Subscription], error) {
	return c.Service.ListSubscriptions(c.ctx, c.principal, c.tenant, paging)
}

// listSubscriptionsOldestFirst reads all of the tenant's subscriptions, because the store lists them only newest first.
func (c *requestContext) listSubscriptionsOldestFirst(paging webhook.Paging) (webhook.Page[service.Subscription], error) {
	var all []service.Subscription
	for cursor := ""; ; {
		page, err := c.listSubscriptions(webhook.Paging{Limit: service.MaxPageSize, Cursor: cursor})
		if err != nil {
			return page, err
		}
		if all, cursor = append(all, page.Items...), page.Next; cursor == "" {
			return paginateByKey(all, paging, false, func(s service.Subscription) string { return fmt.Sprintf("%016d%s", s.CreatedAt.UnixMilli(), s.ID) })
		}
	}
}

func listEndpoints(c *requestContext) (response, error) {
	if _, err := c.loadTenant(); err != nil {
		return response{}, err
	}
	list := c.listSubscriptions
	if c.query.Get("order") == "ascending" {
		list = c.listSubscriptionsOldestFirst
	}
	return collectPage(c.query.paging, list, func(s service.Subscription) (*endpointOut, error) { return newEndpointOut(s), nil })
}

func getEndpoint(c *requestContext) (response, error) {
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newEndpointOut(subscription))
}

func createEndpoint(c *requestContext) (response, error) {
	var in newEndpointIn
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	if in.UID != nil {
		return c.createSubscription(*in.UID, in)
	}
	var existing service.Subscription
	id, exists, err := c.resolveNewID("ep", func(id string) (_ time.Time, err error) {
		existing, err = c.Service.GetSubscription(c.ctx, c.principal, c.tenant, id)
		return existing.CreatedAt, err
	})
	if err != nil {
		return response{}, err
	} else if exists {
		return newJSONResponse(http.StatusCreated, newEndpointOut(existing))
	}
	return c.createSubscription(id, in)
}

func (c *requestContext) createSubscription(uid string, in newEndpointIn) (response, error) {
	if err := endpointIDs.checkUID("uid", uid); err != nil {
		return response{}, err
	}
	if _, err := c.loadTenant(); err != nil {
		return response{}, err
	}
	settings, err := c.Service.GetTenantInitialSettings(c.ctx, c.principal, c.tenant)
	if err != nil {
		return response{}, err
	}
	settings.ApplyFormat(webhook.SvixFormat)
	settings.Headers = mergeHeaders(settings.Headers, in.Headers)
	request := webhook.SubscriptionRequest{ID: endpointIDs.encodeUID(uid), Settings: settings, SkipsEvents: in.Disabled.value}
	if request.Secret, err = normalizeSecret(in.Secret); err != nil {
		return response{}, err
	}
	if err := in.applyTo(&request.Settings); err != nil {
		return response{}, err
	}
	subscription, err := c.Service.CreateSubscription(c.ctx, c.principal, c.tenant, request)
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusCreated, newEndpointOut(subscription))
}

func upsertEndpoint(c *requestContext) (response, error) {
	in, err := c.decodeEndpointChange()
	if err != nil {
		return response{}, err
	}
	in.resetAbsentFields()
	result, err := c.editEndpoint(in)
	if !apperr.HasKind(err, apperr.NotFound) {
		return result, err
	}
	if result, err = c.createSubscription(c.getPathValue("endpoint_id"), newEndpointIn{endpointIn: in}); apperr.HasKind(err, apperr.Conflict) {
		// A concurrent request may have created it.
		if edited, editErr := c.editEndpoint(in); editErr == nil {
			return edited, nil
		}
	}
	return result, err
}

func patchEndpoint(c *requestContext) (response, error) {
	in, err := c.decodeEndpointChange()
	if err != nil {
		return response{}, err
	}
	return c.editEndpoint(in)
}

func (c *requestContext) decodeEndpointChange() (endpointIn, error) {
	var in struct {
		endpointIn
		Secret *string `json:"secret"`
	}
	err := c.decodeBody(&in)
	switch {
	case err != nil:
	case in.Secret != nil:
		err = apperr.InvalidField("secret", "changes only through the endpoint's /secret/rotate; omit it")
	case in.UID != nil && endpointIDs.encodeUID(*in.UID) != c.getEndpointID():
		err = newImmutableUIDError(*in.UID, c.getPathValue("endpoint_id"))
	}
	return in.endpointIn, err
}

func (c *requestContext) editEndpoint(in endpointIn) (response, error) {
	id := c.getEndpointID()
	subscription, err := c.Service.EditSubscription(c.ctx, c.principal, c.tenant, id, in.applyTo)
	if err == nil && in.Disabled.isSet && needsStatusChange(subscription, in.Disabled.value) {
		setStatus := c.Service.ResumeSubscription
		if in.Disabled.value {
			setStatus = c.Service.PauseAndSkipEvents
		}
		subscription, err = setStatus(c.ctx, c.principal, c.tenant, id)
	}
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newEndpointOut(subscription))
}

// needsStatusChange is true in both directions for an active subscription that skips events, which an interrupted
// change leaves behind.
func needsStatusChange(subscription service.Subscription, shouldDisable bool) bool {
	if shouldDisable {
		return subscription.Status == webhook.Active
	}
	return isDisabled(subscription)
}

func deleteEndpoint(c *requestContext) (response, error) {
	return noContent, c.Service.DeleteSubscription(c.ctx, c.principal, c.tenant, c.getEndpointID())
}
