package store

import (
	"bytes"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

// FuzzCursors passes one position to every paginated read. Each must succeed or return a client error.
func FuzzCursors(f *testing.F) {
	for _, size := range []int{4, 6, 10, 12, 14, 28, 56} {
		f.Add(make([]byte, size))
		f.Add(bytes.Repeat([]byte{0xff}, size))
	}
	server := redistest.Start(f)
	s := must(Open(f.Context(), testConfig(server.URL)))
	f.Cleanup(func() { s.Close() })
	sub := &webhook.Subscription{ID: "a", Tenant: "acme", Settings: webhook.DefaultSettings()}
	sub.URL = "https://example.com"
	must(s.CreateSubscription(f.Context(), sub))
	must(s.Publish(f.Context(), "acme", []*webhook.Publication{newEvent("first"), newEvent("second")}))

	f.Fuzz(func(t *testing.T, position []byte) {
		ctx, cursor := t.Context(), encodeCursor(position)
		paging, deadLetters := webhook.Paging{Cursor: cursor}, webhook.DeadLetterFilter{Tenant: "acme"}
		for name, err := range map[string]error{
			"events":        getError(s.ListEvents(ctx, "acme", webhook.EventFilter{}, paging)),
			"all events":    getError(s.ListEventsOfAllTenants(ctx, webhook.EventFilter{ID: "first"}, false, paging)),
			"feed":          getError(s.ReadFeed(ctx, "acme", cursor, 10, 0)),
			"deliveries":    getError(s.ListDeliveries(ctx, "acme", webhook.DeliveryFilter{}, paging)),
			"pending":       getError(s.ListDeliveries(ctx, "acme", webhook.DeliveryFilter{Status: webhook.Pending}, paging)),
			"dead letters":  getError(s.ListDeadLetters(ctx, deadLetters, paging)),
			"subscriptions": getError(s.ListSubscriptions(ctx, "acme", paging)),
			"unhealthy":     getError(s.ListUnhealthySubscriptions(ctx, paging)),
			"tenants":       getError(s.ListTenants(ctx, webhook.TenantFilter{}, paging)),
			"documents":     getError(s.ListDocuments(ctx, "keys", paging)),
			"usage":         getError(s.ListUsage(ctx, webhook.UsageFilter{}, paging)),
			"audit":         getError(s.ListAuditEntries(ctx, audit.Filter{}, paging)),
			"redrive":       getError(s.RedriveDeadLetters(ctx, deadLetters, cursor, true)),
			"erase":         getError(s.EraseEvents(ctx, "acme", webhook.EventFilter{}, cursor, true)),
			"replay":        getError(s.ReplayEvents(ctx, "acme", "a", webhook.ReplayRequest{Cursor: cursor, DryRun: true})),
		} {
			if err != nil && !apperr.HasKind(err, apperr.Invalid) && !apperr.HasKind(err, apperr.Gone) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func getError[T any](_ T, err error) error { return err }
