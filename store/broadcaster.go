package store

import (
	"context"
	"errors"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// A step publishes to at most maxBroadcastTenants tenants, and to fewer if their payloads exceed broadcastStepBytes.
	maxBroadcastTenants = 500
	broadcastStepBytes  = 16 << 20
	// maxRetryingTenants bounds a record's size. At this length the scan waits for the retries.
	maxRetryingTenants  = 1000
	broadcastRetryDelay = 3 * time.Second
)

// Broadcaster runs the steps of broadcasts. Every node has one, and there is no lease: a step is safe to repeat,
// and a node that finds its step recorded by another leaves that broadcast alone for broadcastRetryDelay.
// It is not safe for concurrent use.
type Broadcaster struct {
	store          *Store
	onPublish      func([]webhook.Receipt, error)
	maxStepTenants int

	jobsVersion string
	jobs        []*broadcastJob
	nextStepAt  map[string]time.Time // by job id
}

// NewBroadcaster returns a Broadcaster that calls onPublish, unless it is nil, with the events that it stores.
func (s *Store) NewBroadcaster(onPublish func([]webhook.Receipt, error)) *Broadcaster {
	if onPublish == nil {
		onPublish = func([]webhook.Receipt, error) {}
	}
	return &Broadcaster{store: s, onPublish: onPublish, maxStepTenants: maxBroadcastTenants, nextStepAt: map[string]time.Time{}}
}

// Requests signals that this node has created or cancelled a broadcast.
func (b *Broadcaster) Requests() <-chan struct{} { return b.store.signals.broadcastRequests }

// Advance runs one step of each broadcast that is due.
func (b *Broadcaster) Advance(ctx context.Context) (hasMore bool, err error) {
	if err := b.refreshJobs(ctx); err != nil {
		return false, err
	}
	for _, job := range b.jobs {
		if time.Now().Before(b.nextStepAt[job.ID]) {
			continue
		}
		shouldContinue, stepErr := b.runStep(ctx, job)
		if !shouldContinue {
			b.nextStepAt[job.ID] = time.Now().Add(broadcastRetryDelay)
		}
		hasMore, err = hasMore || shouldContinue, errors.Join(err, stepErr)
	}
	return hasMore, err
}

// refreshJobs reads the jobs only when they have changed, because they contain payloads.
func (b *Broadcaster) refreshJobs(ctx context.Context) error {
	version, err := b.store.GetCollectionVersion(ctx, broadcastJobCollection)
	if err != nil || version == b.jobsVersion {
		return err
	}
	jobs, err := b.store.listBroadcastJobs(ctx)
	if err != nil {
		return err
	}
	nextStepAt := make(map[string]time.Time, len(jobs))
	for _, job := range jobs {
		nextStepAt[job.ID] = b.nextStepAt[job.ID]
	}
	b.jobsVersion, b.jobs, b.nextStepAt = version, jobs, nextStepAt
	return nil
}

func (b *Broadcaster) runStep(ctx context.Context, job *broadcastJob) (shouldContinue bool, err error) {
	next, err := b.store.openBroadcast(ctx, job)
	if err != nil {
		return false, err
	}
	if next.JobID != job.ID || next.Status != webhook.BroadcastRunning {
		if err := b.store.DeleteDocument(ctx, broadcastJobCollection, job.ID); !isNotFound(err) {
			return false, err
		}
		return false, nil
	}
	isRetry := next.IsScanned || len(next.RetryingTenants) >= maxRetryingTenants
	tenants, err := b.takeTenants(ctx, job, &next, isRetry)
	if err != nil {
		return false, err
	}
	retryingCount := len(next.RetryingTenants)
	b.publish(ctx, job, tenants, &next.BroadcastProgress)
	isStalled := isRetry && len(next.RetryingTenants) == retryingCount+len(tenants)
	if len(next.RetryingTenants) == 0 {
		if next.LastError = ""; next.IsScanned {
			next.finish(webhook.BroadcastCompleted)
		}
	}
	isRecorded, err := b.recordStep(ctx, next)
	return isRecorded && !isStalled, err
}

// takeTenants returns the tenants of the next step, and moves r past them.
func (b *Broadcaster) takeTenants(ctx context.Context, job *broadcastJob, r *broadcastRecord, isRetry bool) (tenants []string, err error) {
	limit := min(1+broadcastStepBytes/(1+len(job.Data)), b.maxStepTenants)
	if isRetry {
		limit = min(limit, len(r.RetryingTenants))
		tenants, r.RetryingTenants = r.RetryingTenants[:limit], r.RetryingTenants[limit:]
		return tenants, nil
	}
	page, err := b.store.ListTenants(ctx, webhook.TenantFilter{HideReserved: true}, webhook.Paging{Limit: limit, Cursor: r.Cursor})
	if err != nil {
		return nil, err
	}
	for _, tenant := range page.Items {
		if tenant.Subscriptions > 0 {
			tenants = append(tenants, tenant.Name)
		}
	}
	r.ScannedTenants += len(page.Items)
	r.Cursor, r.IsScanned = page.Next, page.Next == ""
	if r.IsScanned || r.ScannedTenants > r.TotalTenants {
		r.TotalTenants = r.ScannedTenants
	}
	return tenants, nil
}

// publish stores the job's event in tenants, and adds the results to progress.
func (b *Broadcaster) publish(ctx context.Context, job *broadcastJob, tenants []string, progress *webhook.BroadcastProgress) {
	event := &webhook.Publication{Event: job.Event, HasCallerID: true}
	event.Data, event.TraceParent = []byte(job.Data), job.TraceParent
	var receipts []webhook.Receipt
	for i, result := range b.store.publishToSubscribers(ctx, tenants, event) {
		switch {
		case errors.Is(result.Err, errNoMatch):
		case result.Err == nil: // or a duplicate, which a step stored but did not record
			receipts = append(receipts, result.Receipt)
			progress.PublishedTenants++
			progress.Deliveries += result.Receipt.Deliveries
		case errors.Is(result.Err, errIDConflict):
			progress.ConflictingTenants++
		default:
			progress.RetryingTenants = append(progress.RetryingTenants, tenants[i])
			progress.LastError = b.describeError(result.Err, tenants[i])
		}
	}
	b.onPublish(receipts, nil)
}

// describeError returns text that is safe to show to a publisher, and logs any other error.
func (b *Broadcaster) describeError(err error, tenant string) string {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		return appErr.Detail
	}
	b.store.filterLog.Error().Err(err).Str("tenant", tenant).Msg("cannot publish a broadcast")
	return "internal server error; see the server's log"
}

// recordStep saves next, unless another node has recorded this step.
func (b *Broadcaster) recordStep(ctx context.Context, next broadcastRecord) (isRecorded bool, err error) {
	_, err = b.store.updateBroadcast(ctx, next.ID, func(r *broadcastRecord) error {
		if isRecorded = r.JobID == next.JobID && r.StepCount == next.StepCount; !isRecorded {
			return errBroadcastUnchanged
		}
		if r.Status == webhook.BroadcastCancelled { // during the step, whose events are stored all the same
			r.BroadcastProgress = next.BroadcastProgress
		} else {
			*r = next
		}
		r.StepCount++
		return nil
	})
	return isRecorded && err == nil, err
}
