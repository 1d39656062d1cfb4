package main

import "github.com/recapito/recapito/test/testutil/loadtest"

// deliveryTrackers has one tracker per tenant. A tracker's endpoints are the tenant's subscriptions.
type deliveryTrackers []*loadtest.Tracker

func newDeliveryTrackers(seed uint64, tenants int) deliveryTrackers {
	trackers := make(deliveryTrackers, tenants)
	for tenant := range trackers {
		trackers[tenant] = loadtest.NewTracker(loadtest.TrackerOptions{
			Endpoints: subscriptionsPerTenant,
			IsRouted:  func(index, subscription int) bool { return event{seed, tenant, index}.isRoutedTo(subscription) },
			GetOrderingKey: func(index, subscription int) (int, bool) {
				return event{seed, tenant, index}.getOrderingKey(), subscription == ordered
			},
		})
	}
	return trackers
}

// getProgress returns the number of accepted events, and an estimate of their outstanding deliveries.
func (trackers deliveryTrackers) getProgress() (accepted, backlog int) {
	counts := loadtest.SumCounts(trackers...)
	return counts.Accepted, counts.Backlog()
}

// buildReport returns the final counts. stuck is the number of deliveries that are still pending or dead in the
// service; any other missing delivery is lost.
func (trackers deliveryTrackers) buildReport(stuck int) report {
	missing := 0
	for _, tracker := range trackers {
		missing += tracker.CountMissing()
	}
	counts := loadtest.SumCounts(trackers...)
	return report{
		accepted: counts.Accepted, deliveries: counts.Expected, duplicates: counts.Duplicates,
		lost: max(missing-stuck, 0), altered: counts.Invalid, stuck: stuck, outOfOrder: counts.OutOfOrder,
	}
}
