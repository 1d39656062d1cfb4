package store

import (
	"slices"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// summarizeAttempts returns whether any attempt failed, and the distinct status codes in ascending order.
func summarizeAttempts(attempts []webhook.Attempt) (hasFailed bool, statusCodes []int) {
	for i := range attempts {
		hasFailed = hasFailed || !attempts[i].Succeeded()
		if code := attempts[i].StatusCode; code != 0 && !slices.Contains(statusCodes, code) {
			statusCodes = append(statusCodes, code)
		}
	}
	slices.Sort(statusCodes)
	return hasFailed, statusCodes
}

func needsAttempts(f *webhook.DeliveryFilter) bool {
	return f.StatusCode != 0 || f.HasFailedAttempts != nil
}

// matchesOutcome evaluates the conditions of the filter that need a delivery's record.
func matchesOutcome(f *webhook.DeliveryFilter, d *webhook.Delivery) bool {
	hasFailed, statusCodes := summarizeAttempts(d.Attempts)
	return (f.Status == "" || d.Status == f.Status) &&
		(f.StatusCode == 0 || slices.Contains(statusCodes, f.StatusCode)) &&
		(f.HasFailedAttempts == nil || hasFailed == *f.HasFailedAttempts)
}

func toArchiveFilter(f *webhook.DeliveryFilter, subscriptionUID string) archive.Filter {
	return archive.Filter{
		TypePattern: f.EventType, SubscriptionUID: subscriptionUID, Status: f.Status, StatusCode: f.StatusCode, HasFailedAttempts: f.HasFailedAttempts,
	}
}

// selectUnmatchedEvents returns the events above endSeq that have no delivery, unless the filter has a condition on deliveries.
func selectUnmatchedEvents(f *webhook.DeliveryFilter, events []*record.Event, endSeq int64) (unmatched []webhook.Event) {
	if f.SubscriptionID != "" || f.Status != "" || needsAttempts(f) {
		return nil
	}
	for _, e := range events {
		if e.TargetCount() == 0 && e.Seq() > endSeq {
			unmatched = append(unmatched, e.Event)
		}
	}
	return unmatched
}
