package store

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

func TestPayloadsRoundTrip(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	random := make([]byte, 5000)
	rand.Read(random)
	for _, data := range [][]byte{[]byte(`0`), []byte(`"` + strings.Repeat("squeeze ", 100_000) + `"`), random} {
		e := newEvent("", func(e *webhook.Publication) { e.Data, e.Tags, e.TraceParent = data, []string{"a", "é:b"}, "00-trace" })
		f.publish("acme", e)
		claims := f.claim(defaultClaimOptions)
		expectEqual(t, "claims", len(claims), 2)
		read, _, err := f.GetEvent(t.Context(), "acme", e.ID)
		f.expectNoError(err)
		for _, got := range []*webhook.Event{claims[0].Event, claims[1].Event, read} {
			if !bytes.Equal(got.Data, data) || got.Timestamp != e.Timestamp || got.TraceParent != e.TraceParent {
				t.Fatalf("an event of %d bytes came back changed", len(data))
			}
			expectEqualLists(t, "tags", got.Tags, e.Tags)
		}
	}
}

func TestDuplicatesGetTheOriginalReceipt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	withKey := func(e *webhook.Publication) { e.IdempotencyKey = "key 1" }
	first := f.publish("acme", newEvent("chosen"), newEvent("", withKey), newEvent(""))
	later := func(e *webhook.Publication) { e.Timestamp = "2030-01-01T00:00:00.000Z" }
	repeat := func() []webhook.Receipt {
		return f.publish("acme", newEvent("chosen", later), newEvent("", withKey, later), newEvent(first[2].ID, later))
	}
	for i := range first {
		first[i].Duplicate = true
	}
	expectEqualLists(t, "receipts", repeat(), first)
	expectEqual(t, "deliveries", len(f.drain(Delivered)), 3)

	f.sweep(Retention{Events: zeroRetention.Events, IDs: time.Hour})
	expectEqualLists(t, "events kept", f.listEventIDs("acme", webhook.EventFilter{}), nil)
	expectEqualLists(t, "receipts after trimming", repeat()[:2], first[:2])
	expectEqual(t, "in another tenant", f.publish("globex", newEvent("chosen"))[0].Duplicate, false)
}

func TestABatchStopsAtAConflict(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	other := func(e *webhook.Publication) { e.Data = []byte(`2`) }
	receipts, err := f.Publish(t.Context(), "acme", []*webhook.Publication{newEvent("a"), newEvent("a"), newEvent("a", other), newEvent("b")})
	f.expectErrorCode(err, "idempotency_conflict")
	expectEqual(t, "receipts", len(receipts), 2)
	expectEqualLists(t, "stored", f.listEventIDs("acme", webhook.EventFilter{}), []string{"a"})
}

func TestAPublishThatRunsTwiceStoresOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	e := newEvent("")
	events := []outgoingEvent{{Publication: e}}
	for range 2 {
		request := f.newPublishRequest(t.Context(), "acme", must(f.routes.Get(t.Context(), "acme", nil)), false, events)
		f.enqueuePublishRequest(request)
		f.expectNoError(<-request.done)
		expectEqualLists(t, "outcomes", request.outcomes, redisconn.Reply{record.PublishStored})
	}
	expectEqualLists(t, "delivered", f.drain(Delivered), []string{e.ID})
}

func TestPublishSeesAnotherNodesChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	peer := openFixture(t, f.server)
	expectEqual(t, "before", f.publish("acme", newEvent(""))[0].Deliveries, 0)
	peer.subscribe("acme", "a")
	expectEqual(t, "after a subscription", f.publish("acme", newEvent(""))[0].Deliveries, 1)
	must(peer.UpdateSubscription(t.Context(), "acme", "a", func(s *webhook.Subscription) error {
		s.URL = "https://example.com/new"
		return nil
	}))
	expectEqual(t, "URL", f.claim(defaultClaimOptions)[0].Subscription.URL, "https://example.com/new")
	f.expectNoError(peer.DeleteTenant(t.Context(), "acme"))
	expectEqual(t, "after the tenant's deletion", f.publish("acme", newEvent(""))[0].Deliveries, 0)
	expectEqual(t, "events of the new tenant", len(f.listEventIDs("acme", webhook.EventFilter{})), 1)
}

func TestPublishSucceedsWhileSubscriptionsChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "steady")
	done := make(chan struct{})
	var churn sync.WaitGroup
	for worker := range 3 {
		churn.Go(func() {
			for id := fmt.Sprint("churn", worker); ; {
				select {
				case <-done:
					return
				default:
					f.subscribe("acme", id)
					f.expectNoError(f.DeleteSubscription(t.Context(), "acme", id))
				}
			}
		})
	}
	for range 100 {
		f.publish("acme", newEvent(""))
	}
	close(done)
	churn.Wait()
	f.sweep(longRetention)
	expectEqual(t, "pending", must(f.GetTenant(t.Context(), "acme")).Pending, 100)
}

func TestBackPressureExemptsSmallTenantsAndDuplicates(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("big", "a")
	f.publish("big", newEvent("first"))
	f.publishMany("big", 100)
	shard := must(f.ListShards(t.Context()))[0]
	shard.Throttle(MemoryLimits{TenantSize: must(shard.GetMemoryUsage(t.Context())).LargestTenant / 2, Backlog: NoLimit}, "")

	_, err := f.Publish(t.Context(), "big", []*webhook.Publication{newEvent("")})
	f.expectErrorCode(err, "memory_pressure")
	f.expectErrorCode(f.ResendDelivery(t.Context(), "big", f.listDeliveries("big", webhook.DeliveryFilter{})[0].ID), "memory_pressure")
	expectEqual(t, "a repeat", f.publish("big", newEvent("first"))[0].Duplicate, true)
	f.publish("small", newEvent(""))

	shard.Throttle(MemoryLimits{TenantSize: 0, Backlog: NoLimit}, "")
	_, err = f.Publish(t.Context(), "small", []*webhook.Publication{newEvent("")})
	f.expectErrorCode(err, "memory_exhausted")
	f.expectNoError(f.PublishNotice(t.Context(), "notice", "memory.pressure", time.Now(), nil))
	expectEqual(t, "delivered meanwhile", len(f.drain(Delivered)), 101)
}
