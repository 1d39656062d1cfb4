// Package server wires the service's components together, runs them, and shuts them down in order.
package server

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/api"
	"github.com/recapito/recapito/api/svix"
	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/console"
	"github.com/recapito/recapito/internal/datadir"
	"github.com/recapito/recapito/internal/egress"
	"github.com/recapito/recapito/internal/email"
	"github.com/recapito/recapito/internal/janitor"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/sso"
	"github.com/recapito/recapito/internal/telemetry"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Config holds the settings of `recapito serve`.
type Config struct {
	Listen, PublicURL string
	TLSCert, TLSKey   string
	PprofListen       string
	TrustedProxies    []netip.Prefix
	RootKey           string
	MaxPayload        int64
	RequireEventTypes bool

	Storage Storage
	Egress  egress.Config
	Sources []source.Source
	// SingleSignOn is nil without an OpenID Connect provider.
	SingleSignOn *sso.Config
	Email        email.Settings

	Timeout                    time.Duration
	Retry                      webhook.RetryPolicy
	CircuitAfter, DisableAfter time.Duration

	Retention, IdempotencyWindow, DeadLetterRetention time.Duration
	AuditRetention                                    time.Duration
	ArchiveAfter                                      time.Duration

	// ShutdownDelay is how long requests are still served after /readyz starts to fail, if something probes it.
	ShutdownDelay time.Duration

	Logger zerolog.Logger
	// OnListen is called with the service's local URL just before the first request is served.
	OnListen func(url string)
}

// DefaultConfig returns the settings that apply when no flag is given.
func DefaultConfig() Config {
	return Config{
		Listen:            datadir.DefaultListen,
		MaxPayload:        1 << 20,
		Timeout:           15 * time.Second,
		Retry:             webhook.RetryPolicy{Base: webhook.Duration(5 * time.Second), Cap: webhook.Duration(time.Hour), MaxAttempts: 36},
		CircuitAfter:      30 * time.Second,
		DisableAfter:      72 * time.Hour,
		Retention:         7 * 24 * time.Hour,
		AuditRetention:    365 * 24 * time.Hour,
		IdempotencyWindow: 24 * time.Hour,
		ArchiveAfter:      5 * time.Minute,
		ShutdownDelay:     5 * time.Second,
	}
}

// node holds the components of one running server process.
type node struct {
	Config
	store     *store.Store
	telemetry *telemetry.Telemetry
	http      *http.Server

	maxAttempts int // in flight; see applyDescriptorLimit

	draining    context.Context
	drain       context.CancelFunc
	workers     sync.WaitGroup
	lastProbeAt atomic.Pointer[time.Time] // of /readyz
}

// Run serves until ctx is cancelled, then shuts down within about 25 seconds, even if Redis is unresponsive.
func Run(ctx context.Context, config Config) (err error) {
	n := &node{Config: config}
	if n.PprofListen != "" {
		stop, err := serveProfiles(n.PprofListen, n.Logger)
		if err != nil {
			return err
		}
		defer stop()
	}
	var closeStore func()
	if n.store, closeStore, err = n.Storage.Open(ctx); err != nil {
		return err
	}
	defer closeStore()
	if d := n.store.Durability(); d.Replicas > d.WaitReplicas {
		n.Logger.Warn().Int("replicas", d.Replicas).Int("wait_replicas", d.WaitReplicas).
			Msg("a failover can lose accepted events; set --wait-replicas to the number of replicas that could be promoted, or under Sentinel and Cluster to auto")
	}
	n.telemetry = telemetry.New(ctx, n.store, n.Logger)
	defer n.telemetry.Close()
	listener, url, err := n.openListener()
	if err != nil {
		return err
	}
	n.applyDescriptorLimit()
	egressClient := egress.New(n.Egress)
	defer egressClient.Close()
	sender := dispatcher.NewSender(egressClient, n.Timeout)

	n.draining, n.drain = context.WithCancel(ctx)
	publicURL := cmp.Or(n.PublicURL, url)
	useCases := n.newService(egressClient, sender, publicURL)
	n.http = newHTTPServer(n.newHandler(useCases, publicURL), n.Logger)
	n.startWorkers(sender)
	n.startSources(useCases)
	n.startEmail()
	n.OnListen(url)
	serveErr := make(chan error, 1)
	go func() { serveErr <- n.http.Serve(listener) }()

	select {
	case <-ctx.Done():
	case err = <-serveErr:
	}
	n.shutDown()
	return err
}

