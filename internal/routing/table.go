// Package routing finds the subscriptions that match an event, and caches each tenant's routing table.
package routing

import (
	"time"

	"github.com/recapito/recapito/internal/filter"
	"github.com/recapito/recapito/internal/webhook"
)

// Route is a subscription and the UID under which the store knows it.
type Route struct {
	UID          string
	Subscription *webhook.Subscription
}

// Snapshot is one version of a tenant's subscriptions.
type Snapshot struct {
	TenantUID, Version string
	Routes             []Route
}

// Table is a Snapshot whose subscriptions are matchers: they hold only event types and a filter.
type Table struct {
	Snapshot
	RequestedAt time.Time // the table includes every change made before this time
}

// Match returns the concatenated UIDs of the subscriptions that get a delivery of the event. overBudgetUIDs is the
// subset whose filters exceeded the cost budget; their deliveries must not be sent.
func (t *Table) Match(event *webhook.Event) (uids, overBudgetUIDs []byte) {
	candidate := webhook.Candidate{Event: event}
	for _, route := range t.Routes {
		result := route.Subscription.Match(&candidate)
		if result != filter.NoMatch {
			uids = append(uids, route.UID...)
		}
		if result == filter.CostExceeded {
			overBudgetUIDs = append(overBudgetUIDs, route.UID...)
		}
	}
	return uids, overBudgetUIDs
}
