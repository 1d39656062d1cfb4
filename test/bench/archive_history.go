package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// archiveProbes are lookups and list pages of the default size. $event is the first event that was published.
var archiveProbes = []string{
	"GET $T/events/$event",
	"GET $T/deliveries/$delivery",
	"GET $T/events",
	"GET $T/events?cursor=$cursor",
	"GET $T/events?until=$midway",
	"GET $T/events?type=order.paid&until=$midway",
	"GET $T/events?type=never.published",
	"GET $T/events?tag=first",
	"GET $T/events?tag=region:1",
	"GET $T/events?tag=never:given",
	"GET $T/feed",
	"GET $T/deliveries",
	"GET $T/deliveries?event_id=$event",
	"GET $T/deliveries?subscription_id=healthy-0",
	"GET $T/deliveries?status=pending",
	"GET $T/deliveries?status=dead",
	"GET $T/dead-letters",
	"GET /v1/dead-letters",
	"GET /v1/tenants",
}

// archivedHistory is a dataset in which every event has been delivered, and most are in the archive.
type archivedHistory struct {
	*dataset
	archive archiveService
}

// historyMeasurements share the stores of benchArchivedHistory, which take minutes to fill. small has a tenth of large's events.
var historyMeasurements = []func(b archiveBench, small, large archivedHistory){
	measureArchiveReads,
	measureSearch,
}

// benchArchivedHistory passes far more events through the memory budget than it holds, and then reads them.
func benchArchivedHistory(b archiveBench) {
	events := b.scaleSize(5_000_000)
	small, large := b.createArchivedHistory(events/10), b.createArchivedHistory(events)
	workload := b.formatWorkload("%s events", formatNumber(events))
	b.addMemoryRows(workload, large.archive)

	b.restartService(small.archive)
	b.addRow(workload+": start to ready", b.restartService(large.archive), formatSeconds, lessThan(2), "including the private Redis")
	b.addRow(workload+": reads that miss the first event", float64(b.countMissesOfFirstEvent(large)), formatNumber, atMost(0), "by id, by tag and in the feed, after a restart")
	for _, measure := range historyMeasurements {
		measure(b, small, large)
	}
	b.addServicePeakRow(workload+", reading", large.archive)

	b.restartService(large.archive, "--archive-after", "0s")
	b.waitForEviction(large.archive)
	bound := atMost(600)
	if b.postgres != nil {
		bound = target{}
	}
	b.addRow(b.formatWorkload("disk for a delivered 1 KB event"), b.readDiskBytes(large.archive)/float64(events), formatBytes, bound,
		"with its payload, delivery, attempt and indexes; one event in ten has a tag")
}

// createArchivedHistory delivers this many events over 1,000 tenants. The default tenant has a tenth of them.
func (b archiveBench) createArchivedHistory(events int) archivedHistory {
	s, healthy := b.startArchiveService(), b.startReceiver(endpointConfig{})
	tenants := makeTenantNames(max(10, b.scaleCount(1000)))
	b.createSubscriptions(s.Client, healthy, "healthy", tenants...)
	l := b.newArchiveLoad(events)
	b.publishAndWait(load{events: 1, payloads: l.payloads, extraFields: newConstantFunc(`"tags":["first"],`)}, s.service, healthy)
	d := &dataset{service: s.service, events: events, tenants: tenants, variables: map[string]string{"T": formatTenantPath(defaultTenant)}}
	get := func(path string) *testbed.Response {
		return b.mustRequest(d.Client, http.MethodGet, d.expandVariables(path), nil)
	}
	d.variables["event"] = get("$T/events").Text("items.0.id")
	d.variables["delivery"] = get("$T/events/$event").Text("deliveries.0.id")

	for others := range slices.Chunk(tenants[1:], 9) {
		l.tenants = append(append(l.tenants, defaultTenant), others...)
	}
	l.extraFields = func(i int) string {
		if i%10 != 0 {
			return ""
		}
		return fmt.Sprintf(`"tags":["region:%d"],`, i%3)
	}
	start := time.Now()
	if b.profileDir != "" { // late enough for eviction to have started
		defer time.AfterFunc(b.scaleDuration(20*time.Second), func() { b.startProfile(s.service) }).Stop()
	}
	rate, rejections := b.publishAndDeliver(l, s, healthy)
	b.addRow(b.formatWorkload("%s events over %s tenants through %s: rejected requests", formatNumber(events), formatNumber(len(tenants)), formatMiB(archiveMemoryBudget)),
		float64(rejections), formatNumber, atMost(0), fmt.Sprintf("batches of %d, %s", archiveBatchSize, formatRate(rate)))

	d.variables["midway"] = start.Add(time.Since(start) / 2).UTC().Format(time.RFC3339Nano)
	d.variables["cursor"] = url.QueryEscape(get("$T/events?limit=1&until=$midway").Text("next_cursor"))
	s.waitForStatus("pending", 0)
	return archivedHistory{d, s}
}

