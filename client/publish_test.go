package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/test/testutil/testbed"
)

var paidEvent = client.NewEvent{Type: "order.paid", Data: []byte(`{"order":42}`)}

func TestDataIsPreservedByteForByte(t *testing.T) {
	t.Parallel()
	ctx, tenant, receiver := t.Context(), newTenant(client.Config{}), testbed.NewReceiver(t)
	data := []byte("{\"z\": 1,\n \"a\":[9007199254740993,1.10,-0],\"s\":\"<a>&\\u00e9é\u2028\\ud83d\",\"z\":2}")
	sub := must(tenant.CreateSubscription(ctx, client.NewSubscription{Settings: client.Settings{URL: receiver.URL, Body: client.BodyFormat{Envelope: new(false)}}}))

	receipt := must(tenant.Publish(ctx, client.NewEvent{Type: "a", Data: data}))
	must(tenant.PublishBatch(ctx, []client.NewEvent{{Type: "a", Data: data}}))
	must(tenant.TestSubscription(ctx, sub.ID, client.TestEvent{Data: data}))

	event := must(tenant.Event(ctx, receipt.ID))
	got := map[string][]byte{
		"event":    event.Data,
		"delivery": must(tenant.Delivery(ctx, event.Deliveries[0].ID)).Event.Data,
		"feed":     must(tenant.Feed(ctx, client.FeedStart, 0)).Events[1].Data,
	}
	for i, request := range receiver.WaitForRequests(3) {
		got[fmt.Sprint("request ", i)] = request.Body
	}
	for source, actual := range got {
		if !bytes.Equal(actual, data) {
			t.Errorf("%s has %s, expected %s", source, actual, data)
		}
	}
}

func TestDataCannotAddFields(t *testing.T) {
	t.Parallel()
	_, err := newTenant(client.Config{}).Publish(t.Context(), client.NewEvent{Type: "a", Data: []byte(`1,"tags":["x"]`)})
	if !errors.Is(err, client.ErrInvalid) {
		t.Errorf("got %v, expected ErrInvalid", err)
	}
}

func TestRetryAfterLostResponseCreatesNoDuplicate(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	tenant := newTenant(client.Config{URL: startProxy(t, func(number int64, w http.ResponseWriter, r *http.Request, node http.Handler) {
		if number == 1 || number == 3 {
			dropResponse(r, node)
		}
		node.ServeHTTP(w, r)
	})})

	batch := []client.NewEvent{paidEvent, paidEvent}
	receipts := append([]client.Receipt{must(tenant.Publish(ctx, paidEvent))}, must(tenant.PublishBatch(ctx, batch))...)

	stored := must(tenant.Feed(ctx, client.FeedStart, 0)).Events
	if !slices.EqualFunc(stored, receipts, func(e client.Event, r client.Receipt) bool { return e.ID == r.ID && !r.Duplicate }) {
		t.Errorf("stored %+v for the receipts %+v", stored, receipts)
	}
	if batch[0].ID != "" {
		t.Error("PublishBatch set ids in the caller's slice, so reusing the slice would publish duplicates")
	}
}

func TestCustomIDsAreDeduplicated(t *testing.T) {
	t.Parallel()
	ctx, tenant := t.Context(), newTenant(client.Config{})
	for _, event := range []client.NewEvent{{Type: "a", Data: paidEvent.Data, ID: "mine"}, {Type: "a", Data: paidEvent.Data, IdempotencyKey: "order/42"}} {
		first, second := must(tenant.Publish(ctx, event)), must(tenant.Publish(ctx, event))
		if first.Duplicate || !second.Duplicate || first.ID != second.ID {
			t.Errorf("got %+v, then %+v", first, second)
		}
	}

	_, err := tenant.PublishBatch(ctx, []client.NewEvent{paidEvent, {Type: "a", Data: []byte("2"), ID: "mine"}, paidEvent})
	if failure, ok := errors.AsType[*client.BatchError](err); !ok || failure.Stored != 1 || failure.Uncertain || !errors.Is(err, client.ErrConflict) {
		t.Errorf("got %#v, expected a conflict after one stored event", err)
	}
}

func TestBatchWithLostResponseIsUncertain(t *testing.T) {
	t.Parallel()
	lossy := startProxy(t, func(_ int64, _ http.ResponseWriter, r *http.Request, node http.Handler) { dropResponse(r, node) })
	_, err := newTenant(client.Config{URL: lossy, Retries: -1}).PublishBatch(t.Context(), []client.NewEvent{paidEvent})
	if failure, ok := errors.AsType[*client.BatchError](err); !ok || !failure.Uncertain || !client.Temporary(err) {
		t.Errorf("got %#v, expected an uncertain, temporary failure", err)
	}
}

