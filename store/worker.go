package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

const (
	pollInterval = time.Second // covers lost signals, and the expired leases of nodes that died
	retryDelay   = 200 * time.Millisecond

	resultsPerCall    = 256
	claimsPerCall     = 256
	claimBytesPerCall = 4 << 20
)

// Dispatcher sends the deliveries that the partition workers claim. All workers call it concurrently.
type Dispatcher interface {
	// ClaimOptions returns the node's free capacity and the rules for leases.
	ClaimOptions() ClaimOptions
	// StartAttempt starts an attempt and returns without blocking. The attempt sends exactly one value to results.
	StartAttempt(claim *Claim, results chan<- Result)
}

// RunWorkers runs one worker for each partition, so that a failed shard delays no other. When claimCtx is done,
// the workers stop claiming and wait for their attempts. They try to record the last results until recordCtx is done.
func (s *Store) RunWorkers(claimCtx, recordCtx context.Context, dispatcher Dispatcher) {
	var workers sync.WaitGroup
	for _, p := range s.partitions {
		workers.Go(func() { (&partitionWorker{store: s, partition: p}).run(claimCtx, recordCtx, dispatcher) })
	}
	workers.Wait()
}

// partitionWorker owns a partition's main loop. Each iteration is one script call, and so one fsync, that records
// results, stores queued events and claims due deliveries. Whatever arrives during a call goes into the next one,
// so batches grow with load and there is no batching timer.
type partitionWorker struct {
	store     *Store
	partition *partition

	results         []any // not yet recorded
	lastResultCount int   // in the previous call
	nextCallAt      time.Time
	cutoff          revocationCutoff

	// A failed call may have created leases. The next call then reuses the token, so that the script revokes them.
	token          string
	lastCallFailed bool
}

func (w *partitionWorker) run(claimCtx, recordCtx context.Context, dispatcher Dispatcher) {
	results := make(chan Result, 2*resultsPerCall)
	timer := time.NewTimer(0)
	defer timer.Stop()
	w.store.setWorkerReady(w.partition, true)
	defer w.store.setWorkerReady(w.partition, false)

	inFlight, stopClaiming := 0, claimCtx.Done()
	startAttempt := func(claim *Claim) {
		inFlight++
		dispatcher.StartAttempt(claim, results)
	}
	for stopClaiming != nil || inFlight > 0 || len(w.results) > 0 && recordCtx.Err() == nil {
		select {
		case result := <-results:
			w.addResult(result)
			inFlight--
		case <-w.partition.wakeups:
		case <-timer.C:
		case <-stopClaiming:
			stopClaiming = nil
		}
		for ; len(results) > 0; inFlight-- {
			w.addResult(<-results)
		}

		options := dispatcher.ClaimOptions()
		if claimCtx.Err() != nil {
			options.Slots = 0
		}
		wasFailing := w.lastCallFailed
		if err := w.processBatch(recordCtx, options, startAttempt); err != nil {
			w.store.workerLog.Error().Err(err).Msg("cannot claim deliveries")
		}
		if w.lastCallFailed != wasFailing {
			w.store.setWorkerReady(w.partition, !w.lastCallFailed)
		}
		timer.Reset(time.Until(w.nextCallAt))
	}
}

func (w *partitionWorker) addResult(result Result) { w.results = append(w.results, []byte(result)) }

// processBatch makes one call and passes each claim to startAttempt. If the call fails, the results are kept for the
// next one. An unavailable or full Redis is expected, and is not returned as an error.
func (w *partitionWorker) processBatch(ctx context.Context, options ClaimOptions, startAttempt func(*Claim)) error {
	if !w.lastCallFailed {
		w.token = newToken()
	} else if time.Now().Before(w.nextCallAt) {
		return nil
	}
	select {
	case <-w.partition.wakeups: // this call handles it
	default:
	}

	w.lastResultCount = min(balanceBatchSize(w.lastResultCount, len(w.results)), resultsPerCall)
	w.lastResultCount = len(limitBatchedResults(w.results[:w.lastResultCount]))
	batch := &batchCall{
		token: w.token, isRetry: w.lastCallFailed, options: w.limitToPartitionShare(options),
		results: w.results[:w.lastResultCount], requests: w.store.takePublishRequests(w.partition, viaWorker),
		revokeUntil: w.cutoff.computeCutoff(len(w.results), w.lastResultCount),
	}
	err := w.runBatch(ctx, batch, startAttempt)
	if w.lastCallFailed = err != nil; !w.lastCallFailed {
		w.nextCallAt = time.Now().Add(w.computePollDelay(batch.wait, options))
		return nil
	}
	w.nextCallAt = time.Now().Add(retryDelay)
	if redisconn.IsUnavailable(err) || errors.Is(err, errStoreFull) {
		return nil
	}
	return err
}

