package main

import (
	"fmt"
	"time"
)

// benchSteadyState is the headline: Redis is as full as it gets, and history leaves it as fast as events arrive.
func benchSteadyState(b *bench) {
	const eventsToFill = 100_000 // about 1.5 times what archiveMemoryBudget holds
	l := b.newDefaultLoad()
	l.events, l.tenants = b.scaleCount(60_000), makeTenantNames(b.scaleCount(1000))
	c := b.newComparison(l, endpointConfig{}, "--memory", fmt.Sprint(b.scaleCount(archiveMemoryBudget-32<<20)+32<<20))
	for _, build := range c.builds {
		build.sender.waitForBackgroundWork = func() time.Time { return b.waitForLastWrite(build.service) }
		filling := build.variant
		filling.load.events = b.scaleCount(eventsToFill)
		b.runIteration(filling)
	}
	b.runComparison("steady state over "+formatNumber(len(l.tenants))+" tenants", comparisonTargets{baseline: 1.25, redisCPU: 0.5}, c)
}

// waitForLastWrite returns when Redis last grew its append-only file by more than an idle service does. A build
// therefore gains nothing by postponing its eviction or trimming until the load has ended.
func (b *bench) waitForLastWrite(s *service) (last time.Time) {
	const quietPeriod, pollInterval, idleBytes = 300 * time.Millisecond, 10 * time.Millisecond, 2000
	previousSize := b.readRedisInfo(s, "Persistence", "aof_current_size")
	for quietSince := time.Now(); time.Since(quietSince) < quietPeriod; {
		time.Sleep(pollInterval)
		size := b.readRedisInfo(s, "Persistence", "aof_current_size")
		if size > previousSize+idleBytes {
			last, quietSince = time.Now(), time.Now()
		}
		previousSize = size
	}
	return last
}
