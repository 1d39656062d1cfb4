package main

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/loadtest"
)

const (
	secret = "whsec_YmVuY2htYXJrcy1zaWduLXdpdGgtdGhpcy1zZWNyZXQ="

	// One event in verifyInterval has its signatures and payload verified. Verifying all would make the receiver the bottleneck.
	verifyInterval = 61
	// lossTimeout is longer than an attempt's timeout plus its retry delay.
	lossTimeout = 30 * time.Second
)

// trackedLoad is a load and the tracker of its deliveries.
type trackedLoad struct {
	load
	tracker       *loadtest.Tracker
	endpointCount int // deliveries per event
	schemes       []signer.Scheme
}

func newTrackedLoad(l load, endpointCount int, schemes []signer.Scheme) *trackedLoad {
	options := loadtest.TrackerOptions{Endpoints: endpointCount, Events: l.events}
	if l.getOrderingKey != nil {
		options.GetOrderingKey = func(index, endpoint int) (int, bool) { return l.getOrderingKey(index)*endpointCount + endpoint, true }
	}
	return &trackedLoad{l, loadtest.NewTracker(options), endpointCount, schemes}
}

// classifyDelivery identifies the event in a request to endpoint. An event of an earlier load is not recorded.
func (l *trackedLoad) classifyDelivery(endpoint int, header http.Header, body []byte) loadtest.Outcome {
	serial, ok := parseSerial(body)
	index := serial - l.firstSerial
	outcome := loadtest.Outcome{Tracker: l.tracker, Index: index, Endpoint: endpoint}
	switch {
	case !ok || index >= l.events || endpoint >= l.endpointCount:
		outcome.Err = fmt.Errorf("endpoint %d received an event that was never published to it: %.200s", endpoint, body)
	case index < 0:
		outcome.Tracker = nil
	case index%verifyInterval == 0:
		outcome.Err = l.verifyDelivery(serial, header, body)
	}
	return outcome
}

func (l *trackedLoad) verifyDelivery(serial int, header http.Header, body []byte) error {
	for _, scheme := range l.schemes {
		if _, err := (signer.Verifier{Secrets: []string{secret}, Scheme: scheme}).Verify(header, body); err != nil {
			return fmt.Errorf("event %d, scheme %s: %w", serial, scheme, err)
		}
	}
	if !bytes.Contains(body, l.payloads.appendPayload(nil, serial)) {
		return fmt.Errorf("event %d has an altered payload: %.2000s", serial, body)
	}
	return nil
}

// waitForEvents waits for all deliveries of this many events, and returns the time of the last.
func (l *trackedLoad) waitForEvents(events int, idleTimeout time.Duration) (time.Time, error) {
	return l.tracker.WaitForDeliveries(events*l.endpointCount, idleTimeout)
}
