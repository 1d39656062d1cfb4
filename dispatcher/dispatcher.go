// Package dispatcher sends claimed deliveries, classifies each response, and decides whether and when to retry.
package dispatcher

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	// DrainTimeout is how long attempts in flight may take at shutdown. Those that do not finish are sent again.
	DrainTimeout = 10 * time.Second
	// recordTimeout is how long Redis may then take to record the last results.
	recordTimeout = 2 * time.Second
)

// Config holds a Dispatcher's dependencies. Retry and Timeout are the defaults for subscriptions.
type Config struct {
	Store  *store.Store
	Sender *Sender

	Retry        webhook.RetryPolicy
	Timeout      time.Duration
	CircuitAfter time.Duration
	DisableAfter time.Duration

	// MaxAttempts lowers the limit on concurrent attempts from MaxAttemptsInFlight, unless it is 0.
	MaxAttempts int

	// Observe, if set, is called concurrently after every attempt.
	Observe func(*Report)
}

// Dispatcher sends one node's deliveries. It implements store.Dispatcher.
type Dispatcher struct {
	config   Config
	jitter   func() float64
	capacity capacity
	sendCtx  context.Context // of all attempts; set by Run
}

// New returns a Dispatcher. Call Run to start it.
func New(config Config) *Dispatcher {
	return &Dispatcher{
		config:   config,
		capacity: capacity{attemptLimit: min(cmp.Or(config.MaxAttempts, MaxAttemptsInFlight), MaxAttemptsInFlight)},
		jitter:   rand.Float64,
	}
}

// Run delivers until ctx is done, and then waits for the attempts in flight and records their results.
func (d *Dispatcher) Run(ctx context.Context) {
	sendCtx, cancelSend := withGracePeriod(ctx, DrainTimeout)
	defer cancelSend()
	recordCtx, cancelRecord := withGracePeriod(sendCtx, recordTimeout)
	defer cancelRecord()
	d.sendCtx = sendCtx
	d.config.Store.RunWorkers(ctx, recordCtx, d)
}

// withGracePeriod returns a context that is cancelled gracePeriod after parent.
func withGracePeriod(parent context.Context, gracePeriod time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() { time.AfterFunc(gracePeriod, cancel) })
	return ctx, cancel
}

// ClaimOptions returns the node's free capacity and its rules for leases and endpoint health.
func (d *Dispatcher) ClaimOptions() store.ClaimOptions {
	options := d.capacity.computeFree()
	options.Timeout, options.LeaseMargin = d.config.Timeout, leaseMargin
	options.CircuitAfter, options.DisableAfter = d.config.CircuitAfter, d.config.DisableAfter
	return options
}

// StartAttempt sends the claimed delivery on a new goroutine, and passes its result to results.
func (d *Dispatcher) StartAttempt(claim *store.Claim, results chan<- store.Result) {
	d.capacity.acquire(claim)
	go func() {
		result := d.attempt(d.sendCtx, claim)
		d.capacity.release(claim)
		results <- result
	}()
}
