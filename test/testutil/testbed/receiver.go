package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/recapito/recapito/test/testutil/redistest"
)

// Request is a request recorded by a Receiver.
type Request struct {
	At         time.Time
	RemoteAddr string
	URI        string // path and query, as sent
	Header     http.Header
	Body       []byte
}

// ID returns the event id from the default header.
func (r Request) ID() string { return r.Header.Get("X-Webhook-Id") }

// Attempt returns the attempt number from the default header.
func (r Request) Attempt() int {
	number, _ := strconv.Atoi(r.Header.Get("X-Webhook-Attempt"))
	return number
}

// Receiver is a loopback endpoint that records each request before it responds. The default status is 200.
type Receiver struct {
	*httptest.Server

	t        T
	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []Request
	changed  chan struct{} // closed and replaced at each request
}

// NewReceiver starts a receiver, and stops it at cleanup.
func NewReceiver(t T) *Receiver {
	r := NewUnstartedReceiver(t)
	r.Start()
	return r
}

// NewUnstartedReceiver returns a receiver for the caller to configure and start with Start or StartTLS.
func NewUnstartedReceiver(t T) *Receiver {
	r := &Receiver{t: t, changed: make(chan struct{})}
	r.SetStatus(http.StatusOK)
	receiverCtx, cancelRequests := context.WithCancel(context.Background())
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		defer context.AfterFunc(receiverCtx, cancel)()
		r.serve(w, request.WithContext(ctx))
	}))
	t.Cleanup(func() {
		cancelRequests()
		r.Close()
	})
	return r
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	at := time.Now()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	r.requests = append(r.requests, Request{At: at, RemoteAddr: request.RemoteAddr, URI: request.RequestURI, Header: request.Header, Body: body})
	close(r.changed)
	r.changed = make(chan struct{})
	handler := r.handler
	r.mu.Unlock()
	handler(w, request)
}

// SetHandler sets the handler of later requests. It can read the body; the request context is cancelled at cleanup.
func (r *Receiver) SetHandler(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

// SetStatus sets the response status of later requests.
func (r *Receiver) SetStatus(status int) {
	r.SetHandler(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// BlockResponses blocks later requests until release is called. Blocked and subsequent requests then get its status.
func (r *Receiver) BlockResponses() (release func(status int)) {
	released, responseStatus := make(chan struct{}), 0
	r.SetHandler(func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-released:
			w.WriteHeader(responseStatus)
		case <-request.Context().Done():
			panic(http.ErrAbortHandler)
		}
	})
	return func(status int) {
		responseStatus = status
		close(released)
	}
}

// Requests returns the requests so far, in order of arrival.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.requests)
}

// WaitForRequests waits until at least count requests have arrived, and returns all so far.
func (r *Receiver) WaitForRequests(count int) []Request {
	r.t.Helper()
	return r.WaitUntil(fmt.Sprint(count, " requests"), func(requests []Request) bool { return len(requests) >= count })
}

// WaitForIDs waits until a request has arrived for each event id, and returns all requests so far.
func (r *Receiver) WaitForIDs(ids ...string) []Request {
	r.t.Helper()
	missing, seen := make(map[string]bool, len(ids)), 0
	for _, id := range ids {
		missing[id] = true
	}
	return r.WaitUntil(fmt.Sprint(len(ids), " event ids"), func(requests []Request) bool {
		for ; seen < len(requests); seen++ {
			delete(missing, requests[seen].ID())
		}
		return len(missing) == 0
	})
}

// WaitUntil waits until the requests so far satisfy done, and returns them. description appears in the timeout message.
func (r *Receiver) WaitUntil(description string, done func([]Request) bool) []Request {
	r.t.Helper()
	timeout := time.After(redistest.WaitTimeout)
	for {
		r.mu.Lock()
		requests, changed := slices.Clip(r.requests), r.changed
		r.mu.Unlock()
		if done(requests) {
			return requests
		}
		select {
		case <-changed:
		case <-timeout:
			r.t.Fatalf("waited %v for %s; got %d requests", redistest.WaitTimeout, description, len(requests))
		}
	}
}
