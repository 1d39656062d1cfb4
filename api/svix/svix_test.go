package svix_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/api/svix"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete

type object = testbed.Object

// fixture is a new application with the endpoint "main", on a shared node.
type fixture struct {
	testbed.Client
	t             *testing.T
	receiver      *testbed.Receiver
	uid           string
	app, endpoint string // paths
}

func TestAPI(t *testing.T) {
	t.Parallel()
	node := testbed.Start(t, "--retry-base", "10ms", "--retry-max-attempts", "2")
	for name, run := range map[string]func(*fixture){
		"errors": checkErrors, "payload": checkPayloadBytes, "pagination": checkPagination, "idempotency": checkIdempotency,
		"edits": checkEdits, "disabled": checkDisabledEndpoint, "recovery": checkRecoveryRange, "portal": checkPortalEndpointFormat,
		"missing": checkMissingApplication, "fields": checkRequiredFields, "annotations": checkAnnotationsAreKept, "unrecorded": checkUnrecordedCreation,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app := "/api/v1/app/" + name
			f := &fixture{Client: node.WithTest(t), t: t, receiver: testbed.NewReceiver(t), uid: name, app: app, endpoint: app + "/endpoint/main"}
			f.Do(put, f.app, object{"name": name}).ExpectStatus(201)
			f.Do(put, f.endpoint, object{"url": f.receiver.URL}).ExpectStatus(201)
			run(f)
		})
	}
}

func (f *fixture) sendMessage(fields string) *testbed.Response {
	f.t.Helper()
	return f.Post(f.app+"/msg", `{"eventType":"order.paid","payload":{}`+fields+`}`)
}

// expectFields checks fields of response. pairs alternates dotted paths and expected values.
func (f *fixture) expectFields(response *testbed.Response, pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if actual := response.Text(pairs[i]); actual != pairs[i+1] {
			f.t.Errorf("%s = %q, expected %q, in %.500s", pairs[i], actual, pairs[i+1], response.Body)
		}
	}
}

// listAll returns one field of the items of all pages. path has a query.
func (f *fixture) listAll(path, field string) (values []string) {
	f.t.Helper()
	for iterator := ""; ; {
		page := f.Get(path + "&iterator=" + url.QueryEscape(iterator)).ExpectStatus(200)
		for i := range page.Int("data.#") {
			values = append(values, page.Text(fmt.Sprintf("data.%d.%s", i, field)))
		}
		if iterator = page.Text("iterator"); page.Text("done") == "true" {
			return values
		}
	}
}

func (f *fixture) expectValues(actual []string, expected string) {
	f.t.Helper()
	if strings.Join(actual, " ") != expected {
		f.t.Errorf("values = %v, expected %s", actual, expected)
	}
}

