package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const smallTenant = "small-tenant"

// budgetFixture is a service with a low --memory, a large tenant and a small one.
type budgetFixture struct {
	*service
	budget       int
	large, small *receiver
	subscription []string // the large tenant's
	payloads     corpus
}

func (b *bench) startBudgetFixture() budgetFixture {
	mebibytes := max(32, b.scaleCount(128))
	s := budgetFixture{service: b.startServiceWithoutArchive("--memory", fmt.Sprint(mebibytes, "MiB")), budget: mebibytes << 20, payloads: b.newOrderCorpus(4 * kb)}
	s.large, s.small = b.startReceiver(endpointConfig{settings: filterByType(defaultEventType)}), b.startReceiver(endpointConfig{})
	s.subscription = b.createSubscriptions(s.Client, s.large, "hook", defaultTenant)
	b.createSubscriptions(s.Client, s.small, "hook", smallTenant)
	return s
}

func (s budgetFixture) newSmallLoad() load {
	return load{events: 100, payloads: s.payloads, tenants: []string{smallTenant}, publishers: 1}
}

func (b *bench) addRedisPeak(workload string, s budgetFixture, detail string) {
	b.addRow(workload, float64(b.readRedisInfo(s.service, "Memory", "used_memory_peak")), formatMiB, atMost(float64(s.budget)), detail)
}

// benchMemoryBudget sends events that total 8 times the memory budget to a healthy endpoint.
func benchMemoryBudget(b *bench) {
	s := b.startBudgetFixture()
	b.createSubscriptions(s.Client, b.startRejectingReceiver(backlogEventType, 1), "broken", defaultTenant)
	b.must(load{events: 1, payloads: s.payloads, eventType: newConstantFunc(backlogEventType)}.publish(s.Client))
	s.waitForStatus("dead", 1)
	b.publishAndWait(s.newSmallLoad(), s.service, s.small)
	withIDs := s.large.trackLoad(load{events: 500, batchSize: 500, payloads: s.payloads, extraFields: func(i int) string { return fmt.Sprintf(`"id":"client-%d",`, i) }})
	b.must(withIDs.publish(s.Client))
	b.waitForEvents(withIDs, withIDs.events)

	bulk := s.large.trackLoad(load{events: 8 * s.budget / s.payloads.getPayloadSize(), payloads: s.payloads})
	b.startProfile(s.service)
	start := time.Now()
	rejections := b.publishWithRetry(bulk.load, s.service)
	rate := float64(bulk.events) / b.waitForEvents(bulk, bulk.events).Sub(start).Seconds()
	workload := fmt.Sprintf("%s of 4 KB events through a budget of %s", formatMiB(float64(8*s.budget)), formatMiB(float64(s.budget)))
	b.addRow(workload+": rejected requests", float64(rejections), formatNumber, atMost(0), "64 publishers, "+formatRate(rate))
	b.addRedisPeak(workload+": Redis' peak", s, "`used_memory_peak`")

	path, body := withIDs.newGenerator().BuildRequest(0)
	ids := bytes.Count(b.mustRequest(s.Client, http.MethodPost, path, body).Body, []byte(`"duplicate":true`))
	events := b.mustRequest(s.Client, http.MethodGet, formatTenantPath(smallTenant)+"/events?limit=500", nil).Int("items.#")
	deadLetterID := b.mustRequest(s.Client, http.MethodGet, formatTenantPath(defaultTenant)+"/dead-letters", nil).Text("items.0.id")
	deadLetterCount := 0
	if s.Get(formatTenantPath(defaultTenant)+"/dead-letters/"+deadLetterID).Text("event.data.serial") != "" {
		deadLetterCount++
	}
	b.addRow(workload+": older records lost", float64(1-deadLetterCount+s.newSmallLoad().events-events+withIDs.events-ids), formatNumber, atMost(0),
		fmt.Sprintf("kept %d of 1 dead letter, %d of a small tenant's %d events, %d of %d client-supplied ids", deadLetterCount, events, s.newSmallLoad().events, ids, withIDs.events))
}

// publishWithRetry publishes a load, retries each 429 or 503, and returns the number of retries.
func (b *bench) publishWithRetry(l load, s *service) int {
	var rejections atomic.Int64
	generator := l.newGenerator()
	b.must(loadtest.RunParallel(generator.CountRequests(), defaultPublishers, func(n int) error {
		return sendWithRetry(generator, s.Client, n, &rejections)
	}))
	return int(rejections.Load())
}

// sendWithRetry repeats request n after each 429 or 503, and counts those in rejections.
func sendWithRetry(generator *loadtest.Generator, client testbed.Client, n int, rejections *atomic.Int64) error {
	const retryDelay = 100 * time.Millisecond
	for waited := time.Duration(0); ; waited += retryDelay {
		err := generator.SendRequest(client, n)
		if !isBackPressure(err) || waited > lossTimeout {
			return err
		}
		rejections.Add(1)
		time.Sleep(retryDelay)
	}
}

// isBackPressure reports whether err is a 429 or 503 response.
func isBackPressure(err error) bool {
	status := loadtest.GetStatus(err)
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// benchBackPressure publishes to a paused subscription until a request is rejected, or 4 times the budget is sent.
func benchBackPressure(b *bench) {
	s := b.startBudgetFixture()
	b.pauseSubscriptions(s.service, s.subscription)
	bulk := s.large.trackLoad(load{events: 4 * s.budget / s.payloads.getPayloadSize(), payloads: s.payloads})
	generator, accepted := bulk.newGenerator(), make([]bool, bulk.events)
	err := loadtest.RunParallel(bulk.events, defaultPublishers, func(n int) error {
		err := generator.SendRequest(s.Client, n)
		accepted[n] = err == nil
		return err
	})
	if loadtest.GetStatus(err) != http.StatusTooManyRequests {
		b.must(errors.Join(errors.New("publishing to a paused endpoint did not end with 429"), err))
	}
	b.publishAndWait(s.newSmallLoad(), s.service, s.small)

	pending := b.mustRequest(s.Client, http.MethodGet, s.subscription[0], nil).Int("health.pending")
	b.resumeSubscriptions(s.service, s.subscription)
	b.waitForEvents(bulk, pending)
	for n, isAccepted := range accepted {
		if isAccepted && !bulk.tracker.IsDelivered(n, 0) {
			b.must(fmt.Errorf("event %d was accepted, but never delivered", n))
		}
	}
	b.addRedisPeak("a paused endpoint fills a budget of "+formatMiB(float64(s.budget))+": Redis' peak", s,
		fmt.Sprintf("429 after %s events, all delivered after resume; a small tenant could still publish", formatNumber(pending)))
}
