package main

// benchSizes measures Redis memory per record, with one tenant per case. The payloads are incompressible,
// so that compression does not hide any overhead.
func benchSizes(b *bench) {
	const repeatCount = 5
	s := b.startServiceWithoutArchive()
	incompressible := load{events: b.scaleCount(10_000), payloads: newCorpus(b.seed, kb, generateNoiseField)}
	realistic := load{events: incompressible.events, payloads: b.newOrderCorpus(kb)}

	var stored float64
	// measureEventSize returns the bytes that one event adds, after runLoad has brought the load to its final state.
	measureEventSize := func(tenant string, l load, to *receiver, runLoad func(l load, subscriptions []string)) float64 {
		l.tenants = []string{tenant}
		runLoad(l.withBulkBatches(), b.createSubscriptions(s.Client, to, "hook", tenant))
		before := stored
		stored = b.readStoredBytes(s)
		return (stored - before) / float64(l.events)
	}
	measureDelivered := func(tenant string, l load, endpointCount int) float64 {
		to := b.startReceiver(endpointConfig{perTenant: endpointCount})
		return measureEventSize(tenant, l, to, func(l load, _ []string) {
			b.publishAndWait(l, s, to)
			s.waitForStatus("pending", 0)
		})
	}
	deadCount := 0
	measureDead := func(tenant string, attempts int) float64 {
		return measureEventSize(tenant, incompressible, b.startRejectingReceiver(defaultEventType, attempts), func(l load, _ []string) {
			b.must(l.publish(s.Client))
			deadCount += l.events
			s.waitForStatus("dead", deadCount)
		})
	}

	measureDelivered("warm-up", incompressible, 1) // Scripts and per-partition keys are a one-time cost.
	single := measureDelivered("single", incompressible, 1)
	b.addRow("Redis' memory for a delivered 1 KB event, excluding its payload", single-kb, formatBytes, atMost(700), "one delivery; a payload that does not compress")
	b.addRow("Redis' memory for each additional delivery", (measureDelivered("several", incompressible, repeatCount)-single)/(repeatCount-1), formatBytes, atMost(300), "with its one attempt")
	b.addRow("Redis' memory for a delivered 1 KB event of realistic JSON, excluding its payload", measureDelivered("realistic", realistic, 1)-kb, formatBytes, atMost(700), "the payloads of the other rows")

	once := measureDead("once", 1)
	b.addRow("Redis' memory for a dead letter, excluding its payload", once-kb, formatBytes, target{}, "with its event and one attempt")
	b.addRow("Redis' memory for each additional failed attempt", (measureDead("often", repeatCount)-once)/(repeatCount-1), formatBytes, target{}, "status 400 with a one-line body")

	pending := measureEventSize("paused", incompressible, b.startReceiver(endpointConfig{}), func(l load, subscriptions []string) {
		b.pauseSubscriptions(s, subscriptions)
		b.must(l.publish(s.Client))
	})
	b.addRow("Redis' memory for a pending event, excluding its payload", pending-kb, formatBytes, target{}, "one delivery, not yet attempted")
}
