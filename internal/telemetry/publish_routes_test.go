package telemetry

import "testing"

func TestMatchPublishRoute(t *testing.T) {
	t.Parallel()
	for path, expected := range map[string][2]string{
		"/v1/tenants/acme/events/batch": {"/v1/tenants/{tenant}/events/batch", "acme"},
		"/api/v1/app/acme/msg":          {"/api/v1/app/{app_id}/msg", "acme"},
		"/v1/broadcasts":                {"/v1/broadcasts", ""},
		"/v1/tenants/acme/events/erase": {},
		"/api/v1/app/acme/endpoint":     {},
	} {
		if route, tenant := matchPublishRoute(path); [2]string{route, tenant} != expected {
			t.Errorf("%s: route and tenant = %q, %q; expected %q", path, route, tenant, expected)
		}
	}
}