func (n *node) newService(egressClient *egress.Client, sender *dispatcher.Sender, publicURL string) *service.Service {
	return service.New(service.Config{
		Store:             n.store,
		Guard:             egressClient,
		Tester:            sender,
		RootKey:           n.RootKey,
		PublicURL:         publicURL,
		TrustedProxies:    n.TrustedProxies,
		MaxPayload:        int(n.MaxPayload),
		RequireEventTypes: n.RequireEventTypes,
		SendsEmail:        n.Email.Server != nil,
		DefaultTimeout:    n.Timeout,
		DefaultRetry:      n.Retry,
		OnPublish:         n.telemetry.RecordPublish,
		TraceParent:       n.telemetry.TraceParent,
		SingleSignOn:      n.startSingleSignOn(publicURL),
		OnSingleSignOn:    n.telemetry.NewSignInRecorder(n.Logger),
	})
}

// newHandler returns the handler for both APIs, the console, the portal and the API reference.
func (n *node) newHandler(useCases *service.Service, publicURL string) http.Handler {
	router := api.New(api.Config{
		Service:  useCases,
		Logger:   n.Logger,
		Metrics:  n.telemetry.Metrics(),
		Ready:    n.checkReady,
		Draining: n.draining.Done(),
	})
	router.Handle(svix.PathPrefix+"/*", svix.New(svix.Config{Service: useCases, Logger: n.Logger}))
	mountConsole(router, console.New(console.Config{Service: useCases, Keyring: n.Storage.Keyring, PublicURL: publicURL, Logger: n.Logger}))
	return n.telemetry.TracePublishes(router)
}

// mountConsole routes the HTML pages to handler, which sets its own security headers and renders its own errors.
func mountConsole(router chi.Router, handler http.Handler) {
	for _, prefix := range []string{"/console", "/portal", "/docs"} {
		router.Handle(prefix, handler)
		router.Handle(prefix+"/*", handler)
	}
	router.Method(http.MethodGet, "/", http.RedirectHandler("/console", http.StatusFound))
}

func (n *node) startWorkers(sender *dispatcher.Sender) {
	deliveries := dispatcher.New(dispatcher.Config{
		Store:        n.store,
		Sender:       sender,
		Retry:        n.Retry,
		Timeout:      n.Timeout,
		CircuitAfter: n.CircuitAfter,
		DisableAfter: n.DisableAfter,
		MaxAttempts:  n.maxAttempts,
		Observe:      n.telemetry.RecordAttempt,
	})
	cleanup := janitor.New(janitor.Config{
		Store:               n.store,
		Retention:           n.Retention,
		IdempotencyWindow:   n.IdempotencyWindow,
		DeadLetterRetention: n.DeadLetterRetention,
		AuditRetention:      n.AuditRetention,
		OnPublish:           n.telemetry.RecordPublish,
		Logger:              n.Logger,
	})
	n.workers.Go(func() { deliveries.Run(n.draining) })
	n.workers.Go(func() { cleanup.Run(n.draining) })
	retention := store.Retention{Events: n.Retention, IDs: n.IdempotencyWindow, DeadLetters: n.DeadLetterRetention, Audit: n.AuditRetention}
	n.workers.Go(func() {
		n.store.RunArchivers(n.draining, store.ArchiverConfig{EvictAfter: n.ArchiveAfter, Retention: retention})
	})
}

// shutDown applies a timeout to every step. A timeout loses no data:
// an interrupted publish was never acknowledged, and an unrecorded attempt is retried when its lease expires.
func (n *node) shutDown() {
	// /readyz fails, long polls end, and no more deliveries are claimed. The API still accepts events.
	n.drain()
	n.Logger.Info().Msg("shutting down; a second signal exits immediately")
	delayElapsed := time.After(n.getShutdownDelay())

	// Wait for in-flight attempts to finish and be recorded.
	workersDone := make(chan struct{})
	go func() {
		n.workers.Wait()
		close(workersDone)
	}()
	select {
	case <-workersDone:
	case <-time.After(dispatcher.DrainTimeout + 4*time.Second):
		n.Logger.Warn().Msg("some attempts were not recorded; they will be sent again")
	}

	// Let a load balancer see /readyz fail before connections are refused.
	<-delayElapsed

	// Close the listener and wait for in-flight requests to complete.
	shutdownCtx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if n.http.Shutdown(shutdownCtx) != nil {
		_ = n.http.Close()
	}

	// Run's deferred calls then flush traces, close the store and finally stop the private Redis.
}
