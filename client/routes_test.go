package client_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/spectest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// routeTest calls every API route in its own tenant, and records the requests.
type routeTest struct {
	*testing.T
	api          *client.Client
	name         string
	tenant       client.Tenant
	receiver     *testbed.Receiver
	calledRoutes []string
}

func (t *routeTest) RoundTrip(r *http.Request) (*http.Response, error) {
	t.calledRoutes = append(t.calledRoutes, r.Method+" "+r.URL.EscapedPath())
	return http.DefaultTransport.RoundTrip(r)
}

func (t *routeTest) expectEqual(label string, got, expected any) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("%s: got %+v, expected %+v", label, got, expected)
	}
}

func (t *routeTest) expectErrorIs(label string, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("%s: got %v, expected %v", label, err, kind)
	}
}

func TestEveryRoute(test *testing.T) {
	test.Parallel()
	t := &routeTest{T: test, name: client.NewID(), receiver: testbed.NewReceiver(test)}
	t.api = newClient(client.Config{HTTPClient: &http.Client{Transport: t}})
	t.tenant = t.api.Tenant(t.name)

	t.checkSubscriptions()
	t.checkDeadLetters()
	t.checkEvents()
	t.checkAcrossTenants()
	t.checkCatalog()
	t.checkAccess()
	t.checkOperations()

	for template, item := range spectest.Spec().Paths.Map() {
		for method := range item.Operations() {
			route := regexp.MustCompile("^" + method + " " + regexp.MustCompile(`{\w+}`).ReplaceAllString(template, "[^/]+") + "$")
			if !slices.ContainsFunc(t.calledRoutes, route.MatchString) {
				t.Errorf("the client never called %s %s", method, template)
			}
		}
	}
}

func (t *routeTest) checkSubscriptions() {
	ctx, tenant := t.Context(), t.tenant
	settings := client.Settings{
		URL: t.receiver.URL, Description: "the shop", Metadata: map[string]string{"plan": "pro"}, EventTypes: []string{"order.*"},
		ContactEmails: []string{"ops@example.com"}, Filter: "data.order > 0", Signatures: []string{}, SecretEncoding: "text", HeaderNames: client.HeaderNames{Signature: "X-Sig"},
		Headers: map[string]string{}, Body: client.BodyFormat{Envelope: new(true), IDField: "eventId"}, Timeout: client.Duration(30 * time.Second),
		Retry:  client.RetryPolicy{Base: client.Duration(time.Second), Cap: client.Duration(time.Minute), MaxAttempts: 1},
		Method: "PUT", ContentType: "application/json", HTTPVersion: "1.1", SuccessStatuses: []int{302},
		MaxInFlight: 3, RateLimit: client.RateLimit{Count: 1000, Per: client.Duration(time.Second)}, CircuitBreaker: new(false),
	}
	created := must(tenant.CreateSubscription(ctx, client.NewSubscription{ID: t.name, Settings: settings}))
	t.expectEqual("settings", must(tenant.Subscription(ctx, t.name)).Settings, settings)
	t.expectEqual("secret", must(tenant.Secret(ctx, t.name)).Secret, created.Secret)
	t.expectEqual("list", must(client.Collect(tenant.Subscriptions(ctx)))[0].ID, t.name)
	t.expectEqual("patched", must(tenant.UpdateSubscription(ctx, t.name, client.Patch{"signatures": nil})).Signatures, []string{"timestamped"})
	replacement := client.NewSubscription{ID: t.name, Settings: must(tenant.Subscription(ctx, t.name)).Settings}
	t.expectEqual("secret in a replacement", must(tenant.PutSubscription(ctx, replacement)).Secret, "")
	tenantSettings := client.TenantSettings{DisplayName: "Acme", Metadata: map[string]string{"plan": "pro"}, Limits: client.TenantLimits{Subscriptions: new(9)}}
	t.expectEqual("tenant settings", must(tenant.PutSettings(ctx, tenantSettings)).TenantSettings, tenantSettings)
	_, staleErr := tenant.UpdateSubscriptionIfMatch(ctx, t.name, created.ETag, client.Patch{"description": "stale"})
	t.expectErrorIs("stale ETag", staleErr, client.ErrConflict)
	t.expectEqual("retries", must(tenant.SendRetriesNow(ctx, t.name, client.Bulk{})).Count, 0)
	t.expectEqual("paused", must(tenant.PauseSubscription(ctx, t.name)).Status, client.Paused)
	t.expectEqual("resumed", must(tenant.ResumeSubscription(ctx, t.name)).Status, client.Active)
	t.expectEqual("test", must(tenant.TestSubscription(ctx, t.name, client.TestEvent{})).StatusCode, http.StatusOK)
	preview := client.PreviewOptions{Data: []byte(`{"n":1.10}`), Transform: client.Transform{Expression: "data"}, Body: client.BodyFormat{Encoding: "form"}}
	t.expectEqual("preview", must(tenant.PreviewSubscription(ctx, t.name, preview)).Body, "n=1.10")

	t.expectEqual("overlap", must(tenant.RotateSecret(ctx, t.name, client.Rotation{})).OverlapEndsAt.IsZero(), false)
	t.expectErrorIs("end overlap", tenant.EndOverlap(ctx, t.name), nil)
	t.expectEqual("no overlap", must(tenant.RotateSecret(ctx, t.name, client.Rotation{Overlap: new(client.Duration(0))})).OverlapEndsAt.IsZero(), true)
}

