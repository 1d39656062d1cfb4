package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/api"
	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/spectest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const (
	acme       = "/v1/tenants/acme"
	maxPayload = 64 << 10

	get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
)

type object = testbed.Object

// node is an in-process API server on a real Redis, and a client with the root key. Every response is validated against the spec.
type node struct {
	testbed.Client
	t               testing.TB
	redis           *redistest.Server
	receiver        *testbed.Receiver
	store           *store.Store
	service         *service.Service
	handler         http.Handler
	draining        chan struct{}
	startDispatcher func()
}

func startNode(t testing.TB) *node {
	t.Helper()
	return startNodeOnRedis(t, redistest.Start(t))
}

func startNodeOnRedis(t testing.TB, redis *redistest.Server) *node {
	t.Helper()
	keys, err := keyring.Parse(testbed.EncryptionKey)
	if err != nil {
		t.Fatal(err)
	}
	eventStore, err := store.Open(t.Context(), store.Config{URL: redis.URL, Mode: "standalone", Prefix: "recapito", Keyring: keys, Logger: zerolog.Nop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { eventStore.Close() })

	const timeout = 15 * time.Second
	retry := webhook.RetryPolicy{Base: webhook.Duration(5 * time.Second), Cap: webhook.Duration(time.Hour), MaxAttempts: 36}
	egressClient := egress.New(egress.Config{AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	t.Cleanup(egressClient.Close)
	sender := dispatcher.NewSender(egressClient, timeout)

	n := &node{t: t, redis: redis, store: eventStore, receiver: testbed.NewReceiver(t), draining: make(chan struct{})}
	n.service = service.New(service.Config{
		Store: eventStore, Guard: egressClient, Tester: sender, RootKey: testbed.RootKey, PublicURL: "https://hooks.example.com/",
		MaxPayload: maxPayload, DefaultTimeout: timeout, DefaultRetry: retry,
	})
	n.handler = api.New(api.Config{
		Service: n.service,
		Logger:  zerolog.New(zerolog.NewTestWriter(t)), Ready: eventStore.CheckReady, Draining: n.draining,
		Metrics: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "up 1\n") }),
	})
	n.startDispatcher = sync.OnceFunc(func() {
		ctx, stop := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() {
			dispatcher.New(dispatcher.Config{
				Store: eventStore, Sender: sender, Retry: retry, Timeout: timeout, CircuitAfter: time.Hour, DisableAfter: time.Hour,
			}).Run(ctx)
		})
		t.Cleanup(func() { stop(); running.Wait() })
	})

	server := httptest.NewServer(n.handler)
	t.Cleanup(server.Close)
	n.Client = testbed.NewClient(t, server.URL, testbed.RootKey)
	n.HTTP.Transport = spectest.Transport(t, n.HTTP.Transport)
	return n
}

// startPeer starts another node on the same Redis.
func (n *node) startPeer() *node { return startNodeOnRedis(n.t, n.redis) }

// newKeyClient returns a client that uses a new API key.
func (n *node) newKeyClient(role, tenant string) testbed.Client {
	n.t.Helper()
	request := object{"name": "test", "role": role}
	if tenant != "" {
		request["tenant"] = tenant
	}
	return n.WithKey(n.Post("/v1/api-keys", request).ExpectStatus(201).Text("key"))
}

// newPortalClient returns a client that uses the token of a new portal link.
func (n *node) newPortalClient(tenant string) testbed.Client {
	n.t.Helper()
	link := n.Post("/v1/tenants/"+tenant+"/portal-links", nil).ExpectStatus(201).Text("url")
	token, ok := strings.CutPrefix(link, "https://hooks.example.com/portal/enter#")
	if !ok {
		n.t.Fatalf("portal link %s has an unexpected prefix", link)
	}
	return n.WithKey(token)
}

// createDeadLetters makes the receiver return 400, and returns a new subscription and the IDs of its count dead letters.
func (n *node) createDeadLetters(tenant string, count int, data string) (testbed.Subscription, []string) {
	n.t.Helper()
	n.startDispatcher()
	n.receiver.SetStatus(400)
	subscription := n.Subscribe(tenant, n.receiver.URL, object{"retry": object{"max_attempts": 1}})
	for range count {
		n.Publish(tenant, "order.paid", data)
	}
	path := "/v1/tenants/" + tenant + "/dead-letters?subscription_id=" + subscription.ID
	return subscription, collectField(n.WaitForValue(path, "items.#", fmt.Sprint(count)), "id")
}

// collectField returns the value of field for each item of list.
func collectField(list *testbed.Response, field string) (values []string) {
	for i := range list.Int("items.#") {
		values = append(values, list.Text(fmt.Sprintf("items.%d.%s", i, field)))
	}
	return values
}

// expectFields checks fields of response. pairs alternates dotted paths and expected values.
func expectFields(t testing.TB, response *testbed.Response, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := response.Text(pairs[i]); got != pairs[i+1] {
			t.Errorf("%s = %q, expected %q, in %.500s", pairs[i], got, pairs[i+1], response.Body)
		}
	}
}

// errorCase is a request body and its expected problem document.
type errorCase struct {
	body   string
	status int
	field  string
	detail string // expected substring
}

func (r errorCase) check(t testing.TB, response *testbed.Response) {
	t.Helper()
	if response.Status != r.status || response.Text("field") != r.field || !strings.Contains(response.Text("detail"), r.detail) {
		t.Errorf("%.100q: got %d %.400s, expected status %d, field %q and detail containing %q", r.body, response.Status, response.Body, r.status, r.field, r.detail)
	}
}

func (n *node) expectErrors(method, path string, cases ...errorCase) {
	n.t.Helper()
	for _, r := range cases {
		r.check(n.t, n.Do(method, path, r.body))
	}
}
