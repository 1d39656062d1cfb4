package main

import (
	"fmt"
	"net/http"
	"time"
)

func benchCrossTenantBatches(b *bench) {
	s, r := b.startService(nil), b.startReceiver(endpointConfig{})
	tenants := makeTenantNames(b.scaleCount(1000))
	b.createSubscriptions(s.Client, r, "hook", tenants...)

	singleTenant := b.newDefaultLoad()
	singleTenant.batchSize, singleTenant.publishers = 100, 8
	crossTenant := singleTenant
	crossTenant.namesTenants = true
	crossTenant.extraFields = func(index int) string { return `"tenant":"` + tenants[index%len(tenants)] + `",` }
	b.compareRates(fmt.Sprintf("batches of 100 across %s tenants, against one tenant", formatNumber(len(tenants))), 0.8, s,
		variant{"cross-tenant", crossTenant, s.asSender(), r}, variant{"one tenant", singleTenant, s.asSender(), r})
}

// benchBroadcast measures until the event is stored in every tenant, while it is being delivered.
func benchBroadcast(b *bench) {
	s, r := b.startService(nil), b.startReceiver(endpointConfig{})
	tenants := makeTenantNames(b.scaleCount(10_000))
	b.createSubscriptions(s.Client, r, "hook", tenants...)
	var durations []float64
	for range b.rounds {
		// Each tenant receives the same event, so the tracker counts one delivery and ignores the duplicates.
		tracked, start := r.trackLoad(load{events: 1, payloads: b.newOrderCorpus(kb)}), time.Now()
		id := b.mustRequest(s.Client, http.MethodPost, "/v1/broadcasts", string(tracked.appendEvent(nil, 0))).Text("id")
		broadcast := s.WaitForValue("/v1/broadcasts/"+id, "status", "completed")
		durations = append(durations, time.Since(start).Seconds())
		if count := broadcast.Int("deliveries"); count != len(tenants) {
			b.must(fmt.Errorf("the broadcast created %d deliveries; expected %d", count, len(tenants)))
		}
		b.waitForEvents(tracked, 1)
		s.waitForStatus("pending", 0)
	}
	b.addRow(fmt.Sprintf("a broadcast of 1 KB to %s tenants, until it is stored", formatNumber(len(tenants))),
		median(durations), formatSeconds, atMost(5), "the slowest took "+formatSeconds(percentile(durations, 100)))
}
