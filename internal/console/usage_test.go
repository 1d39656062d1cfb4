package console_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestUsagePage(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t)
	page := signInToConsole(t, node, node.Key).get("/console/usage").expect(200, "No usage")
	node.Post("/v1/tenants/acme/events", testbed.Object{"type": "note", "data": 12345}).ExpectStatus(202)
	page.get("/console/usage").expect(200, "acme", "5 B")
	page.get("/console/tenants/acme/usage").expect(200, "5 B")
	page.get("/console/usage?export=csv").expect(200, "tenant,date,events,bytes,deliveries,attempts", "-01,1,5,0,0")
	page.get("/console/usage?from=2027-01-02&to=2027-01-01").expect(422, "To must not be before 2027-01-02")
	page.get("/console/usage?from=soon").expect(422, "From must be a date")
}
