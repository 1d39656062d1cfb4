package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// searchProbes are filtered pages. Most match few events or none, so they cover the whole history.
var searchProbes = []string{
	"$T/deliveries?has_failed_attempts=true",
	"$T/deliveries?status_code=503",
	"$T/deliveries?status=cancelled",
	"$T/deliveries?event_type=never.*",
	"$T/deliveries?event_type=order.*&status_code=200&until=$midway",
	"$T/deliveries?event_type=order.*&has_failed_attempts=true&since=$midway",
	"$T/deliveries?subscription_id=healthy-0&status_code=404",
	"$T/events?type=never.*",
	"/v1/events?id=$event",
	"/v1/events?tag=first",
	"/v1/events?tag=region:1",
	"/v1/tenants?q=never",
}

// measureSearch runs first with the recent events in Redis, which has no index for the filters, and then with none there.
func measureSearch(b archiveBench, _, large archivedHistory) {
	b.addSearchRows(b.formatWorkload("%s events, the recent ones in Redis", formatNumber(large.events)), large, "search-recent")
	b.restartService(large.archive, "--archive-after", "0s")
	b.waitForEviction(large.archive)
	b.addSearchRows(b.formatWorkload("%s events, all archived", formatNumber(large.events)), large, "search-archived")
}

func (b archiveBench) addSearchRows(workload string, large archivedHistory, healthyTenant string) {
	slowest, slowestProbe := 0.0, ""
	for _, probe := range searchProbes {
		var durations []float64
		for range 5 * b.rounds {
			start := time.Now()
			b.readFullPage(large, large.expandVariables(probe))
			durations = append(durations, time.Since(start).Seconds())
		}
		if median := percentile(durations, 50); median > slowest {
			slowest, slowestProbe = median, probe
		}
	}
	b.addRow(workload+": slowest filtered page", slowest, formatMillis, lessThan(0.050), "`"+slowestProbe+"`, following cursors until the page is full or the list ends")

	healthy := b.newHealthyVariant("Recapito", large.service, healthyTenant)
	ctx, stop := context.WithCancel(context.Background())
	var scanner sync.WaitGroup
	var eventsPerSecond float64
	scanner.Go(func() {
		scannedCount, start := 0, time.Now()
		for ctx.Err() == nil {
			scannedCount += b.readFullPage(large, large.expandVariables("$T/events?q=Never-Published"))
		}
		eventsPerSecond = float64(scannedCount) / time.Since(start).Seconds()
	})
	latencies := b.measureLatencies(ctx, healthy, 100, max(2*time.Second, b.scaleDuration(10*time.Second)))
	stop()
	scanner.Wait()
	b.addRow(workload+": text search", eventsPerSecond, formatRate, atLeast(300_000), "1 KB events scanned for a text that none contains")
	b.addRow(workload+": a healthy endpoint's p99 during a text search", percentile(latencies, 99), formatMillis, atMost(0.050),
		fmt.Sprintf("%s events at %s", formatNumber(len(latencies)), formatRate(100)))
}

// readFullPage follows cursors until it has a page of the default size or the list ends. It returns the total scanned_count.
func (b archiveBench) readFullPage(h archivedHistory, path string) (scannedCount int) {
	const pageSize = 50
	for itemCount, cursor, hasMore := 0, "", true; hasMore; hasMore = cursor != "" && itemCount < pageSize {
		var page struct {
			Items        []struct{} `json:"items"`
			Next         string     `json:"next_cursor"`
			ScannedCount int        `json:"scanned_count"`
		}
		b.must(json.Unmarshal(b.mustRequest(h.Client, http.MethodGet, path+"&cursor="+cursor, nil).Body, &page))
		itemCount, scannedCount, cursor = itemCount+len(page.Items), scannedCount+page.ScannedCount, page.Next
	}
	return scannedCount
}