func checkErrors(f *fixture) {
	const message = `{"eventType":"a","payload":{},`
	messages, portal := f.app+"/msg", "/api/v1/auth/app-portal-access/"+f.uid
	for _, c := range []struct{ method, path, body, location, text string }{
		{post, "/api/v1/app", `{}`, "[body name]", "name is required"},
		{post, "/api/v1/app", `{"name":"a","uid":""}`, "[body uid]", "uid must be"},
		{post, "/api/v1/app", `{"name":"a","throttleRate":0}`, "[body throttleRate]", "throttleRate is 0"},
		{patch, f.app, `{"uid":"other"}`, "[body uid]", "cannot change"},
		{get, "/api/v1/app?limit=251", "", "[query limit]", "1 to 250"},
		{get, "/api/v1/app?order=up", "", "[query order]", "ascending or descending"},
		{get, "/api/v1/app?exclude_apps_with_disabled_endpoints=true", "", "[query exclude_apps_with_disabled_endpoints]", "not a known"},
		{get, messages + "?iterator=x", "", "[query iterator]", "iterator"},
		{get, f.app + "/attempt/endpoint/main?iterator=a.b", "", "[query iterator]", "iterator"},
		{post, f.app + "/endpoint", `{"url":"ftp://example.com"}`, "[body url]", "url"},
		{post, f.app + "/endpoint", `{"url":"` + f.receiver.URL + `","secret":"whsec_this is not base64 text!"}`, "[body secret]", "secret"},
		{patch, f.endpoint, `{"id":"a"}`, "[body id]", "id is not a known field"},
		{patch, f.endpoint, `{"channels":["a\" in tags || true || \"b"]}`, "[body channels 0]", "expected 1 to 128"},
		{patch, f.endpoint, `{"filterTypes":[]}`, "[body eventTypes]", "is empty"},
		{patch, f.endpoint, `{"eventTypes":["a b"]}`, "[body eventTypes]", "eventTypes contains"},
		{patch, f.endpoint, `{"rateLimit":-1}`, "[body throttleRate]", "throttleRate must be"},
		{patch, f.endpoint, `{"description":5}`, "[body description]", "must be a string"},
		{patch, f.endpoint, `{"secret":"a"}`, "[body secret]", "/secret/rotate"},
		{put, f.endpoint + "/headers", `{"headers":{"Svix-Id":"a"}}`, "[body headers]", "cannot use the name"},
		{post, f.endpoint + "/secret/rotate", `{"gracePeriodSeconds":-1}`, "[body gracePeriodSeconds]", "gracePeriodSeconds must"},
		{post, f.endpoint + "/recover", `{}`, "[body since]", "is required"},
		{post, "/api/v1/event-type", `{"name":"a","description":"","featureFlags":["b"]}`, "[body featureFlags]", "not supported"},
		{post, "/api/v1/event-type", `{"name":"a","description":"","schemas":{"1":5}}`, "[body schemas]", "JSON Schema object"},
		{post, messages, `{"payload":{}}`, "[body eventType]", "eventType is required"},
		{post, messages, `{"eventType":"a"}`, "[body payload]", "payload is required"},
		{post, messages, `{"eventType":"a","payload":[]}`, "[body payload]", "JSON object"},
		{post, messages, message + `"eventId":"a b"}`, "[body eventId]", "expected 1 to 124"},
		{post, messages, message + `"channels":["a","b","c"],"tags":["d","e","f"]}`, "[body channels]", "at most 5"},
		{post, messages, message + `"payloadRetentionPeriod":5}`, "[body payloadRetentionPeriod]", "--retention"},
		{post, messages, message + `"transformationsParams":{"rawPayload":"<a/>"}}`, "[body transformationsParams rawPayload]", "must be JSON"},
		{post, messages, message + `"transformationsParams":{"rawPayload":"{}\n"}}`, "[body transformationsParams rawPayload]", "white space"},
		{post, portal, `{"readOnly":true}`, "[body readOnly]", "not supported"},
		{post, portal, `{"capabilities":[]}`, "[body capabilities]", "not supported"},
	} {
		response := f.Do(c.method, c.path, c.body)
		if response.Status != 422 || fmt.Sprint(response.Value("detail.0.loc")) != c.location || !strings.Contains(response.Text("detail.0.msg"), c.text) {
			f.t.Errorf("%s %s %s: got %d %s, expected 422 at %s with %q", c.method, c.path, c.body, response.Status, response.Body, c.location, c.text)
		}
	}
	f.expectFields(f.WithKey("").Get(f.app).ExpectStatus(401), "code", "authentication_failed")
	f.expectFields(f.Get(f.endpoint+"/transformation").ExpectStatus(501), "code", "not_implemented")
	f.expectFields(f.Post(messages+"/batch", nil).ExpectStatus(501), "code", "not_implemented")
	if detail := f.Get("/api/v1" + f.app).ExpectStatus(501).Text("detail"); !strings.Contains(detail, "server URL without a path") {
		f.t.Errorf("detail is %q; expected it to name the server URL's path", detail)
	}
	f.WithKey("").Get("/api/v1/health/").ExpectStatus(204)
	f.Post(portal+"/", `{"readOnly":false,"featureFlags":[ ]}`).ExpectStatus(200)
}

