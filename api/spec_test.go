package api_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"

	"github.com/recapito/recapito/test/testutil/spectest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// operation is one method and path of the spec.
type operation struct {
	method, pattern string
	*openapi3.Operation
}

// listOperations returns the spec's operations, with destructive ones last.
func listOperations() (all []operation) {
	paths := spectest.Spec().Paths.Map()
	for _, method := range []string{get, put, patch, post, remove} {
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(paths))) {
			if specified := paths[pattern].GetOperation(method); specified != nil {
				all = append(all, operation{method, pattern, specified})
			}
		}
	}
	return all
}

func (o operation) isPublic() bool { return o.Security != nil }

func (o operation) allowsRole(role string) bool {
	roles, _ := o.Extensions["x-roles"].([]any)
	return slices.Contains(roles, any(role))
}

// buildPath substitutes the pattern's parameters. ids maps a collection, such as "events", to the id of one of its items.
func (o operation) buildPath(tenant string, ids map[string]string) string {
	parts := strings.Split(o.pattern, "/")
	for i, part := range parts {
		switch {
		case part == "{tenant}":
			parts[i] = tenant
		case strings.HasPrefix(part, "{"):
			if parts[i] = ids[parts[i-1]]; parts[i] == "" {
				parts[i] = "absent"
			}
		}
	}
	return strings.Join(parts, "/")
}

func (o operation) getExampleBody() any {
	if o.RequestBody == nil {
		return nil
	}
	return o.RequestBody.Value.Content.Get("application/json").Example
}

// seedTenant creates a subscription, an event and a dead letter, and returns their IDs by collection.
func (n *node) seedTenant(tenant string) map[string]string {
	subscription, deadLetterIDs := n.createDeadLetters(tenant, 1, `{"order":42}`)
	event := n.Get("/v1/tenants/" + tenant + "/deliveries/" + deadLetterIDs[0]).ExpectStatus(200).Text("event_id")
	return map[string]string{"subscriptions": subscription.ID, "events": event, "deliveries": deadLetterIDs[0], "dead-letters": deadLetterIDs[0]}
}

func TestRoutesMatchSpec(t *testing.T) {
	t.Parallel()
	var routed, specified []string
	err := chi.Walk(startNode(t).handler.(chi.Routes), func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if method != http.MethodHead {
			routed = append(routed, method+" "+strings.Replace(pattern, "*", "{type}", 1))
		}
		return nil
	})
	for _, o := range listOperations() {
		specified = append(specified, o.method+" "+o.pattern)
	}
	slices.Sort(routed)
	slices.Sort(specified)
	if err != nil || !slices.Equal(routed, specified) {
		t.Errorf("router: %q\nspec: %q\n%v", routed, specified, err)
	}
}

func TestEveryOperationSucceedsWithItsExample(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, o := range listOperations() {
		tenant, ids := o.OperationID, map[string]string{"event-types": "order.paid"}
		switch {
		case strings.Contains(o.pattern, "{tenant}"):
			ids = n.seedTenant(tenant)
		case strings.Contains(o.pattern, "invalid-messages"):
			ids["invalid-messages"] = n.seedInvalidMessage()
		case strings.Contains(o.pattern, "{type}"):
			n.Do(put, "/v1/event-types/order.paid", "{}").ExpectStatus(200)
		case strings.HasPrefix(o.pattern, "/v1/broadcasts/"):
			ids["broadcasts"] = n.Post("/v1/broadcasts", object{"type": "spare", "data": 1}).ExpectStatus(202).Text("id")
		case strings.Contains(o.pattern, "{id}"):
			ids["api-keys"] = n.Post("/v1/api-keys", object{"name": "spare", "role": "read"}).ExpectStatus(201).Text("id")
		}
		path := o.buildPath(tenant, ids)
		if o.OperationID == "listAllEvents" { // it requires one of two parameters
			path += "?tag=order:42"
		}
		if response := n.Do(o.method, path, o.getExampleBody()); response.Status/100 != 2 {
			t.Errorf("%s: %d %s", o.OperationID, response.Status, response.Body)
		}
	}
}

// The error for an unknown name lists the known names, which must equal those in the spec.
func TestParametersAndFieldsMatchSpec(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	expectKnownNames := func(o operation, response *testbed.Response, code string, specified []string) {
		var known []string
		if _, list, ok := strings.Cut(response.Text("detail"), "; use "); ok {
			known = strings.Split(list, ", ")
		}
		slices.Sort(known)
		slices.Sort(specified)
		if response.Text("code") != code || response.Text("field") != "undefined_name" || !slices.Equal(known, specified) {
			t.Errorf("%s: the spec lists %q, but the response is %s", o.OperationID, specified, response.Body)
		}
	}
	for _, o := range listOperations() {
		if o.isPublic() {
			continue
		}
		var parameters, fields []string
		for _, parameter := range o.Parameters {
			if parameter.Value.In == "query" {
				parameters = append(parameters, parameter.Value.Name)
			}
		}
		expectKnownNames(o, n.Do(o.method, o.buildPath("acme", nil)+"?undefined_name=1", o.getExampleBody()), "unknown_parameter", parameters)
		if o.RequestBody != nil {
			schema := o.RequestBody.Value.Content.Get("application/json").Schema.Value
			if slices.Contains([]string{"updateSubscription", "putSubscription", "putTenant"}, o.OperationID) { // they accept read-only fields
				schema = o.Responses.Status(200).Value.Content.Get("application/json").Schema.Value
			}
			fields = slices.Collect(maps.Keys(spectest.Properties(schema)))
		}
		expectKnownNames(o, n.Do(o.method, o.buildPath("acme", nil), `{"undefined_name": null}`), "unknown_field", fields)
	}
}

