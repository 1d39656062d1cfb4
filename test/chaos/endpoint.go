package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/loadtest"
)

func formatSecret(tenant, subscription int) string {
	return fmt.Sprint("the-secret-of-", formatTenantName(tenant), "-", subscriptionNames[subscription])
}

func formatEndpointPath(tenant int, name string) string {
	return "/" + formatTenantName(tenant) + "/" + name
}

// endpoint is the destination of one subscription.
type endpoint struct {
	seed                 uint64
	tenant, subscription int
	tracker              *loadtest.Tracker
}

// classifyRequest validates every request. Of the valid ones, it fails 3% and delays 2%.
func (ep endpoint) classifyRequest(request *http.Request, body []byte) loadtest.Outcome {
	e, laterIndexes, err := ep.validateRequest(request.Header, body)
	outcome := loadtest.Outcome{Tracker: ep.tracker, Index: e.index, LaterIndexes: laterIndexes, Endpoint: ep.subscription, Err: err}
	if err != nil {
		return outcome
	}
	attempt, _ := strconv.Atoi(request.Header.Get("X-Webhook-Attempt"))
	switch hash := e.hashForPurpose(attempt*subscriptionsPerTenant+ep.subscription) % 10_000; {
	case hash < 1:
		outcome.Action = loadtest.Hang
	case hash < 20:
		outcome.Action = loadtest.Abort
	case hash < 300:
		outcome.Action = loadtest.Fail
	case hash < 500:
		time.Sleep(100 * time.Millisecond) // so that requests are in flight during every fault
	}
	return outcome
}

// validateRequest checks the signature and the events of a request. It returns the first, and the indexes of any others.
func (ep endpoint) validateRequest(header http.Header, body []byte) (first event, laterIndexes []int, err error) {
	if err = signer.Verify(header, body, formatSecret(ep.tenant, ep.subscription)); err != nil {
		return first, nil, err
	}
	if isBatched(ep.tenant) {
		return ep.validateBatch(header.Get("X-Webhook-Id"), body)
	}
	first, err = ep.validateEvent(header.Get("X-Webhook-Id"), body)
	return first, nil, err
}

// validateEvent checks the routing and the body of one event.
func (ep endpoint) validateEvent(id string, body []byte) (event, error) {
	e := event{seed: ep.seed}
	if _, err := fmt.Sscanf(id, "e-%d-%d", &e.tenant, &e.index); err != nil {
		return e, fmt.Errorf("parse event id %q: %w", id, err)
	}
	if e.tenant != ep.tenant || !e.isRoutedTo(ep.subscription) {
		return e, fmt.Errorf("event %s was sent to the wrong subscription", id)
	}
	if string(body) != e.buildExpectedBody() {
		return e, fmt.Errorf("event %s has an altered body: %.200s", id, body)
	}
	return e, nil
}
