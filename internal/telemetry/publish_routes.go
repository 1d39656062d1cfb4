package telemetry

import "strings"

// matchPublishRoute returns the route and the tenant of a path to which events are posted. route is "" for any other path.
func matchPublishRoute(path string) (route, tenant string) {
	if rest, ok := strings.CutPrefix(path, "/v1/tenants/"); ok {
		if tenant, suffix, _ := strings.Cut(rest, "/"); suffix == "events" || suffix == "events/batch" {
			return "/v1/tenants/{tenant}/" + suffix, tenant
		}
	}
	if rest, ok := strings.CutPrefix(path, "/api/v1/app/"); ok {
		if tenant, suffix, _ := strings.Cut(rest, "/"); suffix == "msg" || suffix == "msg/" {
			return "/api/v1/app/{app_id}/msg", tenant
		}
	}
	if path == "/v1/events/batch" || path == "/v1/broadcasts" {
		return path, ""
	}
	return "", ""
}