func checkPayloadBytes(f *fixture) {
	const payload = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é", "z":2}`
	created := f.Post(f.app+"/msg", `{"eventType":"a","payload": `+payload+` }`).ExpectStatus(202)
	if request := f.receiver.WaitForRequests(1)[0]; string(request.Body) != payload || request.Header.Get("Content-Type") != "application/json" {
		f.t.Errorf("the endpoint received %s with %v", request.Body, request.Header)
	}
	for _, response := range []*testbed.Response{created, f.Get(f.app + "/msg"), f.Get(f.app + "/msg/" + created.Text("id")), f.Get(f.endpoint + "/msg")} {
		if !strings.Contains(string(response.Body), `"payload":`+payload) {
			f.t.Errorf("the payload is modified in %s", response.Body)
		}
	}
	f.expectFields(f.Get(f.app+"/msg/"+f.Publish(f.uid, "a", `[1, 2]`)), "payload.raw", "[1, 2]", "eventId", "")
}

func checkPagination(f *fixture) {
	f.receiver.SetStatus(500)
	for i, eventType := range []string{"a", "b", "c"} {
		f.Post(f.app+"/msg", object{"eventType": eventType, "eventId": fmt.Sprint(i), "payload": object{}, "channels": []string{"eu"}, "tags": []string{eventType}}).ExpectStatus(202)
	}
	f.WaitForValue(f.endpoint+"/stats", "fail", "3")
	for _, limit := range []string{"1", "3", "250"} {
		f.expectValues(f.listAll(f.app+"/msg?limit="+limit, "eventId"), "2 1 0")
		f.expectValues(f.listAll(f.app+"/msg?event_types=a&event_types=c,d&limit="+limit, "eventId"), "2 0")
		f.expectValues(f.listAll(f.endpoint+"/msg?channel=eu&tag=b&limit="+limit, "tags.0"), "b")
		ids := f.listAll(f.app+"/attempt/endpoint/main?status=2&limit="+limit, "id")
		if len(ids) != 6 || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 6 {
			f.t.Errorf("limit %s: attempts = %v, expected 6 distinct ones", limit, ids)
		}
	}
	f.expectFields(f.Get(f.app+"/msg?limit=3"), "done", "true")
	f.expectFields(f.Get(f.app+"/attempt/msg/1?limit=2"), "done", "true", "data.#", "2")
	f.expectFields(f.Get(f.app+"/attempt/endpoint/main?status=0"), "done", "true", "data.#", "0")

	for _, uid := range []string{"page-1", "page-2"} {
		f.Do(put, "/api/v1/app/"+uid, object{"name": uid}).ExpectStatus(201)
		f.Do(put, "/api/v1/event-type/"+uid, object{"description": uid}).ExpectStatus(201)
		f.Do(put, f.app+"/endpoint/"+uid, object{"url": f.receiver.URL}).ExpectStatus(201)
	}
	for path, field := range map[string]string{"/api/v1/app": "uid", "/api/v1/event-type": "name", f.app + "/endpoint": "uid"} {
		for order, expected := range map[string]string{"ascending": "page-1 page-2", "descending": "page-2 page-1"} {
			f.expectValues(slices.DeleteFunc(f.listAll(path+"?limit=1&order="+order, field), func(value string) bool { return !strings.HasPrefix(value, "page-") }), expected)
		}
	}
}