// waitForDeadLetters waits until the tenant has count dead letters and no pending deliveries.
func (t *routeTest) waitForDeadLetters(count int) []client.Delivery {
	testbed.WaitUntil(t, func() error {
		if summary := must(t.tenant.Summary(t.Context())); summary.Dead != count || summary.Pending != 0 {
			return fmt.Errorf("the tenant has %+v, expected %d dead", summary, count)
		}
		return nil
	})
	return must(client.Collect(t.tenant.DeadLetters(t.Context(), client.DeadLetterFilter{})))
}

func (t *routeTest) checkDeadLetters() {
	ctx, tenant, filter := t.Context(), t.tenant, client.DeadLetterFilter{SubscriptionID: t.name, Reason: client.AttemptsExhausted}
	t.receiver.SetStatus(http.StatusTeapot)
	must(tenant.PublishBatch(ctx, []client.NewEvent{paidEvent, paidEvent, paidEvent}))
	deadLetter := t.waitForDeadLetters(3)[0]
	t.expectEqual("attempt", must(tenant.DeadLetter(ctx, deadLetter.ID)).Attempts[0].StatusCode, http.StatusTeapot)
	t.expectEqual("across tenants", len(must(client.Collect(t.api.DeadLetters(ctx, filter)))), 3)

	t.expectErrorIs("redrive", tenant.Redrive(ctx, deadLetter.ID), nil)
	t.waitForDeadLetters(3)
	t.expectEqual("attempts", must(tenant.Delivery(ctx, deadLetter.ID)).AttemptCount, 2)
	t.expectErrorIs("discard", tenant.Discard(ctx, deadLetter.ID), nil)
	t.expectEqual("redrive all", must(tenant.RedriveAll(ctx, filter, client.Bulk{})).Count, 2)
	t.waitForDeadLetters(2)
	t.expectEqual("dry run", must(t.api.RedriveAll(ctx, filter, client.Bulk{DryRun: true})).Count, 2)
	t.expectEqual("discard all", must(tenant.DiscardAll(ctx, filter, client.Bulk{})).Count, 2)
	t.waitForDeadLetters(0)
}

func (t *routeTest) checkEvents() {
	ctx, tenant := t.Context(), t.tenant
	t.receiver.SetStatus(http.StatusOK)
	id := must(tenant.Publish(ctx, client.NewEvent{Type: paidEvent.Type, Data: paidEvent.Data, Tags: []string{"a&b c"}})).ID
	t.waitForDeadLetters(0)
	t.expectEqual("by tag", must(client.Collect(tenant.Events(ctx, client.EventFilter{Tag: "a&b c", Since: time.Now().Add(-time.Hour)})))[0].ID, id)
	t.expectEqual("feed", must(tenant.Feed(ctx, client.FeedStart, 0)).Events[3].ID, id)
	delivered := must(client.Collect(tenant.Deliveries(ctx, client.DeliveryFilter{Status: client.Delivered})))
	t.expectErrorIs("resend", tenant.Resend(ctx, delivered[0].ID), nil)
	t.waitForDeadLetters(0)

	lastHour := client.ReplayRange{Since: time.Now().Add(-time.Hour)}
	t.expectEqual("missing", must(tenant.Replay(ctx, t.name, lastHour, client.Bulk{DryRun: true})).Count, 3)
	lastHour.IncludeDelivered = true
	t.expectEqual("all", must(tenant.Replay(ctx, t.name, lastHour, client.Bulk{})).Count, 4)
	t.expectEqual("by text", must(client.Collect(tenant.Events(ctx, client.EventFilter{Text: "A&B"})))[0].ID, id)
	t.expectEqual("in all tenants", must(client.Collect(t.api.Events(ctx, client.EventFilter{ID: id})))[0].Tenant, t.name)
	t.expectEqual("to erase", must(tenant.EraseEvents(ctx, client.EventFilter{Tag: "a&b c"}, client.Bulk{DryRun: true})).Count, 1)
	t.expectErrorIs("erase", tenant.EraseEvent(ctx, id), nil)
	t.expectEqual("erased", must(tenant.Event(ctx, id)).Erased, true)
}

