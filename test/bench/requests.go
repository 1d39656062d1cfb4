package main

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"time"

	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// createSubscriptions subscribes each tenant to the receiver's endpoints, with ids such as name-0. It returns their API paths.
func (b *bench) createSubscriptions(client testbed.Client, r *receiver, name string, tenants ...string) []string {
	paths := make([]string, len(tenants)*r.perTenant)
	b.must(loadtest.RunParallel(len(paths), 32, func(job int) error {
		tenant, endpoint := tenants[job%len(tenants)], job/len(tenants)
		id := fmt.Sprint(name, "-", endpoint)
		body := testbed.Object{"id": id, "url": fmt.Sprintf("%s/%s/%s/%d", r.URL, tenant, name, endpoint), "secret": secret, "signatures": r.schemes}
		maps.Copy(body, r.settings)
		paths[job] = formatTenantPath(tenant) + "/subscriptions/" + id
		_, err := sendRequest(client, http.MethodPost, path.Dir(paths[job]), body)
		return err
	}))
	return paths
}

func (b *bench) pauseSubscriptions(s *service, subscriptions []string) {
	for _, path := range subscriptions {
		b.mustRequest(s.Client, http.MethodPost, path+"/pause", nil)
	}
}

func (b *bench) resumeSubscriptions(s *service, subscriptions []string) {
	for _, path := range subscriptions {
		b.mustRequest(s.Client, http.MethodPost, path+"/resume", nil)
	}
}

// publishAndWait publishes a load and waits for all its deliveries.
func (b *bench) publishAndWait(l load, s *service, to *receiver) {
	tracked := to.trackLoad(l)
	b.must(tracked.publish(s.Client))
	b.waitForEvents(tracked, l.events)
}

// waitForEvents waits for all deliveries of this many events, and returns the time of the last. A loss aborts the run.
func (b *bench) waitForEvents(l *trackedLoad, events int) time.Time {
	last, err := l.waitForEvents(events, lossTimeout)
	b.must(err)
	return last
}

// sendRequest returns an error for a transport failure or a status of 300 or above.
func sendRequest(client testbed.Client, method, path string, body any) (*testbed.Response, error) {
	response, err := client.TryRequest(method, path, body)
	if err == nil && response.Status >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s returned status %d: %.500s", method, path, response.Status, response.Body)
	}
	return response, err
}

// mustRequest is like sendRequest, but aborts the run on an error.
func (b *bench) mustRequest(client testbed.Client, method, path string, body any) *testbed.Response {
	response, err := sendRequest(client, method, path, body)
	b.must(err)
	return response
}