func (w *partitionWorker) runBatch(ctx context.Context, batch *batchCall, startAttempt func(*Claim)) error {
	c, requestedAt := batch.buildCall(w.partition), time.Now()
	if err := w.store.runOnce(ctx, c); err != nil { // a retry must set isRetry
		w.store.requeuePublishRequests(w.partition, batch.requests)
		return err
	}
	batch.readReply(c.Reply)
	w.cutoff.recordReply(batch.now, len(batch.results))
	// Attempts start before publishers get their results, so that a busy node delivers before it accepts more.
	defer w.store.completeBatch(batch)
	w.results = w.results[len(batch.results):]
	claims, err := w.resolveClaims(ctx, batch, requestedAt)
	for _, claim := range claims {
		startAttempt(claim)
	}
	return err
}

// limitToPartitionShare divides the node's free capacity among the partitions, so that the workers cannot exceed it.
func (w *partitionWorker) limitToPartitionShare(options ClaimOptions) ClaimOptions {
	count := len(w.store.partitions)
	options.Slots = min((options.Slots+count-1)/count, cmp.Or(options.SlotsPerCall, claimsPerCall), claimsPerCall)
	options.Bytes = min(options.Bytes/count+1, claimBytesPerCall)
	return options
}

// computePollDelay returns the delay before the next call. wait is from the script; wait < 0 means nothing is scheduled.
func (w *partitionWorker) computePollDelay(wait time.Duration, options ClaimOptions) time.Duration {
	switch {
	case len(w.results) > 0:
		return 0
	case options.Slots == 0:
		return retryDelay
	case wait < 0 || wait > pollInterval:
		return tick.ComputeDelay(pollInterval)
	}
	return wait
}

// resolveClaims adds the subscriptions to the batch's claims. It releases the claims that this node cannot attempt.
func (w *partitionWorker) resolveClaims(ctx context.Context, batch *batchCall, requestedAt time.Time) ([]*Claim, error) {
	all := batch.decodeClaims()
	var versionedUIDs []string // a subscription's claims are adjacent, so it is listed once
	subscriptionIndex := make([]int, len(all))
	for i, claim := range all {
		uid := claim.subscriptionUID()
		if last := len(versionedUIDs) - 1; last < 0 || versionedUIDs[last][:record.SubscriptionUIDSize] != uid {
			versionedUIDs = append(versionedUIDs, uid+claim.version)
		}
		subscriptionIndex[i] = len(versionedUIDs) - 1
	}
	subscriptions, err := w.store.loadSubscriptionVersions(ctx, w.partition, versionedUIDs)
	if err != nil {
		return nil, err
	}

	claims := all[:0]
	for i, claim := range all {
		claim.RequestedAt, claim.underMemoryPressure = requestedAt, batch.throttle.TenantSize != NoLimit
		switch sub := subscriptions[subscriptionIndex[i]]; {
		case sub == nil: // deleted since the claim
			w.addResult(claim.NewResult(webhook.Attempt{}, RetryDecision{Outcome: Interrupted}))
		case sub.decryptErr != nil || claim.decodeErr != nil:
			w.store.workerLog.Error().Err(cmp.Or(sub.decryptErr, claim.decodeErr)).Msg("cannot read a delivery; it stays pending")
			w.addResult(claim.NewResult(webhook.Attempt{}, RetryDecision{Outcome: Interrupted, Wait: pollInterval, Hold: pollInterval}))
		default:
			claim.Subscription, claim.version = sub.Subscription, sub.version
			claim.resolveMembers()
			claims = append(claims, claim)
		}
	}
	return claims, nil
}
