package svix

import (
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// messageStatus is the status of a delivery or an attempt.
type messageStatus int

const (
	statusSuccess messageStatus = iota
	statusPending
	statusFail
	statusSending // waiting for a retry
	statusCanceled
)

var statusTexts = [...]string{"success", "pending", "fail", "sending", "canceled"}

// deliveryStatuses maps the parameter status to the status of the deliveries that can match it.
var deliveryStatuses = map[string]webhook.DeliveryStatus{
	"0": webhook.Delivered, "1": webhook.Pending, "2": webhook.Dead, "3": webhook.Pending, "4": webhook.Cancelled,
}

type statusOut struct {
	Status     messageStatus `json:"status"`
	StatusText string        `json:"statusText"`
}

func newStatusOut(status messageStatus) statusOut { return statusOut{status, statusTexts[status]} }

type deliveryOut struct {
	statusOut
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
}

// newDeliveryOut reports statusCanceled only to a client that sends expanded_statuses, because others cannot decode it.
func (c *requestContext) newDeliveryOut(delivery *webhook.Delivery) deliveryOut {
	status := statusFail
	switch {
	case delivery.Status == webhook.Delivered:
		status = statusSuccess
	case delivery.Status == webhook.Pending && delivery.AttemptCount == 0:
		status = statusPending
	case delivery.Status == webhook.Pending:
		status = statusSending
	case delivery.Status == webhook.Cancelled && c.query.isTrue("expanded_statuses"):
		status = statusCanceled
	}
	return deliveryOut{newStatusOut(status), delivery.NextAttemptAt}
}

func (q *query) toDeliveryFilter(subscriptionID string) webhook.DeliveryFilter {
	return webhook.DeliveryFilter{SubscriptionID: subscriptionID, Tag: q.selectIndexedTag(), EventType: q.selectIndexedType()}
}

type attemptedMessageOut struct {
	*messageOut
	deliveryOut
}

func listAttemptedMessages(c *requestContext) (response, error) {
	subscription, err := c.loadSubscription()
	if err != nil {
		return response{}, err
	}
	filter := c.query.toDeliveryFilter(subscription.ID)
	filter.Status, filter.Since, filter.Until = deliveryStatuses[c.query.Get("status")], c.query.since, c.query.until
	return collectPage(c.query.paging,
		func(paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
			return c.Service.ListDeliveries(c.ctx, c.principal, c.tenant, filter, paging)
		},
		func(listed webhook.Delivery) (*attemptedMessageOut, error) {
			delivery, err := c.Service.GetDelivery(c.ctx, c.principal, c.tenant, listed.ID)
			if err != nil {
				return nil, err
			}
			out := &attemptedMessageOut{newMessageOut(delivery.Event, c.query.includesContent()), c.newDeliveryOut(delivery)}
			if !c.query.matchesEvent(delivery.Event) || !c.query.matchesNumber("status", int(out.Status)) {
				return nil, errFilteredOut
			}
			return out, nil
		})
}

type attemptedEndpointOut struct {
	*endpointOut
	deliveryOut
}

// listAttemptedEndpoints omits endpoints that have been deleted.
func listAttemptedEndpoints(c *requestContext) (response, error) {
	_, deliveries, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	return collectPage(c.query.paging,
		func(paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
			return paginateByKey(deliveries, paging, false, func(d webhook.Delivery) string { return d.SubscriptionID + " " + d.ID })
		},
		func(delivery webhook.Delivery) (*attemptedEndpointOut, error) {
			subscription, err := c.Service.GetSubscription(c.ctx, c.principal, c.tenant, delivery.SubscriptionID)
			if err != nil {
				return nil, err
			}
			return &attemptedEndpointOut{newEndpointOut(subscription), c.newDeliveryOut(&delivery)}, nil
		})
}
