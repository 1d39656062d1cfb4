package console_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestOverviewCountsAllUnhealthyEndpoints(t *testing.T) {
	t.Parallel()
	node, failing := testbed.Start(t), testbed.NewReceiver(t)
	failing.SetStatus(400)
	for i := range 27 {
		node.Subscribe("acme", failing.URL, object{"id": fmt.Sprint("failing", i), "retry": object{"schedule": []string{"1h"}}})
	}
	recovered := addFailingEndpoint(t, node, "globex", "recovered")
	node.Publish("acme", "order.paid", "1")
	node.Publish("globex", "order.paid", "1")
	waitForDeadLetters(node, "globex", 1)
	recovered.SetStatus(200)
	node.Publish("globex", "order.paid", "2")
	node.WaitForValue("/v1/tenants/globex/subscriptions/recovered", "health.state", "healthy")
	node.WaitForValue("/v1/status", "troubled_count", "28")
	node.Subscribe("_system", recovered.URL, nil)

	browser := signInToConsole(t, node, node.Key)
	first := browser.get("/console").expect(200, "28 unhealthy endpoints", "2 tenants").followLink("View all 28")
	links := slices.Concat(first.getRowLinks(), first.followLink("Next page").getRowLinks())
	if len(links) != 28 || links[27] != "/console/tenants/globex/endpoints/recovered" || len(slices.Compact(slices.Sorted(slices.Values(links)))) != 28 {
		t.Errorf("the list is %v; expected 28 endpoints, ending with the recovered one", links)
	}
	node.Post("/v1/tenants/globex/dead-letters/purge", object{}).ExpectStatus(200)
	browser.get("/console").expect(200, "27 unhealthy endpoints")
	browser.get("/console/tenants/Acme/deliveries").expect(200, "Tenant “Acme” does not exist.")
}
