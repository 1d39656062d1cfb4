package audit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/audit"
)

func TestSetChanges(t *testing.T) {
	t.Parallel()
	type object = map[string]any
	manyMembers := object{}
	for i := range 17 {
		manyMembers[fmt.Sprint(i)] = "secret"
	}
	for _, c := range []struct {
		before, after any
		expected      string
	}{
		{object{"ordered": true, "headers": object{}}, object{"ordered": true, "filter": ""}, `[]`},
		{object{"retry": object{"cap": "1h", "base": "1s"}}, object{"retry": object{"cap": "2h", "base": "1s"}}, `[{"field":"retry.cap","before":"1h","after":"2h"}]`},
		{object{"headers": object{"A": "1", "B": "2"}}, object{"headers": object{"A": "3"}}, `[{"field":"headers.A","before":"********","after":"********"},{"field":"headers.B","before":"********"}]`},
		{nil, object{"url": "https://u:p@example.com:8443/path?token=1"}, `[{"field":"url","after":"https://********@example.com:8443/********"}]`},
		{nil, object{"unknown_field": "secret", "names": "secret"}, `[{"field":"names","after":"********"},{"field":"unknown_field","after":"********"}]`},
		{nil, object{"metadata": manyMembers}, `[{"field":"metadata","after":"********"}]`},
		{nil, object{"name": strings.Repeat("é", 300)}, `[{"field":"name","after":"\"` + strings.Repeat("é", 255) + `…"}]`},
	} {
		var entry audit.Entry
		entry.SetChanges(c.before, c.after)
		if got := string(audit.Snapshot(entry.Changes)); got != c.expected {
			t.Errorf("%v to %v: got %s, expected %s", c.before, c.after, got, c.expected)
		}
	}
}

func TestSourceAddress(t *testing.T) {
	t.Parallel()
	trustedProxies := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, c := range []struct {
		remoteAddress string
		forwardedFor  []string
		expected      string
	}{
		{"192.0.2.1:1", []string{"198.51.100.1"}, "192.0.2.1"},
		{"10.0.0.1:1", nil, "10.0.0.1"},
		{"10.0.0.1:1", []string{"198.51.100.1, 192.0.2.1, 10.0.0.2"}, "192.0.2.1"},
		{"[::ffff:10.0.0.1]:1", []string{"198.51.100.1", "[2001:db8::1]:443"}, "2001:db8::1"},
		{"10.0.0.1:1", []string{"198.51.100.1, <script>"}, "10.0.0.1"},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.RemoteAddr, request.Header["X-Forwarded-For"] = c.remoteAddress, c.forwardedFor
		var entry audit.Entry
		if entry.SetRequest(audit.NewRequestContext(request, "id"), trustedProxies); entry.SourceAddress != c.expected {
			t.Errorf("%s with X-Forwarded-For %q: got %s, expected %s", c.remoteAddress, c.forwardedFor, entry.SourceAddress, c.expected)
		}
	}
}
