package main

import (
	"context"
	"fmt"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	backlogEventType = "invoice.backlog"
	// hangDuration is long enough for the first attempts to hanging endpoints to time out and the next to start.
	hangDuration = 18 * time.Second
)

func describeLatencies(latencies []float64) string {
	return fmt.Sprintf("median %s, max %s, %s events", formatMillis(median(latencies)), formatMillis(percentile(latencies, 100)), formatNumber(len(latencies)))
}

// benchHangingEndpoints puts half of the hanging endpoints in the healthy endpoint's tenant, and the rest in one tenant each.
func benchHangingEndpoints(b *bench) {
	const half = 100
	eventsPerEndpoint := b.scaleCount(500)
	s := b.startService(nil)
	healthy := b.newHealthyVariant("healthy", s, defaultTenant)
	sameTenant := b.startReceiver(endpointConfig{perTenant: half, hanging: true, settings: filterByType(backlogEventType)})
	otherTenants := b.startReceiver(endpointConfig{hanging: true})
	others := makeTenantNames(1 + half)[1:]
	b.createSubscriptions(s.Client, sameTenant, "hanging", defaultTenant)
	b.createSubscriptions(s.Client, otherTenants, "hanging", others...)

	backlog := load{events: eventsPerEndpoint, payloads: healthy.load.payloads, eventType: newConstantFunc(backlogEventType)}
	b.must(backlog.withBulkBatches().publish(s.Client))
	backlog.events, backlog.tenants = eventsPerEndpoint*half, others
	b.must(backlog.withBulkBatches().publish(s.Client))
	s.waitForStatus("pending", 2*half*eventsPerEndpoint)

	latencies := b.measureLatencies(context.Background(), healthy, 100, b.scaleDuration(hangDuration))
	b.addRow(fmt.Sprintf("p99 at 100/s with %d hanging endpoints that have %s pending deliveries", 2*half, formatNumber(2*half*eventsPerEndpoint)),
		percentile(latencies, 99), formatMillis, lessThan(0.050),
		fmt.Sprintf("%s; %s requests hung", describeLatencies(latencies), formatNumber(sameTenant.CountHung()+otherTenants.CountHung())))
}

func benchBacklogDrain(b *bench) {
	s := b.startService(nil)
	healthy := b.newHealthyVariant("healthy", s, "unrelated")
	busy := b.startReceiver(endpointConfig{})
	subscription := b.createSubscriptions(s.Client, busy, "hook", defaultTenant)
	b.pauseSubscriptions(s, subscription)
	backlog := busy.trackLoad(load{events: b.scaleCount(500_000), payloads: healthy.load.payloads}.withBulkBatches())
	b.must(backlog.publish(s.Client))

	draining, drained := context.WithCancel(context.Background())
	go func() {
		defer drained()
		_, _ = backlog.waitForEvents(backlog.events, lossTimeout) // A loss is reported below.
	}()
	b.startProfile(s)
	start := time.Now()
	b.resumeSubscriptions(s, subscription)
	latencies := b.measureLatencies(draining, healthy, 100, 5*time.Minute)
	rate := float64(backlog.events) / b.waitForEvents(backlog, backlog.events).Sub(start).Seconds()
	b.addRow(fmt.Sprintf("p99 at 100/s while another tenant drains %s deliveries", formatNumber(backlog.events)),
		percentile(latencies, 99), formatMillis, lessThan(0.100), describeLatencies(latencies)+"; drained at "+formatRate(rate))
}

func benchSlowEndpoints(b *bench) {
	s := b.startService(nil)
	r := variant{"Recapito", b.newDefaultLoad(), s.asSender(), b.startReceiver(endpointConfig{delay: 200 * time.Millisecond})}
	r.load.tenants = makeTenantNames(b.scaleCount(1000))
	b.createSubscriptions(s.Client, r.receiver, "hook", r.load.tenants...)
	batched := r // Single publishes use most of the CPU, so batches isolate the delivery rate.
	batched.name, batched.load.batchSize, batched.load.publishers = "in batches", 10, 8
	outcomes, workload := b.runInterleaved(s, r, batched), formatNumber(len(r.load.tenants))+" endpoints with a 200 ms response time"
	b.addRow(workload, outcomes[0].getMedianRate(), formatRate, atLeast(5000), outcomes[0].String())
	b.addRow("the same, published in batches of 10", outcomes[1].getMedianRate(), formatRate, atLeast(5000), outcomes[1].String())
}

func benchOrdered(b *bench) {
	s := b.startService(nil)
	unordered := b.newHealthyVariant("unordered", s, defaultTenant)
	ordered := variant{"ordered", unordered.load, s.asSender(), b.startReceiver(endpointConfig{settings: testbed.Object{"ordered": true}})}
	ordered.load.tenants = []string{"ordered"}
	ordered.load.extraFields = func(i int) string { return fmt.Sprintf(`"ordering_key":"order-%d",`, i%1000) }
	b.createSubscriptions(s.Client, ordered.receiver, "hook", "ordered")
	b.compareRates("ordered over 1,000 keys, against unordered", 0.5, s, ordered, unordered)
}
