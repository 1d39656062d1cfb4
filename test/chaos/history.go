package main

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// historyItem has the fields that are checked of an event in the feed, or of a delivery in a list.
type historyItem struct {
	ID           string         `json:"id"`
	Data         jsontext.Value `json:"data"`
	EventID      string         `json:"event_id"`
	AttemptCount int64          `json:"attempt_count"`
}

// countMissingFromHistory returns the number of accepted events that the archive lacks, has twice or has altered,
// or whose deliveries it does not list as delivered.
func (tr *testRun) countMissingFromHistory() (count int) {
	testbed.WaitUntil(tr.t, tr.redis.CheckAllEvicted)
	for tenant, tracker := range tr.trackers {
		path := "/v1/tenants/" + formatTenantName(tenant)
		dataByID, deliveryCounts := map[string][]string{}, map[string]int{}
		for _, item := range tr.listHistory(path + "/feed?limit=500&after=") {
			dataByID[item.ID] = append(dataByID[item.ID], string(item.Data))
		}
		for _, item := range tr.listHistory(path + "/deliveries?limit=500&status=delivered&cursor=") {
			deliveryCounts[item.EventID]++
		}
		mayBeTrimmed := tr.archive.isTrimExpected // Trimming removes the oldest events first.
		for _, index := range tracker.ListAccepted() {
			e := event{tr.seed, tenant, index}
			data := dataByID[e.formatID()]
			mayBeTrimmed = mayBeTrimmed && len(data) == 0
			if mayBeTrimmed || slices.Equal(data, []string{e.buildData()}) && deliveryCounts[e.formatID()] == e.countDeliveries() {
				continue
			}
			if count++; count <= 10 {
				tr.t.Logf("history has event %s with data %.200q and %d of %d deliveries", e.formatID(), data, deliveryCounts[e.formatID()], e.countDeliveries())
			}
		}
	}
	return count
}

// listHistory reads a list or the feed to its end. path ends with the name of the cursor's parameter.
func (tr *testRun) listHistory(path string) (items []historyItem) {
	for cursor := ""; ; {
		var page struct {
			Items []historyItem `json:"items"`
			Next  string        `json:"next_cursor"`
		}
		tr.nodes[0].Get(path + url.QueryEscape(cursor)).ExpectStatus(http.StatusOK).Decode(&page)
		if items = append(items, page.Items...); page.Next == "" || page.Next == cursor {
			return items
		}
		cursor = page.Next
	}
}

func (e event) countDeliveries() (count int) {
	for subscription := range subscriptionsPerTenant {
		if e.isRoutedTo(subscription) {
			count++
		}
	}
	return count
}
