package store

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/test/testutil/redistest"
)

var (
	testKey             = keyring.Generate()
	longRetention       = Retention{Events: 1000 * time.Hour, IDs: time.Hour}
	zeroRetention       = Retention{Events: -time.Hour}
	defaultClaimOptions = ClaimOptions{
		Slots: 4096, Bytes: 1 << 30, Share: 1024, PercentFree: 100,
		Timeout: time.Hour, CircuitAfter: time.Hour, DisableAfter: time.Hour,
	}
)

// fixture is a store on a real Redis. The test acts as the dispatcher, and steps the workers itself.
type fixture struct {
	*Store
	t         *testing.T
	server    *redistest.Server
	redis     *redis.Client
	workers   []*partitionWorker
	archivers []*archiver
}

func newFixture(t *testing.T, changes ...func(*Config)) *fixture {
	t.Helper()
	return openFixture(t, redistest.Start(t), changes...)
}

func openFixture(t *testing.T, server *redistest.Server, changes ...func(*Config)) *fixture {
	t.Helper()
	s, err := Open(t.Context(), testConfig(server.URL, changes...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	var workers []*partitionWorker
	for _, p := range s.partitions {
		workers = append(workers, &partitionWorker{store: s, partition: p})
	}
	return &fixture{Store: s, t: t, server: server, redis: server.Client(), workers: workers}
}

func testConfig(url string, changes ...func(*Config)) Config {
	config := Config{URL: url, Partitions: 4}
	withKeys(testKey)(&config)
	for _, change := range changes {
		change(&config)
	}
	return config
}

func withKeys(keys ...string) func(*Config) {
	return func(c *Config) { c.Keyring = must(keyring.Parse(strings.Join(keys, ","))) }
}

func withPartitions(n int) func(*Config) { return func(c *Config) { c.Partitions = n } }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) expectNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expectErrorCode(err error, code string) {
	f.t.Helper()
	if appErr, expectNoError := errors.AsType[*apperr.Error](err); !expectNoError || appErr.Code != code {
		f.t.Fatalf("got %v, expected the error %s", err, code)
	}
}

func expectEqual[T comparable](t *testing.T, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func expectEqualLists[T comparable](t *testing.T, label string, got, expected []T) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Fatalf("%s:\n got %v\nexpected %v", label, got, expected)
	}
}

func (f *fixture) subscribe(tenant, id string, changes ...func(*webhook.Subscription)) {
	f.t.Helper()
	sub := &webhook.Subscription{ID: id, Tenant: tenant, Settings: webhook.DefaultSettings()}
	sub.URL, sub.Secrets.Current = "https://example.com/"+id, webhook.NewSecret("")
	for _, change := range changes {
		change(sub)
	}
	_, err := f.CreateSubscription(f.t.Context(), sub)
	f.expectNoError(err)
}

func withOrdering(sub *webhook.Subscription) { sub.Ordered = true }

func newEvent(id string, changes ...func(*webhook.Publication)) *webhook.Publication {
	e := &webhook.Publication{HasCallerID: id != ""}
	e.ID, e.Type, e.Timestamp, e.Data = id, "order.paid", webhook.FormatTimestamp(time.Now()), []byte(`{"n": 1}`)
	if id == "" {
		e.ID = webhook.NewID()
	}
	for _, change := range changes {
		change(e)
	}
	return e
}

func withOrderingKey(key string) func(*webhook.Publication) {
	return func(e *webhook.Publication) { e.OrderingKey = key }
}

func (f *fixture) publish(tenant string, events ...*webhook.Publication) []webhook.Receipt {
	f.t.Helper()
	receipts, err := f.Publish(f.t.Context(), tenant, events)
	f.expectNoError(err)
	return receipts
}

func (f *fixture) publishMany(tenant string, count int, changes ...func(*webhook.Publication)) (ids []string) {
	f.t.Helper()
	events := make([]*webhook.Publication, count)
	for i := range events {
		events[i] = newEvent("", changes...)
		ids = append(ids, events[i].ID)
	}
	f.publish(tenant, events...)
	return ids
}

// publishViaWorker publishes through the tenant's partition worker, and returns what the worker claimed meanwhile.
func (f *fixture) publishViaWorker(options ClaimOptions, tenant string, events ...*webhook.Publication) (receipts []webhook.Receipt, claims []*Claim, err error) {
	worker := f.findWorker(tenant)
	f.setWorkerReady(worker.partition, true)
	defer f.setWorkerReady(worker.partition, false)
	done := make(chan struct{})
	go func() {
		defer close(done)
		receipts, err = f.Publish(f.t.Context(), tenant, events)
	}()
	for {
		select {
		case <-done:
			return receipts, claims, err
		case <-worker.partition.wakeups:
			f.expectNoError(worker.processBatch(f.t.Context(), options, func(c *Claim) { claims = append(claims, c) }))
		}
	}
}

