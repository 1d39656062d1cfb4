package store

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

func TestAnEventIsClaimedByTheCallThatStoresIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	e := newEvent("", withOrderingKey("k"), func(e *webhook.Publication) {
		e.Data, e.Tags = []byte(`"`+strings.Repeat("squeeze ", 200)+`"`), []string{"order:42"}
	})
	_, claims, err := f.publishViaWorker(defaultClaimOptions, "acme", e)
	f.expectNoError(err)
	expectEqual(t, "claims", len(claims), 2)
	stored, _, err := f.GetEvent(t.Context(), "acme", e.ID)
	f.expectNoError(err)
	for _, claim := range claims {
		if !reflect.DeepEqual(claim.Event, stored) || claim.Number != 1 {
			t.Fatalf("attempt %d is of %+v, and Redis has %+v", claim.Number, claim.Event, stored)
		}
	}
	expectEqual(t, "queues that were read", f.readInfoField("commandstats", "cmdstat_zremrangebyrank"), "")
}

func TestDueDeliveriesAreClaimedBeforeNewEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	f.publish("acme", newEvent("old"), newEvent("later", func(e *webhook.Publication) { e.DeliverAt = time.Now().Add(time.Hour) }))
	_, claims, err := f.publishViaWorker(defaultClaimOptions, "acme", newEvent("1"), newEvent("2"), newEvent("3"), newEvent("4"), newEvent("5"))
	f.expectNoError(err)
	expectEqualLists(t, "within the window", extractEventIDs(claims), []string{"old", "1", "2", "3"})
	f.recordResults(RetryDecision{}, claims...)
	expectEqualLists(t, "the rest", f.drain(Delivered), []string{"4", "5"})

	f.subscribe("globex", "a")
	f.publish("globex", newEvent("waiting"))
	one := defaultClaimOptions
	one.Slots = 1
	_, claims, err = f.publishViaWorker(one, "acme", newEvent("new"))
	f.expectNoError(err)
	expectEqualLists(t, "with one slot", extractEventIDs(claims)[:1], []string{"waiting"})
}

func TestFullRedisRejectsPublishesAndStillDelivers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, withPartitions(1))
	f.subscribe("acme", "a")
	expected := f.publishMany("acme", 2)
	<-f.workers[0].partition.wakeups

	f.expectNoError(f.redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	var claims []*Claim
	for range 3 {
		_, more, err := f.publishViaWorker(defaultClaimOptions, "acme", newEvent(""))
		f.expectErrorCode(err, "memory_exhausted")
		f.workers[0].nextCallAt = time.Time{}
		claims = append(append(claims, more...), f.claim(defaultClaimOptions)...)
	}
	expectEqualLists(t, "claimed", extractEventIDs(claims), expected)

	f.expectNoError(f.redis.ConfigSet(t.Context(), "maxmemory", "0").Err())
	f.publishMany("acme", 1)
	expectEqual(t, "publishes use the worker again", f.partitions[0].publishQueue.lastCommitFailed, false)
}

func TestBatchSizesAreBalanced(t *testing.T) {
	t.Parallel()
	s, p := new(Store), newPartitions("test", 1)[0]
	p.publishQueue.workerReady = true
	var sizes []int
	for _, arrivals := range []int{3, 0, 64, 0, 32, 32, 200, 200, 200} {
		for range arrivals {
			p.publishQueue.requests = append(p.publishQueue.requests, &publishRequest{ctx: context.Background()})
		}
		sizes = append(sizes, len(s.takePublishRequests(p, viaWorker)))
	}
	expectEqualLists(t, "sizes", sizes, []int{3, 0, 32, 32, 32, 32, 116, 200, 242})
}

func TestErasedEventInFlightBlocksItsOrderingKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.subscribe("acme", "a", withOrdering)
	f.publish("acme", newEvent("erased", withOrderingKey("k")), newEvent("next", withOrderingKey("k")))
	inFlight := f.claim(defaultClaimOptions)
	f.expectNoError(f.EraseEvent(t.Context(), "acme", "erased"))
	f.sweep(zeroRetention)
	expectEqualLists(t, "claimed meanwhile", extractEventIDs(f.claim(defaultClaimOptions)), nil)
	f.recordResults(RetryDecision{}, inFlight...)
	expectEqualLists(t, "claimed after its result", f.drain(Delivered), []string{"next"})
	f.sweep(zeroRetention)
	expectEqualLists(t, "events kept", f.listEventIDs("acme", webhook.EventFilter{}), nil)
}

func TestIDsAndTimestampsRoundTrip(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const hex = "019b7f3c5e0a7c41a3d2f0e1b4c59a77"
	ids := []string{hex, strings.ToUpper(hex), hex[:31] + "g", hex[:30]}
	timestamps := []string{"2027-01-02T18:00:00.000Z", "2027-01-02T18:00:00.000001Z", "1969-12-31T23:59:59.000Z", "1970-01-01T00:00:00.000Z"}
	for i, id := range ids {
		f.publish("acme", newEvent(id, func(e *webhook.Publication) { e.Timestamp = timestamps[i] }))
		event, _, err := f.GetEvent(t.Context(), "acme", id)
		f.expectNoError(err)
		repeat := f.publish("acme", newEvent(id))[0]
		expectEqual(t, "event and receipt", fmt.Sprint(event.ID, event.Timestamp, repeat.Timestamp), id+timestamps[i]+timestamps[i])
	}
	f.publish("acme", newEvent("", func(e *webhook.Publication) { e.IdempotencyKey = "key" }))
	for _, similarID := range []string{record.EncodeID(hex), "!key"} {
		_, _, err := f.GetEvent(t.Context(), "acme", similarID)
		f.expectErrorCode(err, "event_not_found")
	}
}
