package main

import (
	"fmt"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// benchStartup times first starts, which include generating the keys and starting Redis, and measures idle memory.
func benchStartup(b *bench) {
	var starts []float64
	var node *testbed.Node
	for range b.rounds {
		node = testbed.New(b, testbed.Options{Private: true})
		start := time.Now()
		node.Launch()
		b.waitForReady(node)
		starts = append(starts, time.Since(start).Seconds())
	}
	b.addRow("start to ready, empty", median(starts), formatSeconds, atMost(1), "slowest "+formatSeconds(percentile(starts, 100)))
	time.Sleep(b.scaleDuration(2 * time.Second))
	memory := b.mustReadMemory(node.PID())
	b.addRow("the service's memory, idle", memory.current, formatMB, atMost(50e6),
		"resident size, with an empty store; "+formatMB(memory.fileBacked)+" of it is the executable's page cache")
}

// benchMaxPayloads queues deliveries that total several times the service's memory target.
func benchMaxPayloads(b *bench) {
	s := b.startService(nil)
	to := b.startReceiver(endpointConfig{perTenant: 10, hanging: true})
	tenants := makeTenantNames(b.scaleCount(100))
	b.createSubscriptions(s.Client, to, "hanging", tenants...)
	l := load{events: 5 * len(tenants), payloads: b.newOrderCorpus(1 << 20), tenants: tenants}
	b.must(l.publish(s.Client))
	s.waitForStatus("pending", l.events*to.perTenant)
	time.Sleep(b.scaleDuration(hangDuration))
	b.addRow("the service's memory with 1 MiB payloads to hanging endpoints", b.mustReadMemory(s.PID()).peak, formatMB, atMost(1e9),
		fmt.Sprintf("peak resident size; %s deliveries to %s endpoints, %s requests hung",
			formatNumber(l.events*to.perTenant), formatNumber(len(tenants)*to.perTenant), formatNumber(to.CountHung())))
}
