// Package janitor runs background cleanup: it sweeps the store, and keeps Redis within its memory budget.
// It also runs broadcasts.
// Every node runs a Janitor; there is no leader election.
package janitor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

const (
	checkInterval   = time.Second
	formatInterval  = 5 * time.Second
	rewriteInterval = 10 * time.Second

	// An AOF rewrite writes the whole data set, so the next one waits this multiple of its duration: 60s after a 6s rewrite.
	rewriteBackoffFactor = 10
)

// Config configures a Janitor.
type Config struct {
	Store  *store.Store
	Logger zerolog.Logger
	// OnPublish, if set, is called with the events that a broadcast stores.
	OnPublish func([]webhook.Receipt, error)

	Retention           time.Duration
	IdempotencyWindow   time.Duration
	DeadLetterRetention time.Duration // 0 means unlimited
	AuditRetention      time.Duration // 0 means unlimited
}

// Janitor runs the background cleanup loops of one node.
type Janitor struct {
	config   Config
	errorLog zerolog.Logger

	reportedPeriod time.Time // of the last memory.pressure notice
	nextRewriteAt  time.Time
}

// New returns a Janitor. Run starts it.
func New(config Config) *Janitor {
	return &Janitor{config: config, errorLog: config.Logger.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})}
}

// Run runs the cleanup loops until ctx is done.
func (j *Janitor) Run(ctx context.Context) {
	s := j.config.Store
	var loops sync.WaitGroup
	loops.Go(func() { j.runPeriodically(ctx, "sweep", checkInterval, s.SweepRequests(), j.sweep) })
	loops.Go(func() {
		j.runPeriodically(ctx, "enforce the memory budget", checkInterval, s.MemoryCheckRequests(), j.enforceMemoryBudget)
	})
	loops.Go(func() { j.runPeriodically(ctx, "record the format", formatInterval, nil, j.recordFormat) })
	loops.Go(func() { j.runPeriodically(ctx, "rewrite the AOF after an erasure", rewriteInterval, nil, j.rewriteAOF) })
	loops.Go(func() { j.runPeriodically(ctx, "publish audit entries", checkInterval, nil, s.RelayAuditEntries) })
	broadcaster := s.NewBroadcaster(j.config.OnPublish)
	loops.Go(func() {
		j.runPeriodically(ctx, "run a broadcast", checkInterval, broadcaster.Requests(), broadcaster.Advance)
	})
	loops.Wait()
}

// runPeriodically runs job after each interval or signal, and again immediately while it returns hasMore.
func (j *Janitor) runPeriodically(ctx context.Context, name string, interval time.Duration, signal <-chan struct{}, job func(context.Context) (hasMore bool, err error)) {
	for ctx.Err() == nil {
		hasMore, err := job(ctx)
		if appErr, ok := errors.AsType[*apperr.Error](err); err != nil && (!ok || appErr.Kind != apperr.Unavailable) {
			j.errorLog.Error().Err(err).Msg("cannot " + name) // the store logs outages itself
		}
		if !hasMore {
			select {
			case <-ctx.Done():
			case <-tick.After(interval):
			case <-signal:
			}
		}
	}
}

func (j *Janitor) getRetention() store.Retention {
	return store.Retention{
		Events: j.config.Retention, IDs: j.config.IdempotencyWindow, DeadLetters: j.config.DeadLetterRetention, Audit: j.config.AuditRetention,
	}
}

func (j *Janitor) sweep(ctx context.Context) (bool, error) {
	return j.config.Store.Sweep(ctx, j.getRetention())
}

func (j *Janitor) recordFormat(ctx context.Context) (bool, error) {
	return false, j.config.Store.RecordFormat(ctx)
}

func (j *Janitor) rewriteAOF(ctx context.Context) (bool, error) {
	startedAt := time.Now()
	if startedAt.Before(j.nextRewriteAt) {
		return false, nil
	}
	err := j.config.Store.RewriteAOFAfterErasure(ctx)
	j.nextRewriteAt = time.Now().Add(rewriteBackoffFactor * time.Since(startedAt))
	return false, err
}
