package spectest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/recapito/recapito/test/testutil/spectest"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	const (
		receipt = `{"id":"a","type":"t","timestamp":"2027-01-02T18:00:00.000Z","deliveries":1}`
		problem = `{"title":"t","status":503,"code":"c","detail":"d","request_id":"r"}`
	)
	for name, test := range map[string]struct {
		path              string
		status            int
		contentType, body string
		expectedError     string
	}{
		"as described":   {"events", 202, "json", receipt, ""},
		"other status":   {"events", 201, "json", receipt, "no status 201"},
		"other content":  {"events", 422, "json", problem, "content type"},
		"missing field":  {"events", 202, "json", `{"id":"a"}`, "missing"},
		"wrong type":     {"events", 202, "json", strings.Replace(receipt, ":1}", `:"1"}`, 1), "integer"},
		"bad time":       {"events", 202, "json", strings.Replace(receipt, "T18", " 18", 1), "date-time"},
		"extra field":    {"events/batch", 202, "json", `{"items":[` + strings.Replace(receipt, "{", `{"x":1,`, 1) + `]}`, `"x" is not described`},
		"no Retry-After": {"events", 503, "problem+json", problem, "Retry-After"},
		"unknown route":  {"nothing", 200, "json", `{}`, "no matching"},
	} {
		request := httptest.NewRequest(http.MethodPost, "/v1/tenants/acme/"+test.path, nil)
		err := spectest.Check(request, test.status, http.Header{"Content-Type": {"application/" + test.contentType}}, []byte(test.body))
		if (err == nil) != (test.expectedError == "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%s: got %v, expected %q", name, err, test.expectedError)
		}
	}
}