func (t *routeTest) checkCatalog() {
	ctx, name := t.Context(), t.name+"/with:slash"
	definition := client.EventTypeDefinition{Description: "odd", Schema: json.RawMessage(`{"type":"object"}`)}
	t.expectEqual("put", must(t.api.PutEventType(ctx, name, definition)).Type, name)
	t.expectEqual("get", must(t.api.EventType(ctx, name)).EventTypeDefinition, definition)
	t.expectEqual("list", must(client.Collect(t.api.EventTypes(ctx)))[0].Type, name)
	t.expectErrorIs("delete", t.api.DeleteEventType(ctx, name), nil)
	t.expectErrorIs("delete again", t.api.DeleteEventType(ctx, name), client.ErrNotFound)
}

func (t *routeTest) checkAccess() {
	ctx := t.Context()
	key := must(t.api.CreateAPIKey(ctx, client.NewAPIKey{Name: "reader", Role: client.RoleRead, Tenant: t.name}))
	t.expectEqual("keys", must(client.Collect(t.api.APIKeys(ctx)))[0].ID, key.ID)
	t.expectErrorIs("delete with the read role", newClient(client.Config{APIKey: key.Key}).Tenant(t.name).Delete(ctx), client.ErrForbidden)
	t.expectErrorIs("delete with an unknown key", newClient(client.Config{APIKey: "wrong"}).Tenant(t.name).Delete(ctx), client.ErrUnauthorized)
	t.expectErrorIs("revoke", t.api.RevokeAPIKey(ctx, key.ID), nil)

	t.expectEqual("link lifetime", time.Until(must(t.tenant.CreatePortalLink(ctx, 48*time.Hour)).ExpiresAt).Round(time.Hour), 48*time.Hour)
	must(t.tenant.CreatePortalLinkFor(ctx, "jane", 0))
	entries := must(client.Collect(t.api.AuditEntries(ctx, client.AuditFilter{Tenant: t.name, Action: "portal_link.*"})))
	t.expectEqual("link actor", entries[0].Details["actor"], "jane")
	history := must(client.Collect(t.tenant.SubscriptionHistory(ctx, t.name)))
	t.expectEqual("first action", history[len(history)-1].Action, "subscription.created")
	t.expectErrorIs("revoke links", t.tenant.RevokePortalLinks(ctx), nil)
	// The server is shared with parallel tests, so the stored defaults equal the built-in ones.
	must(t.api.PutSubscriptionDefaults(ctx, client.SubscriptionDefaults{}))
	t.expectEqual("defaults", must(t.api.SubscriptionDefaults(ctx)).Signatures, []string{"timestamped"})
	must(t.api.PutPortalSettings(ctx, client.PortalSettings{Name: t.name}))
	t.expectEqual("portal", must(t.api.PortalSettings(ctx)).Name, t.name)
}

