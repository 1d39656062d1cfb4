package console

import (
	"time"

	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

const unhealthyEndpointLimit = 8

type overviewPage struct {
	service.Status
	UnhealthyEndpoints []service.Subscription
	OldestDueText      string // OldestDueAge in whole seconds; empty if under one second
	Charts             chartPanel
	Onboarding         *onboardingProgress
}

// onboardingProgress records which steps towards a first delivery are complete.
type onboardingProgress struct {
	Tenant                string
	HasEndpoint, HasEvent bool
}

func showOverview(c *requestContext) error {
	if c.Principal.Tenant != "" {
		return c.redirect(c.TenantPath(c.Principal.Tenant)+"/endpoints", "")
	}
	status, err := c.Service.GetStatus(c.ctx, c.Principal, false)
	if err != nil {
		return err
	}
	page := overviewPage{Status: status, UnhealthyEndpoints: status.Troubled[:min(len(status.Troubled), unhealthyEndpointLimit)]}
	if age := time.Duration(status.OldestDueAge).Truncate(time.Second); age > 0 {
		page.OldestDueText = webhook.Duration(age).String()
	}
	if page.Charts, err = c.loadCharts(""); err != nil {
		return err
	}
	// A new installation has at most one tenant.
	if status.Tenants <= 1 && c.Can.Configure {
		if page.Onboarding, err = c.loadOnboarding(); err != nil {
			return err
		}
	}
	return c.writePage("overview", page)
}

func listUnhealthyEndpoints(c *requestContext) error {
	endpoints, err := loadListPage(c, func(paging webhook.Paging) (webhook.Page[service.Subscription], error) {
		return c.Service.ListUnhealthySubscriptions(c.ctx, c.Principal, paging)
	})
	if err != nil {
		return err
	}
	return c.writePage("unhealthy-endpoints", endpoints)
}

// loadOnboarding returns nil if a delivery has succeeded in the last week.
func (c *requestContext) loadOnboarding() (progress *onboardingProgress, err error) {
	week, err := c.Service.GetStats(c.ctx, c.Principal, "", "", webhook.ByHour)
	if err != nil || mergeBuckets(week).Delivered > 0 {
		return nil, err
	}
	tenants, err := c.Service.ListTenants(c.ctx, c.Principal, webhook.TenantFilter{HideReserved: true}, webhook.Paging{})
	if err != nil || len(tenants.Items) == 0 {
		return &onboardingProgress{}, err
	}
	first := tenants.Items[len(tenants.Items)-1]
	return &onboardingProgress{Tenant: first.Name, HasEndpoint: first.Subscriptions > 0, HasEvent: first.Pending+first.Dead > 0}, nil
}

// MostUsedMemory returns the memory usage of the primary with the least free budget.
func (p overviewPage) MostUsedMemory() (mostUsed service.Memory) {
	for i, memory := range p.Memory {
		if i == 0 || memory.Budget-memory.Used < mostUsed.Budget-mostUsed.Used {
			mostUsed = memory
		}
	}
	return mostUsed
}