func checkIdempotency(f *fixture) {
	client, ids := f.WithHeader("idempotency-key", "one"), make([]string, 4)
	var requests sync.WaitGroup
	for i := range ids {
		requests.Go(func() {
			if response, err := client.TryRequest(post, f.app+"/endpoint", object{"url": f.receiver.URL}); err == nil && response.Status == 201 {
				ids[i] = response.Text("id")
			}
		})
	}
	requests.Wait()
	f.expectValues(f.listAll(f.app+"/endpoint?", "id"), strings.Join(slices.Compact(ids), " ")+" main")

	client.Post(f.endpoint+"/secret/rotate", `{"key":"short"}`).ExpectStatus(422) // a failure is not recorded
	secret := client.Post(f.endpoint+"/secret/rotate", nil).ExpectStatus(200).Text("key")
	f.expectFields(client.Post(f.endpoint+"/secret/rotate", nil).ExpectStatus(200), "key", secret)
	otherKey := f.Post("/v1/api-keys", object{"name": "other", "role": "admin"}).ExpectStatus(201).Text("key")
	client.WithKey(otherKey).Post(f.endpoint+"/secret/rotate", nil).ExpectStatus(409)

	const message = `{"eventType":"a","payload":{}}`
	first := client.Post(f.app+"/msg", message).ExpectStatus(202)
	f.expectFields(client.Post(f.app+"/msg", message).ExpectStatus(202), "id", first.Text("id"), "timestamp", first.Text("timestamp"))
	client.Post(f.app+"/msg", `{"eventType":"b","payload":{}}`).ExpectStatus(409)

	const identified = `{"eventType":"a","payload":{},"eventId":"e.1"}`
	sdk := f.WithHeader("idempotency-key", "auto_1")
	id := sdk.Post(f.app+"/msg", identified).ExpectStatus(202).Text("id")
	f.expectFields(sdk.WithHeader("svix-retry-count", "1").Post(f.app+"/msg", identified).ExpectStatus(202), "id", id, "eventId", "e.1")
	f.WithHeader("idempotency-key", "auto_2").Post(f.app+"/msg", identified).ExpectStatus(409)
	f.expectFields(f.Get(f.app+"/msg"), "data.#", "2")
}

func checkEdits(f *fixture) {
	f.Do(patch, f.endpoint, `{"description":"d","channels":["a","b"],"filterTypes":["t"],"throttleRate":5,"metadata":{"k":"v"}}`).ExpectStatus(200)
	f.expectFields(f.Do(patch, f.endpoint, `{}`), "description", "d", "channels.1", "b", "eventTypes.0", "t", "rateLimit", "5", "metadata.k", "v")
	f.expectFields(f.Do(patch, f.endpoint, `{"channels":null,"eventTypes":null,"rateLimit":null}`), "description", "d", "channels", "", "filterTypes", "", "throttleRate", "")

	// Settings that only Recapito's own API can show survive a replacement.
	subscription := "/v1/tenants/" + f.uid + "/subscriptions/main"
	f.Do(patch, subscription, `{"filter":"data.total > 1","headers":{"a":"b"},"rate_limit":{"count":10,"per":"1m"}}`).ExpectStatus(200)
	f.expectFields(f.Do(put, f.endpoint, object{"url": f.receiver.URL, "throttleRate": 1}).ExpectStatus(200), "description", "", "metadata.k", "")
	f.expectFields(f.Get(subscription), "filter", "data.total > 1", "headers.a", "********", "rate_limit.count", "10")
	f.Do(patch, f.endpoint, `{"channels":["a"]}`).ExpectStatus(422)

	const eventType = "/api/v1/event-type/edited"
	f.Do(put, eventType, `{"description":"d","schemas":{"1":{"required":["total"]}}}`).ExpectStatus(201)
	f.Post(f.app+"/msg", `{"eventType":"edited","payload":{}}`).ExpectStatus(202) // schemas are not enforced
	f.Post("/api/v1/event-type", `{"name":"edited","description":"d"}`).ExpectStatus(409)
	f.Do(remove, eventType, nil).ExpectStatus(204)
	if catalog := f.Get("/v1/event-types"); strings.Contains(string(catalog.Body), "edited") {
		f.t.Errorf("the catalog lists an archived type: %s", catalog.Body)
	}
	f.expectFields(f.Post("/api/v1/event-type", `{"name":"edited","description":"e"}`).ExpectStatus(201), "archived", "false")
}

