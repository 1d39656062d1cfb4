package console

import (
	"net/url"
	"slices"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

type deliveriesPage struct {
	Deliveries listPage[webhook.Delivery]
	Endpoints  endpointIndex
}

func listDeliveries(c *requestContext) (err error) {
	var page deliveriesPage
	filter := c.parseDeliveryFilter()
	fetch := func(paging webhook.Paging) (webhook.Page[webhook.Delivery], error) {
		return c.searchDeliveries(filter, paging)
	}
	if isServed, err := deliveryCSV.serveIfRequested(c, fetch); isServed || err != nil {
		return err
	}
	if page.Deliveries, err = loadListPage(c, fetch, deliveryFilters...); err != nil {
		return err
	}
	if page.Endpoints, err = c.loadEndpointIndex(); err != nil {
		return err
	}
	return c.writePage("deliveries", page)
}

type deliveryPage struct {
	*webhook.Delivery
	Path     string
	Endpoint *service.Subscription // nil if the subscription was deleted
	Timeline []webhook.Attempt     // newest first
}

func showDelivery(c *requestContext) error {
	delivery, err := c.Service.GetDelivery(c.ctx, c.Principal, c.Tenant, c.id)
	if err != nil {
		return err
	}
	page := deliveryPage{Delivery: delivery, Path: c.deliveryPath(), Timeline: slices.Clone(delivery.Attempts)}
	slices.Reverse(page.Timeline)
	endpoint, err := c.Service.GetSubscription(c.ctx, c.Principal, c.Tenant, delivery.SubscriptionID)
	if exists, err := checkFound(err); err != nil {
		return err
	} else if exists {
		page.Endpoint = &endpoint
	}
	return c.writePage("delivery", page)
}

func (c *requestContext) deliveryPath() string {
	return c.BasePath() + "/deliveries/" + url.PathEscape(c.id)
}
