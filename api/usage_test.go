package api_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestUsageAsJSONAndCSV(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, tenant := range []string{"acme", "acme", "-formula"} {
		n.Post("/v1/tenants/"+tenant+"/events", object{"type": "note", "data": 123}).ExpectStatus(202)
	}
	first := n.Get("/v1/usage?limit=1").ExpectStatus(200)
	date := first.Text("items.0.date")
	if next := n.Get("/v1/usage?cursor=" + first.Text("next_cursor")).ExpectStatus(200); next.Int("items.0.bytes") != 6 {
		t.Errorf("the second page is %s; expected 6 bytes", next.Body)
	}
	const header = "tenant,date,events,bytes,deliveries,attempts\n"
	for path, expected := range map[string]string{
		"/v1/usage?format=csv&from=" + date + "&to=" + date: fmt.Sprintf("'-formula,%s,1,3,0,0\nacme,%[1]s,2,6,0,0\n", date),
		"/v1/tenants/acme/usage?format=csv&interval=month":  "acme," + date[:len("2027-01")] + "-01,2,6,0,0\n",
		"/v1/usage?format=csv&to=2020-01-01":                "",
		"/v1/tenants/absent/usage?format=csv":               "",
	} {
		if body := string(n.Get(path).ExpectStatus(200).Body); body != header+expected {
			t.Errorf("%s: got %q; expected %q", path, body, header+expected)
		}
	}
	for query, expected := range map[string]string{
		"from=2027-02-30": "from must be a date", "to=0001-01-01": "to must be a date", "from=2027-01-02&to=2027-01-01": "to must not be before 2027-01-02",
		"interval=week": "day or month", "format=xml": "json or csv", "format=csv&limit=5": "has all rows",
	} {
		if detail := n.Get("/v1/usage?" + query).ExpectStatus(422).Text("detail"); !strings.Contains(detail, expected) {
			t.Errorf("%s: got %q; expected it to contain %q", query, detail, expected)
		}
	}
}