// restartService stops the service and its Redis, and returns the seconds from their next start to readiness.
func (b archiveBench) restartService(s archiveService, flags ...string) float64 {
	b.must(s.Terminate())
	start := time.Now()
	s.Launch(flags...)
	b.waitForReady(s.Node)
	return time.Since(start).Seconds()
}

func (b archiveBench) countMissesOfFirstEvent(h archivedHistory) (count int) {
	for path, idField := range map[string]string{"$T/events/$event": "id", "$T/events?tag=first": "items.0.id", "$T/feed": "items.0.id"} {
		if h.Get(h.expandVariables(path)).Text(idField) != h.variables["event"] {
			count++
		}
	}
	return count
}

func measureArchiveReads(b archiveBench, small, large archivedHistory) {
	timings := b.timeProbes(small.dataset, large.dataset, 5*b.rounds, archiveProbes, b.runAPIProbe)
	b.addSlowest(b.formatWorkload("slowest lookup or list page with %s events", formatNumber(large.events)), timings, lessThan(0.020))
	worst := slices.MaxFunc(timings, func(x, y probeTiming) int { return cmp.Compare(x.getGrowthRatio(), y.getGrowthRatio()) })
	b.addRow(b.formatWorkload("such a read's time with ten times the data, at worst"), worst.getGrowthRatio(), formatRatio, atMost(2), worst.String())
}

// benchArchiveRetention publishes at a constant rate for two periods of four times the retention each.
func benchArchiveRetention(b archiveBench) {
	retention := max(3*time.Second, b.scaleDuration(10*time.Second))
	s, healthy := b.startArchiveService("--retention", retention.String(), "--archive-after", "1s"), b.startReceiver(endpointConfig{})
	eventsPerSecond := max(500, b.scaleSize(4000))
	l := b.newArchiveLoad(4 * int(retention.Seconds()) * eventsPerSecond)
	l.tenants = makeTenantNames(b.scaleCount(1000))
	b.createSubscriptions(s.Client, healthy, "healthy", l.tenants...)

	var sizes [2]float64
	for i := range sizes {
		tracked := healthy.trackLoad(l)
		_, err := tracked.newGenerator().PublishAtRate(context.Background(), s.Client, eventsPerSecond/archiveBatchSize)
		b.must(err)
		b.waitForEvents(tracked, l.events)
		sizes[i] = b.readDiskBytes(s)
	}
	b.addRow(b.formatWorkload("disk use under `--retention %v`, after twice the events", retention), sizes[1]/sizes[0], formatRatio, atMost(1.2),
		fmt.Sprintf("%s after %s events at %s, then %s", formatMiB(sizes[0]), formatNumber(l.events), formatRate(float64(eventsPerSecond)), formatMiB(sizes[1])))
}

// benchIdempotencyRecords measures what remains in Redis of archived events with caller-supplied ids.
func benchIdempotencyRecords(b archiveBench) {
	s := b.startArchiveService("--archive-after", "0s")
	l := b.newArchiveLoad(archiveBatchSize)
	measureStoredBytes := func(prefix string) float64 {
		l.extraFields = func(i int) string { return fmt.Sprintf(`"id":"%s-%030d",`, prefix, i) }
		b.publishInOrder(l, s, nil)
		b.waitForEviction(s)
		return b.readStoredBytes(s.service)
	}
	before := measureStoredBytes("warm-up") // Scripts and the tenant are a one-time cost.
	l.events = b.scaleSize(1_000_000)
	size := (measureStoredBytes("order") - before) / float64(l.events)

	path, body := l.newGenerator().BuildRequest(0)
	if count := bytes.Count(b.mustRequest(s.Client, http.MethodPost, path, body).Body, []byte(`"duplicate":true`)); count != archiveBatchSize {
		b.must(fmt.Errorf("repeating the first batch found %d duplicates; expected %d", count, archiveBatchSize))
	}
	b.addRow(b.formatWorkload("Redis' memory for an idempotency record"), size, formatBytes, atMost(40), formatNumber(l.events)+" ids of 36 characters")
}
