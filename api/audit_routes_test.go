package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/recapito/recapito/api/svix"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// auditedRoutes has the audit actions of a successful request to each route, or "" for a route that changes no settings.
// Every route must be listed, except a GET that changes nothing and reveals no secret.
var auditedRoutes = map[string]string{
	"POST /v1/tenants/{tenant}/events":                               "",
	"POST /v1/tenants/{tenant}/events/batch":                         "",
	"POST /v1/events/batch":                                          "",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/test":              "",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/preview":           "",
	"POST /v1/tenants/{tenant}/events/erase":                         "event.bulk_erased",
	"DELETE /v1/tenants/{tenant}/events/{id}":                        "event.erased",
	"POST /v1/broadcasts":                                            "broadcast.created",
	"POST /v1/broadcasts/{id}/cancel":                                "broadcast.cancelled",
	"POST /v1/tenants/{tenant}/subscriptions":                        "subscription.created",
	"PUT /v1/tenants/{tenant}/subscriptions/{id}":                    "subscription.updated",
	"PATCH /v1/tenants/{tenant}/subscriptions/{id}":                  "subscription.updated",
	"DELETE /v1/tenants/{tenant}/subscriptions/{id}":                 "subscription.deleted",
	"GET /v1/tenants/{tenant}/subscriptions/{id}/secret":             "subscription.secret_read",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/secret/rotate":     "subscription.secret_rotated",
	"DELETE /v1/tenants/{tenant}/subscriptions/{id}/secret/previous": "subscription.previous_secret_deleted",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/pause":             "subscription.paused",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/resume":            "subscription.resumed",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/replay":            "subscription.replayed",
	"POST /v1/tenants/{tenant}/subscriptions/{id}/send-now":          "subscription.retries_sent_now",
	"PUT /v1/subscription-defaults":                                  "subscription_defaults.updated",
	"POST /v1/tenants/{tenant}/deliveries/{id}/resend":               "delivery.resent",
	"POST /v1/tenants/{tenant}/dead-letters/redrive":                 "dead_letter.bulk_redriven",
	"POST /v1/tenants/{tenant}/dead-letters/purge":                   "dead_letter.bulk_purged",
	"DELETE /v1/tenants/{tenant}/dead-letters/{id}":                  "dead_letter.discarded",
	"POST /v1/tenants/{tenant}/dead-letters/{id}/redrive":            "dead_letter.redriven",
	"POST /v1/dead-letters/redrive":                                  "dead_letter.bulk_redriven",
	"DELETE /v1/invalid-messages/{id}":                               "invalid_message.discarded",
	"POST /v1/invalid-messages/{id}/retry":                           "invalid_message.retried",
	"PUT /v1/tenants/{tenant}":                                       "tenant.updated",
	"DELETE /v1/tenants/{tenant}":                                    "tenant.deleted",
	"PUT /v1/event-types/*":                                          "event_type.saved",
	"DELETE /v1/event-types/*":                                       "event_type.deleted",
	"POST /v1/api-keys":                                              "api_key.created",
	"DELETE /v1/api-keys/{id}":                                       "api_key.revoked",
	"POST /v1/tenants/{tenant}/portal-links":                         "portal_link.created",
	"DELETE /v1/tenants/{tenant}/portal-links":                       "portal_link.revoked",
	"PUT /v1/portal-settings":                                        "portal_settings.updated",

	"POST /api/v1/app/{app_id}/msg":                                        "",
	"POST /api/v1/app":                                                     "tenant.created",
	"PUT /api/v1/app/{app_id}":                                             "tenant.updated",
	"PATCH /api/v1/app/{app_id}":                                           "tenant.updated",
	"DELETE /api/v1/app/{app_id}":                                          "tenant.deleted",
	"POST /api/v1/app/{app_id}/endpoint":                                   "subscription.created",
	"PUT /api/v1/app/{app_id}/endpoint/{endpoint_id}":                      "subscription.updated",
	"PATCH /api/v1/app/{app_id}/endpoint/{endpoint_id}":                    "subscription.updated",
	"DELETE /api/v1/app/{app_id}/endpoint/{endpoint_id}":                   "subscription.deleted",
	"GET /api/v1/app/{app_id}/endpoint/{endpoint_id}/secret":               "subscription.secret_read",
	"POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/secret/rotate":       "subscription.secret_rotated",
	"PUT /api/v1/app/{app_id}/endpoint/{endpoint_id}/headers":              "subscription.updated",
	"PATCH /api/v1/app/{app_id}/endpoint/{endpoint_id}/headers":            "subscription.updated",
	"POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/recover":             "dead_letter.bulk_redriven",
	"POST /api/v1/app/{app_id}/endpoint/{endpoint_id}/replay-missing":      "subscription.replayed",
	"POST /api/v1/event-type":                                              "event_type.saved",
	"PUT /api/v1/event-type/{event_type_name}":                             "event_type.saved",
	"PATCH /api/v1/event-type/{event_type_name}":                           "event_type.saved",
	"DELETE /api/v1/event-type/{event_type_name}":                          "event_type.saved", // archives it
	"DELETE /api/v1/app/{app_id}/msg/{msg_id}/content":                     "event.erased",
	"POST /api/v1/app/{app_id}/msg/{msg_id}/endpoint/{endpoint_id}/resend": "delivery.resent",
	"POST /api/v1/auth/app-portal-access/{app_id}":                         "portal_link.created",
	"POST /api/v1/auth/app/{app_id}/expire-all":                            "portal_link.revoked",
}

