package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// livenessProbes detects when deliveries resume. Each tenant has a rate-limited subscription whose endpoint rejects
// every request, so a delivery is always due, even while publishing fails.
type livenessProbes struct {
	mu             sync.Mutex
	since          time.Time
	firstRequestAt map[int]time.Time // time of each tenant's first request after since
}

const (
	probesPerSecond = 4
	probeEventCount = 20 * probesPerSecond // each has one byte of data
)

func startLivenessProbe(client testbed.Client, tenant int, url string) {
	client.Subscribe(formatTenantName(tenant), url, testbed.Object{
		"id": "probe", "event_types": []string{"probe"}, "rate_limit": testbed.Object{"count": probesPerSecond, "per": "1s"},
		"retry": testbed.Object{"base": "10ms", "cap": "10ms", "max_attempts": 100},
	})
	// At 100 attempts each, these last for over half an hour.
	events := slices.Repeat([]testbed.Object{{"type": "probe", "data": 0}}, probeEventCount)
	client.Post("/v1/tenants/"+formatTenantName(tenant)+"/events/batch", testbed.Object{"events": events}).ExpectStatus(http.StatusAccepted)
}

func (p *livenessProbes) newClassifier(tenant int) loadtest.Classifier {
	return func(*http.Request, []byte) loadtest.Outcome {
		p.mu.Lock()
		defer p.mu.Unlock()
		if _, seen := p.firstRequestAt[tenant]; !seen && p.firstRequestAt != nil {
			p.firstRequestAt[tenant] = time.Now()
		}
		return loadtest.Outcome{Action: loadtest.Reject}
	}
}

// measureRecovery returns the time from now until every tenant's endpoint has received a request.
func (p *livenessProbes) measureRecovery(t testbed.T, tenants int) (slowest time.Duration) {
	p.mu.Lock()
	p.since, p.firstRequestAt = time.Now(), map[int]time.Time{}
	p.mu.Unlock()
	testbed.WaitUntil(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.firstRequestAt) < tenants {
			return fmt.Errorf("delivery has resumed for only %d of %d tenants", len(p.firstRequestAt), tenants)
		}
		for _, at := range p.firstRequestAt {
			slowest = max(slowest, at.Sub(p.since))
		}
		return nil
	})
	return slowest
}