func TestEveryOperationWithEveryKey(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, key := range []struct{ role, tenant string }{
		{"admin", ""}, {"publish", ""}, {"read", ""}, {"metrics", ""},
		{"admin", "acme"}, {"publish", "acme"}, {"read", "acme"}, {"subscriber", "acme"}, {"link", "acme"},
		{"admin", "other"}, {"publish", "other"}, {"read", "other"}, {"subscriber", "other"}, {"link", "other"},
	} {
		var role string
		var client testbed.Client
		if key.role == "link" {
			role, client = "subscriber", n.newPortalClient(key.tenant)
		} else {
			role, client = key.role, n.newKeyClient(key.role, key.tenant)
		}
		for _, o := range listOperations() {
			expected := ""
			switch {
			case o.isPublic():
			case strings.Contains(o.pattern, "{tenant}") && key.tenant == "other":
				expected = "tenant hidden"
			case !o.allowsRole(role), key.tenant != "" && strings.Contains(o.Description, "Requires a key with no tenant"):
				expected = "forbidden"
			}
			if response := client.Do(o.method, o.buildPath("acme", nil), o.getExampleBody()); getDenialReason(response) != expected {
				t.Errorf("%s by %v: expected %q, got %d %s", o.OperationID, key, expected, response.Status, response.Body)
			}
			if o.OperationID == "deleteTenant" && expected == "" { // deleting the tenant may have revoked this key
				client = n.newKeyClient(key.role, key.tenant)
			}
		}
	}
}

// getDenialReason returns why access was denied, or "" if it was granted.
func getDenialReason(response *testbed.Response) string {
	switch {
	case response.Status == 404 && strings.Contains(response.Text("detail"), "this key has no access to a tenant"):
		return "tenant hidden"
	case response.Status == 401, response.Status == 403, response.Status >= 500:
		return response.Text("code")
	default:
		return ""
	}
}

func TestEveryOperationWithoutAValidKey(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for key, code := range map[string]string{"": "missing_key", testbed.RootKey + "x": "invalid_key", "rk_unknown": "invalid_key", "rp_unknown": "invalid_key"} {
		for _, o := range listOperations() {
			response := n.WithKey(key).Do(o.method, o.buildPath("acme", nil), o.getExampleBody())
			if o.isPublic() {
				response.ExpectStatus(200)
			} else if response.Status != 401 || response.Text("code") != code || response.Header.Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s with %q: %d %s", o.OperationID, key, response.Status, response.Body)
			}
		}
	}
}

func TestNoOperationLeaksAnotherTenant(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	otherIDs := n.seedTenant("theirs")
	n.seedTenant("acme")
	readState := func() string {
		return string(n.Get("/v1/tenants/theirs/subscriptions").Body) + string(n.Get("/v1/tenants/theirs/dead-letters/"+otherIDs["dead-letters"]).ExpectStatus(200).Body)
	}
	before := readState()

	client := n.newKeyClient("admin", "acme")
	expectFields(t, client.Post(acme+"/dead-letters/purge", object{"ids": []string{otherIDs["dead-letters"]}}).ExpectStatus(200), "count", "0")
	expectFields(t, client.Get(acme+"/deliveries?event_id="+otherIDs["events"]).ExpectStatus(200), "items.#", "0")
	for _, o := range listOperations() {
		if !strings.Contains(o.pattern, "{tenant}") {
			continue
		}
		client.Do(o.method, o.buildPath("theirs", otherIDs), o.getExampleBody()).ExpectStatus(404)
		switch {
		case o.OperationID == "putSubscription": // ids are scoped to a tenant, so this creates an unrelated subscription
			client.Do(o.method, o.buildPath("acme", otherIDs), o.getExampleBody()).ExpectStatus(201)
			client.Do(remove, o.buildPath("acme", otherIDs), nil).ExpectStatus(204)
		case strings.Contains(o.pattern, "{id}"):
			client.Do(o.method, o.buildPath("acme", otherIDs), o.getExampleBody()).ExpectStatus(404)
		case o.method == get:
			body := string(client.Get(o.buildPath("acme", nil)).ExpectStatus(200).Body)
			if strings.Contains(body, otherIDs["events"]) || strings.Contains(body, otherIDs["subscriptions"]) {
				t.Errorf("%s returned another tenant's IDs: %s", o.OperationID, body)
			}
		}
	}
	if after := readState(); after != before {
		t.Errorf("the other tenant changed from %s to %s", before, after)
	}
}