func (f *fixture) findWorker(tenant string) *partitionWorker {
	return f.workers[slices.Index(f.partitions, f.findPartition(tenant))]
}

// claim runs one batch on every partition.
func (f *fixture) claim(options ClaimOptions) (claims []*Claim) {
	for _, worker := range f.workers {
		f.expectNoError(worker.processBatch(f.t.Context(), options, func(c *Claim) { claims = append(claims, c) }))
	}
	return claims
}

func (f *fixture) recordResults(decision RetryDecision, claims ...*Claim) {
	f.recordResultsWith(defaultClaimOptions, decision, claims...)
}

func (f *fixture) recordResultsWith(options ClaimOptions, decision RetryDecision, claims ...*Claim) {
	f.t.Helper()
	for _, c := range claims {
		attempt := webhook.Attempt{Number: c.Number, StartedAt: time.Now(), DurationMS: 7, URL: c.Subscription.URL, StatusCode: 200}
		if decision.Outcome != Delivered {
			attempt.StatusCode, attempt.Error, attempt.Response = 500, "it failed", "sorry"
		}
		f.findWorker(c.Subscription.Tenant).addResult(c.NewResult(attempt, decision))
	}
	options.Slots = 0
	for slices.ContainsFunc(f.workers, func(l *partitionWorker) bool { return len(l.results) > 0 }) {
		f.claim(options)
	}
}

// drain records the same outcome for everything that is due, and returns the event ids in claim order.
func (f *fixture) drain(outcome Outcome) (ids []string) {
	f.t.Helper()
	for claims := f.claim(defaultClaimOptions); len(claims) > 0; claims = f.claim(defaultClaimOptions) {
		ids = append(ids, extractEventIDs(claims)...)
		f.recordResults(RetryDecision{Outcome: outcome}, claims...)
	}
	return ids
}

func extractEventIDs(claims []*Claim) (ids []string) {
	for _, c := range claims {
		ids = append(ids, c.Event.ID)
	}
	return ids
}

func (f *fixture) sweep(keep Retention) {
	f.t.Helper()
	for must(f.Sweep(f.t.Context(), keep)) || f.config.Archive != nil && (f.stepArchivers(keep) || must(f.Sweep(f.t.Context(), keep))) {
		continue
	}
}

func (f *fixture) getState(tenant, id string) webhook.SubscriptionState {
	return must(f.GetSubscription(f.t.Context(), tenant, id)).SubscriptionState
}

func listAll[T any](t *testing.T, size int, list func(webhook.Paging) (webhook.Page[T], error)) (items []T) {
	t.Helper()
	for paging := (webhook.Paging{Limit: size}); ; {
		page := must(list(paging))
		if len(page.Items) > size {
			t.Fatalf("a page has %d items, over its limit of %d", len(page.Items), size)
		}
		if items, paging.Cursor = append(items, page.Items...), page.Next; page.Next == "" {
			return items
		}
	}
}

func (f *fixture) listDeliveries(tenant string, filter webhook.DeliveryFilter) []webhook.Delivery {
	return listAll(f.t, 37, func(p webhook.Paging) (webhook.Page[webhook.Delivery], error) {
		return f.ListDeliveries(f.t.Context(), tenant, filter, p)
	})
}

func (f *fixture) listDeadLetters(filter webhook.DeadLetterFilter) []webhook.Delivery {
	return listAll(f.t, 37, func(p webhook.Paging) (webhook.Page[webhook.Delivery], error) {
		return f.ListDeadLetters(f.t.Context(), filter, p)
	})
}

func (f *fixture) listEventIDs(tenant string, filter webhook.EventFilter) (ids []string) {
	for _, e := range listAll(f.t, 7, func(p webhook.Paging) (webhook.Page[webhook.Event], error) {
		return f.ListEvents(f.t.Context(), tenant, filter, p)
	}) {
		ids = append(ids, e.ID)
	}
	slices.Reverse(ids)
	return ids
}

// listPersistentKeys omits the keys that a store without tenants has, and keys that expire.
func (f *fixture) listPersistentKeys() (names []string) {
	for _, key := range f.redis.Keys(f.t.Context(), "*").Val() {
		name := key[strings.LastIndex(key, ":")+1:]
		if !slices.Contains([]string{"partition-state", "format", "erasure-count", "tombstones", "deletion-log-position"}, name) && f.redis.TTL(f.t.Context(), key).Val() == -1 {
			names = append(names, key)
		}
	}
	return names
}

func (f *fixture) readInfoField(section, field string) string {
	return must(must(f.conn.FindPrimary(f.t.Context(), "")).ReadInfo(f.t.Context(), section))[field]
}
