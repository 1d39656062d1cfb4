package main

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/recapito/recapito/signer"
	"github.com/recapito/recapito/test/testutil/loadtest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

// endpointConfig describes each tenant's endpoints. The zero value is one plain HTTP endpoint that responds immediately.
type endpointConfig struct {
	perTenant    int
	settings     testbed.Object // additional fields of each subscription
	schemes      []signer.Scheme
	httpsVersion int           // major HTTP version over TLS; 0 for plain HTTP
	delay        time.Duration // response time
	hanging      bool          // read each request and never respond
}

// receiver serves any number of endpoints, and tracks one load at a time.
type receiver struct {
	endpointConfig
	*loadtest.Receiver
	current   atomic.Pointer[trackedLoad]
	rejecting atomic.Bool // respond with 400 and record nothing
	isGone    atomic.Bool // respond with 410 and record nothing
}

func (b *bench) startReceiver(config endpointConfig) *receiver {
	config.perTenant = max(1, config.perTenant)
	if config.schemes == nil {
		config.schemes = []signer.Scheme{signer.Timestamped}
	}
	r := &receiver{endpointConfig: config}
	r.current.Store(newTrackedLoad(load{}, config.perTenant, nil))
	var classify loadtest.Classifier
	if !config.hanging {
		classify = r.classifyRequest
	}
	r.Receiver = loadtest.NewUnstartedReceiver(b, classify)
	if r.EnableHTTP2 = config.httpsVersion == 2; config.httpsVersion > 0 {
		r.StartTLS()
	} else {
		r.Start()
	}
	return r
}

// startRejectingReceiver starts endpoints whose deliveries are dead-lettered after maxAttempts rapid failures.
func (b *bench) startRejectingReceiver(eventType string, maxAttempts int) *receiver {
	settings := filterByType(eventType)
	settings["retry"] = testbed.Object{"max_attempts": maxAttempts, "base": "10ms"}
	r := b.startReceiver(endpointConfig{settings: settings})
	r.rejecting.Store(true)
	return r
}

// filterByType returns subscription settings that match one event type pattern.
func filterByType(pattern string) testbed.Object {
	return testbed.Object{"event_types": []string{pattern}}
}

func (r *receiver) classifyRequest(request *http.Request, body []byte) loadtest.Outcome {
	if r.rejecting.Load() {
		return loadtest.Outcome{Action: loadtest.Reject}
	}
	if r.isGone.Load() {
		return loadtest.Outcome{Action: loadtest.Gone}
	}
	current := r.current.Load()
	if expected := max(1, r.httpsVersion); request.ProtoMajor != expected {
		return loadtest.Outcome{Tracker: current.tracker, Err: fmt.Errorf("a request used %s, expected HTTP/%d", request.Proto, expected)}
	}
	endpoint, err := strconv.Atoi(path.Base(request.URL.Path))
	if err != nil {
		return loadtest.Outcome{Tracker: current.tracker, Err: fmt.Errorf("request path %s does not end in an endpoint index", request.URL)}
	}
	outcome := current.classifyDelivery(endpoint, request.Header, body)
	if r.settings["batch"] != nil && outcome.Tracker != nil && outcome.Err == nil {
		outcome.LaterIndexes, outcome.Err = current.listLaterIndexes(body)
	}
	outcome.Delay = r.delay
	return outcome
}

// trackLoad starts tracking l. Publish the returned copy, whose serials continue from the previous load's.
func (r *receiver) trackLoad(l load) *trackedLoad {
	previous := r.current.Load()
	l.firstSerial = previous.firstSerial + previous.events
	next := newTrackedLoad(l, r.perTenant, r.schemes)
	r.current.Store(next)
	return next
}

// writeCAFile saves the receiver's certificate, and returns the environment that makes a sender trust it.
func (b *bench) writeCAFile(r *receiver) []string {
	if r.httpsVersion == 0 {
		return nil
	}
	file := filepath.Join(b.TempDir(), "ca.pem")
	b.must(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}), 0o600))
	return []string{"SSL_CERT_FILE=" + file}
}
