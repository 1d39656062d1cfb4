package loadtest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// Action is how a Receiver responds to a request.
type Action int

// Only Accept counts as a delivery.
const (
	Accept Action = iota // respond with 200
	Reject               // respond with 400
	Gone                 // respond with 410
	Fail                 // respond with 500
	Abort                // close the connection
	Hang                 // never respond
)

// Outcome says how to record a request and how to respond to it.
type Outcome struct {
	Tracker         *Tracker // nil records nothing
	Index, Endpoint int
	LaterIndexes    []int // of the events after the first in a batched request
	Err             error // a validation error, recorded instead of the delivery
	Action          Action
	Delay           time.Duration // between recording and responding
}

// Record updates o.Tracker.
func (o Outcome) Record() {
	switch {
	case o.Tracker == nil:
	case o.Err != nil:
		o.Tracker.RecordInvalid(o.Err)
	case o.Action == Accept:
		now := time.Now()
		o.Tracker.RecordDelivery(now, o.Index, o.Endpoint)
		for _, index := range o.LaterIndexes {
			o.Tracker.RecordDelivery(now, index, o.Endpoint)
		}
	}
}

// Classifier validates a request and chooses its Outcome. It must not retain body.
type Classifier func(request *http.Request, body []byte) Outcome

// Receiver is a loopback endpoint for high request rates. Unlike testbed.Receiver, it does not store requests.
type Receiver struct {
	*httptest.Server

	classify  Classifier
	hungCount atomic.Int64
	closing   chan struct{}
}

// NewUnstartedReceiver returns a receiver to start with Start or StartTLS. It is closed at cleanup.
// If classify is nil, every request hangs and its body is not buffered.
func NewUnstartedReceiver(t testbed.T, classify Classifier) *Receiver {
	r := &Receiver{classify: classify, closing: make(chan struct{})}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(r.handleRequest))
	t.Cleanup(func() {
		close(r.closing)
		r.Close()
	})
	return r
}

// CountHung returns the number of requests that have hung so far.
func (r *Receiver) CountHung() int { return int(r.hungCount.Load()) }

var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (r *Receiver) handleRequest(w http.ResponseWriter, request *http.Request) {
	if r.classify == nil {
		r.hangRequest(request)
		return
	}
	body := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(body)
	body.Reset()
	outcome := Outcome{Action: Reject}
	if _, err := body.ReadFrom(request.Body); err == nil {
		outcome = r.classify(request, body.Bytes())
	}
	outcome.Record()
	time.Sleep(outcome.Delay)
	switch outcome.Action {
	case Accept:
	case Reject:
		http.Error(w, "the endpoint has rejected the event", http.StatusBadRequest)
	case Gone:
		w.WriteHeader(http.StatusGone)
	case Fail:
		w.WriteHeader(http.StatusInternalServerError)
	case Abort:
		panic(http.ErrAbortHandler)
	case Hang:
		r.hangRequest(request)
	}
}

func (r *Receiver) hangRequest(request *http.Request) {
	r.hungCount.Add(1)
	_, _ = io.Copy(io.Discard, request.Body) // net/http detects a client disconnect only after the body is read.
	select {
	case <-request.Context().Done():
	case <-r.closing:
	}
}