func TestSendBatchIsIdempotent(t *testing.T) {
	t.Parallel()
	tenant, batch := newTenant(client.Config{}), must(client.NewBatch([]client.NewEvent{paidEvent, paidEvent}))
	first, again := must(tenant.SendBatch(t.Context(), batch)), must(tenant.SendBatch(t.Context(), batch))
	if !slices.Equal(first, again) || first[0].ID == first[1].ID {
		t.Errorf("got %v, then %v; expected the same two receipts", first, again)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	startThrottlingProxy := func(retryAfter string) string {
		return startProxy(t, func(number int64, w http.ResponseWriter, r *http.Request, node http.Handler) {
			if number == 1 {
				writeRetryableError(w, http.StatusTooManyRequests, retryAfter)
			} else {
				node.ServeHTTP(w, r)
			}
		})
	}

	start := time.Now()
	must(newTenant(client.Config{URL: startThrottlingProxy("1")}).Publish(t.Context(), paidEvent))
	if elapsed := time.Since(start); elapsed < time.Second {
		t.Errorf("retried after %v, expected at least 1s", elapsed)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	tomorrow := time.Now().Add(24 * time.Hour).UTC().Format(http.TimeFormat)
	if _, err := newTenant(client.Config{URL: startThrottlingProxy(tomorrow)}).Publish(ctx, paidEvent); !errors.Is(err, client.ErrThrottled) {
		t.Errorf("Retry-After beyond the deadline: got %v, expected ErrThrottled immediately", err)
	}
}

func TestOnlyIdempotentRequestsAreRetried(t *testing.T) {
	t.Parallel()
	retries := 0
	unavailableURL := startProxy(t, func(_ int64, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		writeRetryableError(w, http.StatusServiceUnavailable, "0")
	})
	tenant := newTenant(client.Config{URL: unavailableURL, Retries: 2, OnRetry: func(error, time.Duration) { retries++ }})

	if err := tenant.Resend(t.Context(), "x"); !errors.Is(err, client.ErrUnavailable) || retries != 0 {
		t.Errorf("resend: %v after %d retries, expected none", err, retries)
	}
	if _, err := tenant.Event(t.Context(), "x"); !errors.Is(err, client.ErrUnavailable) || retries != 2 {
		t.Errorf("read: %v after %d retries, expected 2", err, retries)
	}
}

func TestNonAPIResponsesAreErrors(t *testing.T) {
	t.Parallel()
	for name, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, node.URL+r.URL.Path, http.StatusMovedPermanently)
		},
		"page":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"object": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
	} {
		other := startProxy(t, func(_ int64, w http.ResponseWriter, r *http.Request, _ http.Handler) { handler(w, r) })
		if _, err := newTenant(client.Config{URL: other}).Publish(t.Context(), paidEvent); err == nil || !strings.Contains(err.Error(), "Recapito's API") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFollowResumesFromCursor(t *testing.T) {
	t.Parallel()
	name := client.NewID()
	direct := newClient(client.Config{}).Tenant(name)
	must(direct.Publish(t.Context(), paidEvent))
	var missed client.Receipt
	flaky := startProxy(t, func(number int64, w http.ResponseWriter, r *http.Request, node http.Handler) {
		if number == 2 || number == 3 {
			writeRetryableError(w, http.StatusBadGateway, "")
			return
		}
		node.ServeHTTP(w, r)
	})

	for page, err := range newClient(client.Config{URL: flaky, Retries: -1}).Tenant(name).Follow(t.Context(), client.FeedEnd) {
		if err != nil {
			t.Fatal(err)
		}
		if len(page.Events) > 0 {
			if page.Events[0].ID != missed.ID {
				t.Errorf("got %s, expected %s", page.Events[0].ID, missed.ID)
			}
			return
		}
		if missed.ID == "" {
			missed = must(direct.Publish(t.Context(), paidEvent))
		}
	}
}

func TestImportsNoServerPackages(t *testing.T) {
	t.Parallel()
	output := must(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output())
	for path := range strings.FieldsSeq(string(output)) {
		if path != "github.com/recapito/recapito/client" && path != "github.com/google/uuid" &&
			!strings.HasPrefix(path, "github.com/go-json-experiment/json/") {
			t.Errorf("imports %s", path)
		}
	}
}
