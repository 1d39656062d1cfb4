package console

import (
	"cmp"
	"net/url"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// The UI uses "endpoint", the term that customers know, for the API's "subscription".

const recentDeliveryLimit = 8

func redirectToEndpoints(c *requestContext) error { return c.redirect(c.BasePath()+"/endpoints", "") }

func listEndpoints(c *requestContext) error {
	endpoints, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[service.Subscription], error) {
		return c.Service.ListSubscriptions(c.ctx, c.Principal, c.Tenant, paging)
	})
	if err != nil {
		return err
	}
	ids := make([]string, len(endpoints.Items))
	for i, endpoint := range endpoints.Items {
		ids[i] = endpoint.ID
	}
	activity, err := c.Service.GetActivity(c.ctx, c.Principal, c.Tenant, ids)
	if err != nil {
		return err
	}
	sparklines := make(map[string]sparkline, len(ids))
	for id, hours := range activity {
		sparklines[id] = drawSparkline(hours)
	}
	return c.writePage("endpoints", struct {
		Endpoints  listPage[service.Subscription]
		Sparklines map[string]sparkline
	}{endpoints, sparklines})
}

// endpointPage is the template data common to all tabs of an endpoint.
type endpointPage struct {
	Endpoint service.Subscription
	Path     string
	Tab      string
}

// loadEndpoint authorizes action first, so that a form is not shown to a user who cannot submit it.
func (c *requestContext) loadEndpoint(tab string, action auth.Action) (endpointPage, error) {
	if err := c.Principal.Authorize(action, c.Tenant); err != nil {
		return endpointPage{}, err
	}
	endpoint, err := c.Service.GetSubscription(c.ctx, c.Principal, c.Tenant, c.id)
	return endpointPage{endpoint, c.endpointPath(), tab}, err
}

func (c *requestContext) endpointPath() string {
	return c.BasePath() + "/endpoints/" + url.PathEscape(c.id)
}

func showEndpoint(c *requestContext) error {
	page, err := c.loadEndpoint("overview", auth.ViewTenant)
	if err != nil {
		return err
	}
	activity, err := c.loadCharts(c.id)
	if err != nil {
		return err
	}
	recent, err := c.Service.ListDeliveries(c.ctx, c.Principal, c.Tenant, webhook.DeliveryFilter{SubscriptionID: c.id}, webhook.Paging{Limit: recentDeliveryLimit})
	if err != nil {
		return err
	}
	return c.writePage("endpoint", struct {
		endpointPage
		Charts chartPanel
		Recent webhook.Page[webhook.Delivery]
	}{page, activity, recent})
}

func pauseEndpoint(c *requestContext) error {
	_, err := c.Service.PauseSubscription(c.ctx, c.Principal, c.Tenant, c.id)
	return c.redirectOnSuccess(err, c.endpointPath(), "paused")
}

func resumeEndpoint(c *requestContext) error {
	_, err := c.Service.ResumeSubscription(c.ctx, c.Principal, c.Tenant, c.id)
	return c.redirectOnSuccess(err, c.endpointPath(), "resumed")
}

func deleteEndpoint(c *requestContext) error {
	return c.redirectOnSuccess(c.Service.DeleteSubscription(c.ctx, c.Principal, c.Tenant, c.id), c.BasePath()+"/endpoints", "endpoint-deleted")
}

func showReplay(c *requestContext) error {
	page, err := c.loadEndpoint("replay", auth.RecoverDeliveries)
	if err != nil {
		return err
	}
	if !c.Form.isSet("since") { // set after Cancel on the confirmation
		c.Form.prefill(url.Values{"since": {time.Now().UTC().Add(-day).Format(inputTimeLayout)}, "only_missing": {"yes"}})
	}
	return c.writePage("endpoint-replay", page)
}

// getEndpointTitle returns the endpoint's description, or its URL if it has none.
func getEndpointTitle(endpoint service.Subscription) string {
	return cmp.Or(endpoint.Description, endpoint.URL)
}

// endpointIndex maps the IDs of up to endpointIndexLimit endpoints of a tenant to their titles.
type endpointIndex struct {
	Options []option
	titles  map[string]string
}

const endpointIndexLimit = 100

// loadEndpointIndex always includes the "subscription_id" parameter in Options, so that the active filter is displayed.
func (c *requestContext) loadEndpointIndex() (endpointIndex, error) {
	index := endpointIndex{titles: map[string]string{}}
	if c.Tenant == "" {
		return index, nil
	}
	page, err := c.Service.ListSubscriptions(c.ctx, c.Principal, c.Tenant, webhook.Paging{Limit: endpointIndexLimit})
	for _, endpoint := range page.Items {
		index.titles[endpoint.ID] = getEndpointTitle(endpoint)
		index.Options = append(index.Options, option{endpoint.ID, getEndpointTitle(endpoint)})
	}
	if selectedID := c.Form.getText("subscription_id"); selectedID != "" && index.titles[selectedID] == "" {
		index.Options = append(index.Options, option{selectedID, selectedID})
	}
	return index, err
}

// GetTitle returns the title of the endpoint, or id if the endpoint is not in the index.
func (d endpointIndex) GetTitle(id string) string { return cmp.Or(d.titles[id], id) }
