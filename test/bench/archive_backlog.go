package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// backlogFixture is a tenant with an ordered endpoint that will have an outage, and a healthy endpoint.
type backlogFixture struct {
	archiveService
	ordered      *receiver
	subscription []string // of ordered
	healthy      variant
	load         load
	liveRate     float64 // of ordered, before the outage
}

// getOrderingKey returns one of 1,000 keys. Each belongs to one publisher of publishInOrder, which fixes its order.
func getOrderingKey(index int) int {
	const keysPerPublisher = 1000 / archivePublishers
	request := index / archiveBatchSize
	indexInPublisher := request/archivePublishers*archiveBatchSize + index%archiveBatchSize
	return request%archivePublishers*keysPerPublisher + indexInPublisher%keysPerPublisher
}

func (b archiveBench) startBacklogFixture() backlogFixture {
	settings := filterByType(backlogEventType)
	settings["ordered"] = true
	f := backlogFixture{archiveService: b.startArchiveService(), ordered: b.startReceiver(endpointConfig{settings: settings})}
	f.subscription = b.createSubscriptions(f.Client, f.ordered, "ordered", defaultTenant)
	f.healthy = b.newHealthyVariant("healthy", f.service, defaultTenant)

	f.load = b.newArchiveLoad(b.scaleCount(150_000))
	f.load.eventType, f.load.getOrderingKey = newConstantFunc(backlogEventType), getOrderingKey
	f.load.extraFields = func(i int) string { return fmt.Sprintf(`"ordering_key":"order-%d",`, getOrderingKey(i)) }
	f.liveRate, _ = b.publishAndDeliver(f.load, f.archiveService, f.ordered)
	f.waitForStatus("pending", 0)
	f.load.events = b.scaleSize(2_000_000)
	return f
}

func benchArchivedBacklog(b archiveBench) {
	f := b.startBacklogFixture()
	b.pauseSubscriptions(f.service, f.subscription)
	workload := b.formatWorkload("%s deliveries to a paused ordered endpoint", formatNumber(f.load.events))
	backlog := b.fillBacklog(workload, f, "pending")
	b.drainBacklog(workload, f, backlog, func() { b.resumeSubscriptions(f.service, f.subscription) })
}

func benchArchivedDeadLetters(b archiveBench) {
	f := b.startBacklogFixture()
	f.ordered.isGone.Store(true)
	workload := b.formatWorkload("%s dead letters of a disabled ordered endpoint", formatNumber(f.load.events))
	backlog := b.fillBacklog(workload, f, "dead")
	f.ordered.isGone.Store(false)
	b.drainBacklog(workload, f, backlog, func() {
		b.resumeSubscriptions(f.service, f.subscription)
		for body := (testbed.Object{}); body["cursor"] != ""; {
			body["cursor"] = b.mustRequest(f.Client, http.MethodPost, formatTenantPath(defaultTenant)+"/dead-letters/redrive", body).Text("next_cursor")
		}
	})
}

// fillBacklog publishes f.load, and waits until statusField of /v1/status counts all its deliveries.
func (b archiveBench) fillBacklog(workload string, f backlogFixture, statusField string) *trackedLoad {
	backlog, start := f.ordered.trackLoad(f.load), time.Now()
	var rejections int
	b.addHealthyLatencyRow(workload+": a healthy endpoint's p99 while they are published", f, func() {
		rejections = b.publishInOrder(backlog.load, f.archiveService, nil)
	})
	b.addRow(workload+": rejected requests", float64(rejections), formatNumber, atMost(0),
		"published at "+formatRate(float64(backlog.events)/time.Since(start).Seconds()))
	f.waitForStatus(statusField, backlog.events)
	return backlog
}

// drainBacklog calls release, and waits for every delivery.
func (b archiveBench) drainBacklog(workload string, f backlogFixture, backlog *trackedLoad, release func()) {
	var rate float64
	b.startProfile(f.service)
	b.addHealthyLatencyRow(workload+": a healthy endpoint's p99 while they are delivered", f, func() {
		start := time.Now()
		release()
		rate = float64(backlog.events) / b.waitForEvents(backlog, backlog.events).Sub(start).Seconds()
	})
	counts := loadtest.SumCounts(backlog.tracker)
	b.addRow(workload+": out of their key's order", float64(counts.OutOfOrder), formatNumber, atMost(0),
		fmt.Sprintf("all arrived; 1,000 keys, %s duplicates", formatNumber(counts.Duplicates)))
	b.addRow(workload+": delivery rate, against the live rate", rate/f.liveRate, formatRatio, atLeast(0.7),
		fmt.Sprintf("%s; live %s", formatRate(rate), formatRate(f.liveRate)))
	b.addMemoryRows(workload, f.archiveService)
}

// addHealthyLatencyRow publishes 100 events per second to the healthy endpoint while runWork runs.
func (b archiveBench) addHealthyLatencyRow(workload string, f backlogFixture, runWork func()) {
	const maxDuration = time.Hour
	ctx, cancel := context.WithCancel(context.Background())
	measured := make(chan []float64)
	go func() { measured <- b.measureLatencies(ctx, f.healthy, 100, maxDuration) }()
	runWork()
	cancel()
	latencies := <-measured
	b.addRow(workload, percentile(latencies, 99), formatMillis, lessThan(0.050), describeLatencies(latencies))
}
