package main

import (
	"fmt"
	"time"
)

// compareWithEmpty runs the same load on a populated service and on an empty one.
func (b *bench) compareWithEmpty(description string, populated *service) {
	b.waitForAOFRewrite(populated)
	b.compareRates("with "+description+", against empty", 0.8, populated,
		b.newHealthyVariant("populated", populated, defaultTenant), b.newHealthyVariant("empty", b.startService(nil), defaultTenant))
}

// benchBacklog spreads the backlog over 20 tenants, including the measured one. Half is paused and half is scheduled.
func benchBacklog(b *bench) {
	s := b.startService(nil)
	waiting := b.startReceiver(endpointConfig{perTenant: 5, settings: filterByType(backlogEventType)})
	tenants := makeTenantNames(20)
	half := load{events: b.scaleCount(200_000), payloads: b.newOrderCorpus(kb), eventType: newConstantFunc(backlogEventType), tenants: tenants[:10]}
	b.pauseSubscriptions(s, b.createSubscriptions(s.Client, waiting, "paused", half.tenants...))
	b.must(half.withBulkBatches().publish(s.Client))

	half.tenants = tenants[10:]
	half.extraFields = newConstantFunc(`"deliver_at":"` + time.Now().Add(24*time.Hour).Format(time.RFC3339) + `",`)
	b.createSubscriptions(s.Client, waiting, "scheduled", half.tenants...)
	b.must(half.withBulkBatches().publish(s.Client))

	pending := 2 * half.events * waiting.perTenant
	s.waitForStatus("pending", pending)
	b.compareWithEmpty(formatNumber(pending)+" deliveries pending", s)
	b.recordPeakMemory(s)
}

// benchManySubscriptions first delivers to every subscription, so that all are cached during the measurement.
func benchManySubscriptions(b *bench) {
	s := b.startService(nil)
	tenants := makeTenantNames(b.scaleCount(10_000))
	all := variant{"Recapito", load{events: len(tenants), payloads: b.newOrderCorpus(kb), eventType: newConstantFunc(backlogEventType), tenants: tenants},
		s.asSender(), b.startReceiver(endpointConfig{perTenant: 10, settings: filterByType(backlogEventType)})}
	count := all.countDeliveries()
	subscriptions := formatNumber(count) + " subscriptions"

	before, start := b.readStoredBytes(s), time.Now()
	b.createSubscriptions(s.Client, all.receiver, "hook", tenants...)
	rate := float64(count) / time.Since(start).Seconds()
	b.addRow("Redis' memory for a subscription", (b.readStoredBytes(s)-before)/float64(count), formatBytes, target{},
		"10 per tenant, created at "+formatRate(rate))

	first := result{all, []iteration{b.runIteration(all)}}
	b.addRow("one delivery to each of "+subscriptions, first.getMedianRate(), formatRate, target{}, first.String())
	b.compareWithEmpty(subscriptions, s)
	b.recordPeakMemory(s)

	time.Sleep(b.scaleDuration(2 * time.Second))
	service, redis, start := b.readCPUSeconds(s.PID()), b.readCPUSeconds(s.redisPID), time.Now()
	time.Sleep(b.scaleDuration(10 * time.Second))
	seconds := time.Since(start).Seconds()
	service, redis = (b.readCPUSeconds(s.PID())-service)/seconds, (b.readCPUSeconds(s.redisPID)-redis)/seconds
	b.addRow("idle with "+subscriptions, service+redis, formatCPUShare, lessThan(0.01),
		fmt.Sprintf("service %s, Redis %s; resident size %s", formatCPUShare(service), formatCPUShare(redis), formatMB(b.mustReadMemory(s.PID()).current)))
}