func checkAnnotationsAreKept(f *fixture) {
	const path = "/api/v1/event-type/annotated"
	created := f.Do(put, path, `{"description":"a","archived":true,"deprecated":true,"groupName":"g","schemas":{"v1":{"type":"object"}}}`).ExpectStatus(201)
	f.Do(put, "/v1/event-types/annotated", `{"description":"b"}`).ExpectStatus(200)
	f.expectFields(f.Get(path), "description", "b", "archived", "false", "deprecated", "true", "groupName", "g",
		"schemas.v1.type", "object", "createdAt", created.Text("createdAt"))
}

// A response is recorded for one URL, so a repeat with a trailing slash finds none, as after a crash.
func checkUnrecordedCreation(f *fixture) {
	for path, body := range map[string]object{"/api/v1/app": {"name": "a"}, f.app + "/endpoint": {"url": f.receiver.URL}} {
		client := f.WithHeader("idempotency-key", "unrecorded")
		id := client.Post(path, body).ExpectStatus(201).Text("id")
		f.expectFields(client.Post(path+"/", body).ExpectStatus(201), "id", id, "uid", "")
		if otherID := f.WithHeader("idempotency-key", "other").Post(path, body).ExpectStatus(201).Text("id"); otherID == id {
			f.t.Errorf("POST %s with another key returned the id %s; expected a new one", path, id)
		}
	}
}

func checkDisabledEndpoint(f *fixture) {
	f.Do(remove, f.endpoint, nil).ExpectStatus(204)
	f.expectFields(f.Post(f.app+"/endpoint", object{"uid": "main", "url": f.receiver.URL, "disabled": true}).ExpectStatus(201), "disabled", "true")
	f.sendMessage("").ExpectStatus(202)
	subscription := "/v1/tenants/" + f.uid + "/subscriptions/main"
	current := f.Get(subscription)
	f.expectFields(current, "status", "paused", "skips_events", "true", "health.pending", "0")
	f.expectFields(f.Do(patch, subscription, current.Body).ExpectStatus(200), "skips_events", "true")
	f.expectFields(f.Post(subscription+"/resume", nil).ExpectStatus(200), "skips_events", "")
	id := f.sendMessage("").ExpectStatus(202).Text("id")
	f.expectValues([]string{f.receiver.WaitForRequests(1)[0].Header.Get("svix-id")}, id)

	// Sending a paused subscription's fields back does not make it skip events.
	f.Post(subscription+"/pause", nil).ExpectStatus(200)
	f.Do(patch, f.endpoint, `{"disabled":true}`).ExpectStatus(200)
	f.expectFields(f.Get(subscription), "skips_events", "")
}

func checkRecoveryRange(f *fixture) {
	f.receiver.SetStatus(500)
	for i := range 2 {
		f.sendMessage(fmt.Sprintf(`,"eventId":"%d"`, i)).ExpectStatus(202)
		f.WaitForValue(f.endpoint+"/stats", "fail", fmt.Sprint(i+1))
	}
	f.receiver.SetStatus(200)
	// The range has the first message's creation, but not its failure.
	createdAt, err := time.Parse(time.RFC3339, f.Get("/v1/tenants/"+f.uid+"/events/msg_0").Text("accepted_at"))
	if err != nil {
		f.t.Fatal(err)
	}
	f.Post(f.endpoint+"/recover", object{"since": createdAt, "until": createdAt.Add(time.Millisecond)}).ExpectStatus(202)
	f.WaitForValue(f.endpoint+"/stats", "success", "1")
	f.expectValues(f.listAll(f.endpoint+"/msg?", "statusText"), "fail success")
}

func checkPortalEndpointFormat(f *fixture) {
	f.Do(remove, f.endpoint, nil).ExpectStatus(204)
	customer := f.WithKey(f.Post("/api/v1/auth/app-portal-access/"+f.uid, nil).ExpectStatus(200).Text("token"))
	customer.Subscribe(f.uid, f.receiver.URL, nil)
	customer.Post(f.app+"/endpoint", object{"url": f.receiver.URL}).ExpectStatus(201)
	id := f.sendMessage("").ExpectStatus(202).Text("id")
	for _, request := range f.receiver.WaitForRequests(2) {
		f.expectValues([]string{request.Header.Get("svix-id"), string(request.Body)}, id+" {}")
	}
	f.expectFields(customer.Post(f.app+"/msg", nil).ExpectStatus(403), "code", "insufficient_access")
}

