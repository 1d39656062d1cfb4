package main

import (
	"bytes"
	"fmt"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// benchBatchedDelivery publishes and delivers in batches. The relay can do neither, so it gets single events.
func benchBatchedDelivery(b *bench) {
	const batchSize = 100
	single, batched := b.startReceiver(endpointConfig{}), b.startReceiver(endpointConfig{settings: testbed.Object{"batch": testbed.Object{"max_events": batchSize}}})
	s, relay, l := b.startService(nil), b.startRelay(nil), b.newDefaultLoad()
	b.createSubscriptions(relay.Client, single, "hook", defaultTenant)
	b.createSubscriptions(s.Client, batched, "hook", defaultTenant)
	reference := variant{"relay with single events", l, relay, single}
	l.batchSize, l.publishers = batchSize, 8
	b.compareRates("batches of 100, published and delivered, against the relay", 1.5, s, variant{"Recapito", l, s.asSender(), batched}, reference)
}

// listLaterIndexes returns the indexes of the events after the first in a batched request.
func (l *trackedLoad) listLaterIndexes(body []byte) (indexes []int, err error) {
	payloadSize := l.payloads.getPayloadSize()
	for {
		body = body[min(bytes.Index(body, []byte(serialPrefix))+payloadSize, len(body)):]
		serial, ok := parseSerial(body)
		if !ok {
			return indexes, nil
		}
		index := serial - l.firstSerial
		if index < 0 || index >= l.events {
			return nil, fmt.Errorf("a batch contains event %d, which is not part of the current load", serial)
		}
		if index%verifyInterval == 0 && !bytes.Contains(body, l.payloads.appendPayload(nil, serial)) {
			return nil, fmt.Errorf("event %d has an altered payload: %.2000s", serial, body)
		}
		indexes = append(indexes, index)
	}
}
