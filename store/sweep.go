package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/recapito/recapito/store/internal/script"
)

// Retention holds how long records are kept.
type Retention struct {
	Events      time.Duration // for finished events, from their acceptance
	IDs         time.Duration // the minimum for idempotency records
	DeadLetters time.Duration // 0 means no limit
	Audit       time.Duration // replaces Events for the audit log; 0 means no limit
}

// Sweep runs one bounded cleanup step in each partition: it drains disabled and deleted subscriptions, removes
// deleted tenants, applies retention and publishes notices. It reports whether work remains.
// Any number of nodes may sweep concurrently.
func (s *Store) Sweep(ctx context.Context, retention Retention) (more bool, err error) {
	settings := []any{retention.Events.Milliseconds(), retention.IDs.Milliseconds(), retention.DeadLetters.Milliseconds(), retention.Audit.Milliseconds()}
	unfinished, errs := make([]bool, len(s.partitions)), make([]error, len(s.partitions))
	var sweeps sync.WaitGroup
	for i, p := range s.partitions {
		sweeps.Go(func() { unfinished[i], errs[i] = s.sweepPartition(ctx, p, settings) })
	}
	sweeps.Wait()
	return slices.Contains(unfinished, true), errors.Join(errs...)
}

func (s *Store) sweepPartition(ctx context.Context, p *partition, settings []any) (more bool, err error) {
	swept, err := s.run(ctx, p, script.Sweep, settings...)
	if err != nil {
		return false, err
	}
	if swept.Bool(2) {
		p.wakeWorker()
	}
	if swept.Bool(3) {
		trySignal(p.archiverWakeups)
	}
	outbox := swept.List(1)
	if len(outbox) == 0 {
		return swept.Bool(0), nil
	}
	if err = s.relayNotices(ctx, outbox); err == nil {
		_, err = s.run(ctx, p, script.Sweep, slices.Concat(settings, outbox)...) // removes them
		p.wakeWorker()
	}
	return err == nil || swept.Bool(0), err
}
