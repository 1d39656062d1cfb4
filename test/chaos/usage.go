package main

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/loadtest"
)

// countRange is an inclusive range.
type countRange struct{ minimum, maximum int64 }

// attemptTracker derives one tenant's recorded attempts from the X-Webhook-Attempt header of the accepted requests.
// A delivery's final attempt count is that of its successful request, so it is exact unless there were duplicates.
// A batched request has the highest number among its events, which is only an upper bound for each.
type attemptTracker struct {
	mu     sync.Mutex
	ranges map[[2]int]countRange // by event index and subscription
}

// wrapClassifier returns classify, and records what it accepts.
func (a *attemptTracker) wrapClassifier(classify loadtest.Classifier) loadtest.Classifier {
	return func(request *http.Request, body []byte) loadtest.Outcome {
		outcome := classify(request, body)
		if outcome.Err == nil && outcome.Action == loadtest.Accept {
			number, _ := strconv.ParseInt(request.Header.Get("X-Webhook-Attempt"), 10, 64)
			attempts := countRange{number, number}
			if len(outcome.LaterIndexes) > 0 {
				attempts.minimum = 1
			}
			a.recordSuccess(outcome.Endpoint, append([]int{outcome.Index}, outcome.LaterIndexes...), attempts)
		}
		return outcome
	}
}

func (a *attemptTracker) recordSuccess(subscription int, indexes []int, attempts countRange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ranges == nil {
		a.ranges = map[[2]int]countRange{}
	}
	for _, index := range indexes {
		key, merged := [2]int{index, subscription}, attempts
		if previous, isDuplicate := a.ranges[key]; isDuplicate {
			merged = countRange{min(previous.minimum, attempts.minimum), max(previous.maximum, attempts.maximum)}
		}
		a.ranges[key] = merged
	}
}

func (a *attemptTracker) sumRanges() (total countRange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, attempts := range a.ranges {
		total = countRange{total.minimum + attempts.minimum, total.maximum + attempts.maximum}
	}
	return total
}

// stopProbes pauses the liveness probes, and returns each tenant's total of their attempts.
func (tr *testRun) stopProbes() (attemptCounts [tenantCount]int64) {
	node := tr.nodes[0]
	for tenant := range tenantCount {
		node.Post("/v1/tenants/"+formatTenantName(tenant)+"/subscriptions/probe/pause", nil).ExpectStatus(http.StatusOK)
	}
	for deadline := time.Now().Add(stuckTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if node.Get("/v1/status").ExpectStatus(http.StatusOK).Int("in_flight") == 0 {
			break
		}
	}
	for tenant := range tenantCount {
		for _, item := range tr.listHistory("/v1/tenants/" + formatTenantName(tenant) + "/deliveries?limit=500&subscription_id=probe&cursor=") {
			attemptCounts[tenant] += item.AttemptCount
		}
	}
	return attemptCounts
}

// computeExpectedUsage returns the tenant's usage, apart from attempts.
func (tr *testRun) computeExpectedUsage(tenant int) client.Usage {
	expected := client.Usage{Events: probeEventCount, Bytes: probeEventCount, Deliveries: probeEventCount}
	tracker := tr.trackers[tenant]
	// The request that was being retried when the load stopped is not accepted, but it may have been stored.
	acceptedCount := len(tracker.ListAccepted())
	for index := 0; index < acceptedCount || tracker.IsDelivered(index, plain) || tracker.IsDelivered(index, ordered); index++ {
		e := event{tr.seed, tenant, index}
		expected.Events++
		expected.Bytes += int64(len(e.buildData()))
		expected.Deliveries += int64(e.countDeliveries())
	}
	return expected
}

// checkUsage sets r's count of the tenants whose usage differs from what was published and received.
func (tr *testRun) checkUsage(r *report, probeAttemptCounts [tenantCount]int64) {
	for tenant := range tenantCount {
		var page struct {
			Items []client.Usage `json:"items"`
		}
		tr.nodes[0].Get("/v1/tenants/" + formatTenantName(tenant) + "/usage").ExpectStatus(http.StatusOK).Decode(&page)
		var actual client.Usage
		attemptCount := -probeAttemptCounts[tenant]
		for _, day := range page.Items {
			actual.Events, actual.Bytes, actual.Deliveries = actual.Events+day.Events, actual.Bytes+day.Bytes, actual.Deliveries+day.Deliveries
			attemptCount += day.Attempts
		}
		expected, attempts := tr.computeExpectedUsage(tenant), tr.attempts[tenant].sumRanges()
		if !isBatched(tenant) {
			r.attemptTolerance += int(attempts.maximum - attempts.minimum)
		}
		if actual != expected || attemptCount < attempts.minimum || attemptCount > attempts.maximum {
			r.wrongUsage++
			tr.t.Logf("%s has the usage %+v and %d attempts; expected %+v and %+v", formatTenantName(tenant), actual, attemptCount, expected, attempts)
		}
	}
}