// seededSecret is the signing secret of the seeded subscription. seededHeader is the value of its header.
const seededSecret, seededHeader = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", "confidential-header-value"

type credential struct{ role, tenant string }

// walkedCredentials has every role, without a tenant, in the tenant acme and in another one. "link" is a portal link.
var walkedCredentials = []credential{
	{"publish", ""}, {"read", ""}, {"metrics", ""},
	{"admin", "other"}, {"publish", "other"}, {"read", "other"}, {"subscriber", "other"}, {"link", "other"},
	{"publish", "acme"}, {"read", "acme"}, {"subscriber", "acme"}, {"link", "acme"}, {"admin", "acme"}, {"admin", ""},
}

// routeWalk sends a request to each route with each credential, and collects the audit entry that each should have.
type routeWalk struct {
	*node
	client   testbed.Client
	keys     map[credential]string
	ids      map[string]string        // by the path segment that precedes a parameter
	expected map[string]expectedEntry // by request id
}

type expectedEntry struct {
	label, action string
	credential
}

func TestEveryRouteWithEveryRoleHasItsAuditEntry(t *testing.T) {
	t.Parallel()
	documentation, err := os.ReadFile("../docs/audit.md")
	for route, action := range auditedRoutes {
		if action != "" && !strings.Contains(string(documentation), "`"+action+"`") {
			t.Errorf("docs/audit.md does not list %s, the action of %s; error: %v", action, route, err)
		}
	}
	for name, getHandler := range map[string]func(*node) http.Handler{
		"native": func(n *node) http.Handler { return n.handler },
		"svix":   func(n *node) http.Handler { return svix.New(svix.Config{Service: n.service}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			server := httptest.NewServer(getHandler(n))
			t.Cleanup(server.Close)
			w := &routeWalk{node: n, client: testbed.NewClient(t, server.URL, ""), keys: map[credential]string{}, expected: map[string]expectedEntry{}}
			err := chi.Walk(getHandler(n).(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
				if method != http.MethodHead && !strings.HasSuffix(pattern, "/") {
					w.walkRoute(method, pattern)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			w.checkEntries()
		})
	}
}

func (w *routeWalk) walkRoute(method, pattern string) {
	route := method + " " + pattern
	action, isClassified := auditedRoutes[route]
	if !isClassified && method != get {
		w.t.Errorf("%s is not in auditedRoutes; add it with its audit action", route)
	}
	isSeeded := false
	for _, key := range walkedCredentials {
		if !isSeeded {
			w.seedResources(pattern)
		}
		requestID := fmt.Sprint("walk-", len(w.expected))
		response := w.client.WithKey(w.getKey(key)).WithHeader("X-Request-Id", requestID).Do(method, w.buildPath(pattern), w.buildBody(method, pattern))
		expected := expectedEntry{label: fmt.Sprintf("%s by %v, with status %d", route, key, response.Status), credential: key}
		isAllowed := response.Status/100 == 2
		if isAllowed {
			expected.action = action
		}
		w.checkResponse(pattern, expected, response)
		w.expected[requestID], isSeeded = expected, !isAllowed || action == "" || method == get
		if expected.action == "tenant.deleted" || expected.action == "portal_link.revoked" {
			clear(w.keys)
		}
	}
}

func (w *routeWalk) checkResponse(pattern string, expected expectedEntry, response *testbed.Response) {
	isAllowed, body := response.Status/100 == 2, string(response.Body)
	resource, _, _ := strings.Cut(expected.action, ".")
	switch {
	case !isAllowed && (expected.credential == credential{"admin", ""} || response.Status != 403 && response.Status != 404):
		w.t.Errorf("%s: %s; expected success, or 403 or 404 for a restricted key", expected.label, body)
	case expected.tenant == "other" && response.Status != 404 && (strings.Contains(pattern, "{tenant}") || strings.Contains(pattern, "{app_id}")):
		w.t.Errorf("%s: expected 404 for another tenant's key", expected.label)
	case expected.action != "" && expected.role != "admin" && !slices.Contains(changeableResources[expected.role], resource):
		w.t.Errorf("%s: expected that this role cannot cause %s", expected.label, expected.action)
	case expected.action == "" && (strings.Contains(body, seededSecret) || strings.Contains(body, seededHeader)):
		w.t.Errorf("%s reveals a secret without an audit entry: %s", expected.label, body)
	}
}

var changeableResources = map[string][]string{
	"publish":    {"broadcast"},
	"subscriber": {"subscription", "delivery", "dead_letter"},
	"link":       {"subscription", "delivery", "dead_letter"},
}

// checkEntries compares the whole log with the requests.
func (w *routeWalk) checkEntries() {
	actions := map[string]string{}
	for paging := (webhook.Paging{Limit: 500}); ; {
		page, err := w.store.ListAuditEntries(w.t.Context(), audit.Filter{}, paging)
		if err != nil {
			w.t.Fatal(err)
		}
		for _, entry := range page.Items {
			expected, isWalked := w.expected[entry.RequestID]
			actions[entry.RequestID] = strings.TrimSpace(entry.Action + " " + actions[entry.RequestID])
			if isWalked && (entry.Actor.Role != strings.Replace(expected.role, "link", "subscriber", 1) || entry.Actor.ID == "" ||
				entry.SourceAddress != "127.0.0.1" || expected.tenant != "" && entry.Tenant != expected.tenant) {
				w.t.Errorf("%s has the entry %+v; expected its actor, address and tenant", expected.label, entry)
			}
		}
		if paging.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	for requestID, expected := range w.expected {
		if actions[requestID] != expected.action {
			w.t.Errorf("%s has the audit actions %q; expected %q", expected.label, actions[requestID], expected.action)
		}
	}
}

func (w *routeWalk) getKey(key credential) string {
	if w.keys[key] == "" && key.role == "link" {
		w.keys[key] = w.newPortalClient(key.tenant).Key
	} else if w.keys[key] == "" {
		w.keys[key] = w.newKeyClient(key.role, key.tenant).Key
	}
	return w.keys[key]
}

// seedResources creates what a request to pattern needs to succeed and to change something.
func (w *routeWalk) seedResources(pattern string) {
	matches := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(pattern, text) })
	}
	w.ids = map[string]string{"tenants": "acme", "app": "acme", "app-portal-access": "acme", "subscriptions": "shop", "endpoint": "shop"}
	switch {
	case matches("event-type"):
		w.ids["event-type"], w.ids["event-types"] = "spare", "spare"
		w.Do(put, "/v1/event-types/spare", "{}").ExpectStatus(200)
	case matches("invalid-messages"):
		w.ids["invalid-messages"] = w.seedInvalidMessage()
	case matches("broadcasts/"):
		w.ids["broadcasts"] = w.Post("/v1/broadcasts", object{"type": "spare", "data": 1}).ExpectStatus(202).Text("id")
	case matches("api-keys/"):
		w.ids["api-keys"] = w.Post("/v1/api-keys", object{"name": "spare", "role": "read"}).ExpectStatus(201).Text("id")
	case strings.HasSuffix(pattern, "{tenant}"), strings.HasSuffix(pattern, "{app_id}"):
		w.Do(put, acme, "{}")
	case matches("{tenant}", "{app_id}"):
		w.Do(remove, acme+"/subscriptions/shop", nil)
		w.Subscribe("acme", w.receiver.URL, object{
			"id": "shop", "secret": seededSecret, "headers": object{"X-Token": seededHeader}, "event_types": []string{"seeded"}, "retry": object{"max_attempts": 1},
		})
	}
	if matches("events/{id}", "deliveries/", "dead-letters/{id}", "{msg_id}", "/recover") {
		w.startDispatcher()
		w.receiver.SetStatus(400)
		eventID := w.Publish("acme", "seeded", "{}")
		deliveryID := w.WaitForValue(acme+"/events/"+eventID, "deliveries.0.status", "dead").Text("deliveries.0.id")
		w.ids["events"], w.ids["msg"], w.ids["deliveries"], w.ids["dead-letters"] = eventID, eventID, deliveryID, deliveryID
		w.ids["attempt"] = "atmpt_1_" + deliveryID
	}
}

func (w *routeWalk) buildPath(pattern string) string {
	path := operation{pattern: strings.Replace(pattern, "*", "{type}", 1)}.buildPath("acme", w.ids)
	if pattern == "/v1/events" {
		return path + "?tag=a"
	}
	return path
}

// buildBody returns a valid body. For the native API it is the spec's example, without what prevents a repeated change.
func (w *routeWalk) buildBody(method, pattern string) any {
	uniqueName := fmt.Sprint("name", len(w.expected))
	if strings.HasPrefix(pattern, svix.PathPrefix) {
		return w.buildSvixBody(method, pattern[strings.LastIndex(pattern, "/")+1:], uniqueName)
	}
	for _, o := range listOperations() {
		example, isObject := o.getExampleBody().(map[string]any)
		if o.method != method || o.pattern != strings.Replace(pattern, "*", "{type}", 1) || !isObject {
			continue
		}
		body := object{}
		for field, value := range example {
			if field != "id" && field != "dry_run" {
				body[field] = value
			}
		}
		if body["url"] != nil {
			body = object{"url": w.receiver.URL, "event_types": []string{uniqueName}}
		}
		return body
	}
	return nil
}

func (w *routeWalk) buildSvixBody(method, lastSegment, uniqueName string) any {
	if method == get || method == remove {
		return nil
	}
	endpoint, since := object{"url": w.receiver.URL, "description": uniqueName, "filterTypes": []string{uniqueName}}, time.Now().Add(-time.Hour)
	body, hasFields := map[string]object{
		"app": {"name": uniqueName}, "{app_id}": {"name": uniqueName}, "endpoint": endpoint, "{endpoint_id}": endpoint,
		"headers": {"headers": object{"X-Name": uniqueName}}, "recover": {"since": since}, "replay-missing": {"since": since},
		"event-type": {"name": uniqueName, "description": "a"}, "{event_type_name}": {"description": uniqueName},
		"msg": {"eventType": "spare", "payload": object{}},
	}[lastSegment]
	if !hasFields || method == post && lastSegment == "{app_id}" {
		return "{}"
	}
	return body
}
