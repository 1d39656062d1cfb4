package service

import (
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// maskSubscription hides the paths and queries of the subscription's URLs unless principal may see them.
func maskSubscription(principal auth.Principal, view Subscription) Subscription {
	if !principal.IsAllowed(auth.ViewURLPaths, view.Tenant) {
		view.MaskURLPaths()
		view.Health.LastError = webhook.MaskURLPathsInText(view.Health.LastError)
	}
	return view
}

// maskDelivery is maskSubscription for a delivery, which it modifies.
func maskDelivery(principal auth.Principal, delivery *webhook.Delivery) {
	if delivery != nil && !principal.IsAllowed(auth.ViewURLPaths, delivery.Tenant) {
		delivery.MaskURLPaths()
	}
}

func maskDeliveries(principal auth.Principal, deliveries []webhook.Delivery) {
	for i := range deliveries {
		maskDelivery(principal, &deliveries[i])
	}
}
