package service

import (
	"cmp"
	"context"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// ListUnhealthySubscriptions lists all the subscriptions of which Status.Troubled has the first.
func (s *Service) ListUnhealthySubscriptions(ctx context.Context, principal auth.Principal, paging webhook.Paging) (webhook.Page[Subscription], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewAllTenants, ""), err); err != nil {
		return webhook.Page[Subscription]{}, err
	}
	page, err := s.store.ListUnhealthySubscriptions(ctx, paging)
	return webhook.Page[Subscription]{Items: s.toVisibleViews(principal, page.Items), Next: page.Next}, err
}

// toVisibleViews omits the subscriptions of tenants that the principal may not view.
func (s *Service) toVisibleViews(principal auth.Principal, subscriptions []store.SubscriptionWithState) (views []Subscription) {
	for _, subscription := range subscriptions {
		if principal.IsAllowed(auth.ViewTenant, subscription.Tenant) {
			views = append(views, maskSubscription(principal, s.toView(subscription)))
		}
	}
	return views
}