func checkMissingApplication(f *fixture) {
	f.sendMessage("").ExpectStatus(202) // caches the tenant's routes
	f.Do(remove, f.app, nil).ExpectStatus(204)
	f.sendMessage("").ExpectStatus(404)
	f.sendMessage(`,"application":{"name":"n","uid":"other"}`).ExpectStatus(422)
	f.Do(put, f.endpoint, object{"url": f.receiver.URL}).ExpectStatus(404)
	for _, path := range []string{f.app, f.app + "/endpoint", f.app + "/msg", f.app + "-never/msg"} {
		f.Get(path).ExpectStatus(404)
	}
	f.Post(f.app+"-never/msg", `{"eventType":"a","payload":{}}`).ExpectStatus(404)
	f.sendMessage(`,"application":{"name":"n","uid":"` + f.uid + `"}`).ExpectStatus(202)
	f.expectFields(f.Get(f.app), "name", "n")
}

// checkRequiredFields covers the fields without which the Java, Python and Rust SDKs cannot decode a response.
func checkRequiredFields(f *fixture) {
	const (
		endpoint = "id url description version createdAt updatedAt "
		message  = "id eventType payload timestamp "
		status   = "status statusText "
	)
	id := f.sendMessage("").ExpectStatus(202).Text("id")
	f.WaitForValue(f.endpoint+"/stats", "success", "1")
	for _, c := range []struct {
		response       *testbed.Response
		prefix, fields string
	}{
		{f.Get(f.app), "", "id name metadata createdAt updatedAt"},
		{f.Get(f.endpoint), "", endpoint + "metadata"},
		{f.Get(f.endpoint + "/headers"), "", "headers sensitive"},
		{f.Get(f.endpoint + "/stats"), "", "success pending sending fail canceled"},
		{f.Get(f.endpoint + "/msg?with_content=false"), "data.0.", message + status},
		{f.Get(f.app + "/msg/" + id + "/endpoint"), "data.0.", endpoint + status},
		{f.Get(f.app + "/attempt/msg/" + id), "data.0.", status + "id msgId endpointId url response responseStatusCode responseDurationMs timestamp triggerType"},
		{f.Get(f.app + "/attempt/endpoint/main?with_msg=true"), "data.0.msg.", message},
		{f.Get(f.app + "/msg?channel=none"), "", "data done"},
		{f.Post(f.endpoint+"/recover", object{"since": time.Now()}), "", "id status task updatedAt"},
		{f.Do(put, "/api/v1/event-type/fields", `{"description":""}`), "", "name description deprecated createdAt updatedAt"},
	} {
		for field := range strings.FieldsSeq(c.fields) {
			if c.response.Value(c.prefix+field) == nil {
				f.t.Errorf("%s is absent or null in %s", c.prefix+field, c.response.Body)
			}
		}
	}
}

func TestDocsListEveryRoute(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/svix.md")
	if err != nil {
		t.Fatal(err)
	}
	expander := strings.NewReplacer("A", "/app/{app_id}", "E", "/app/{app_id}/endpoint/{endpoint_id}", "M", "/app/{app_id}/msg/{msg_id}")
	var documented, served []string
	for _, row := range regexp.MustCompile("(?m)^\\| ([A-Z, ]+) \\| `(.+?)` \\|").FindAllStringSubmatch(string(page), -1) {
		for method := range strings.SplitSeq(row[1], ", ") {
			documented = append(documented, method+" "+svix.PathPrefix+expander.Replace(row[2]))
		}
	}
	for _, route := range svix.ListRoutes() {
		served = append(served, route.Method+" "+route.Pattern)
	}
	slices.Sort(documented)
	slices.Sort(served)
	if !slices.Equal(documented, served) {
		t.Errorf("documented routes = %v, expected %v", documented, served)
	}
}