func (t *routeTest) checkOperations() {
	ctx := t.Context()
	t.expectErrorIs("healthy", t.api.Healthy(ctx), nil)
	t.expectErrorIs("ready", t.api.Ready(ctx), nil)
	t.expectEqual("fsync", must(t.api.Status(ctx)).Durability.Fsync, "always")
	t.expectEqual("metrics", bytes.Contains(must(t.api.Metrics(ctx)), []byte("recapito_")), true)
	t.expectEqual("spec", bytes.HasPrefix(must(t.api.Spec(ctx)), []byte("openapi:")), true)
	t.expectEqual("minutes", len(must(t.tenant.Stats(ctx, client.ByMinute, t.name))), 180)
	t.expectEqual("hours", len(must(t.api.Stats(ctx, client.ByHour))), 168)
	usage := must(client.Collect(t.tenant.Usage(ctx, client.UsageFilter{From: time.Now().AddDate(0, 0, -2), Interval: client.UsageByMonth})))
	t.expectEqual("usage", len(usage) > 0 && usage[0].Events > 0, true)
	t.expectEqual("usage before 2020", len(must(client.Collect(t.api.Usage(ctx, client.UsageFilter{To: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)})))), 0)
	t.expectEqual("tenants", slices.ContainsFunc(must(client.Collect(t.api.Tenants(ctx, client.TenantFilter{}))), func(s client.TenantSummary) bool { return s.Name == t.name }), true)

	t.expectEqual("invalid messages", len(must(client.Collect(t.api.InvalidMessages(ctx)))), 0)
	_, getErr := t.api.InvalidMessage(ctx, "absent")
	t.expectErrorIs("get an invalid message", getErr, client.ErrNotFound)
	_, retryErr := t.api.RetryInvalidMessage(ctx, "absent")
	t.expectErrorIs("retry an invalid message", retryErr, client.ErrNotFound)
	t.expectErrorIs("discard an invalid message", t.api.DiscardInvalidMessage(ctx, "absent"), client.ErrNotFound)

	t.expectErrorIs("an empty id", t.tenant.DeleteSubscription(ctx, ""), client.ErrInvalid)
	t.expectErrorIs("delete subscription", t.tenant.DeleteSubscription(ctx, t.name), nil)
	t.expectErrorIs("delete tenant", t.tenant.Delete(ctx), nil)
}

// A field added to the API must be added to the client too, or the CLI's --json output would omit it.
func TestTypesMatchSpecFields(t *testing.T) {
	t.Parallel()
	for schema, value := range map[string]any{
		"NewEvent": client.NewEvent{}, "Receipt": client.Receipt{}, "Event": client.Event{}, "NewSubscription": client.NewSubscription{},
		"Subscription": client.Subscription{}, "Health": client.Health{}, "Secret": client.Secret{}, "Delivery": client.Delivery{},
		"Attempt": client.Attempt{}, "Tenant": client.TenantSummary{}, "EventType": client.EventType{}, "ApiKey": client.APIKey{},
		"Usage": client.Usage{}, "Transform": client.Transform{}, "PreviewRequest": client.PreviewOptions{}, "Preview": client.Preview{},
		"SubscriptionDefaults": client.SubscriptionDefaults{}, "PortalLink": client.PortalLink{}, "PortalSettings": client.PortalSettings{}, "Status": client.Status{},
	} {
		var got []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				got = append(got, name)
			}
		}
		slices.Sort(got)
		if expected := slices.Sorted(maps.Keys(spectest.Properties(spectest.Spec().Components.Schemas[schema].Value))); !slices.Equal(got, expected) {
			t.Errorf("%T has %v, expected %v", value, got, expected)
		}
	}
}

func TestListsAndBulkOperationsPaginate(t *testing.T) {
	t.Parallel()
	const batches = 5
	ctx, tenant := t.Context(), newTenant(client.Config{})
	rare := must(tenant.Publish(ctx, client.NewEvent{Type: "rare", Data: paidEvent.Data}))
	for range batches {
		must(tenant.PublishBatch(ctx, slices.Repeat([]client.NewEvent{paidEvent}, client.MaxBatchEvents)))
	}
	const total = 1 + batches*client.MaxBatchEvents

	seen := map[string]bool{}
	for _, event := range must(client.Collect(tenant.Events(ctx, client.EventFilter{}))) {
		seen[event.ID] = true
	}
	if len(seen) != total {
		t.Errorf("listed %d events, expected %d", len(seen), total)
	}
	if found := must(client.Collect(tenant.Events(ctx, client.EventFilter{Type: "rare"}))); len(found) != 1 || found[0].ID != rare.ID {
		t.Errorf("filter by type across empty pages: got %+v, expected event %s", found, rare.ID)
	}

	sub := must(tenant.CreateSubscription(ctx, client.NewSubscription{Settings: client.Settings{URL: testbed.NewReceiver(t).URL}}))
	steps := 0
	tally := must(tenant.Replay(ctx, sub.ID, client.ReplayRange{Since: time.Unix(1, 0)}, client.Bulk{DryRun: true, Progress: func(client.Tally) { steps++ }}))
	if tally.Count != total || steps < 2 {
		t.Errorf("counted %d in %d steps, expected %d in several", tally.Count, steps, total)
	}
}
