package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	archiverLeaseDuration = 6 * time.Second

	// While a backlog drains, its next restore request may come from another node, which cannot wake this one.
	drainPollInterval, drainPollPeriod = 25 * time.Millisecond, 3 * time.Second

	// After a small batch, events accumulate for this long. Each batch costs a transaction, and rewrites whole blocks.
	evictionInterval = 100 * time.Millisecond

	unreachableAge = 30 * 365 * 24 * time.Hour

	// urgentEvictionAge leaves most first attempts time to finish, so that few events are pinned and archived singly.
	urgentEvictionAge = 250 * time.Millisecond
)

// ArchiverConfig holds the settings of RunArchivers.
type ArchiverConfig struct {
	// EvictAfter is the longest that a finished event stays in Redis.
	EvictAfter time.Duration
	Retention  Retention
}

// RunArchivers moves events between Redis and the archive until ctx is done, if there is an archive.
// Every node runs an archiver for each
// partition, and the one that holds the partition's lease does the work.
func (s *Store) RunArchivers(ctx context.Context, config ArchiverConfig) {
	if s.config.Archive == nil {
		return
	}
	var archivers sync.WaitGroup
	for _, p := range s.partitions {
		archivers.Go(func() { s.newArchiver(p, config).run(ctx) })
	}
	archivers.Wait()
}

// archiver is the only writer of its partition's rows. Its steps run in sequence, so an eviction never races
// with a backlog's restore or with a deletion.
type archiver struct {
	store     *Store
	partition *partition
	config    ArchiverConfig
	token     string

	writer             *archive.Writer     // nil until the first write under the current lease
	dueCursor          archive.DeliveryKey // the last scheduled delivery that was restored
	maxBatchEvents     int
	defersWork         bool // set by run; otherwise each step does all that it can
	isEvictionDeferred bool
	nextEvictionAt     time.Time
	isDiskFull         bool
	needsPurge         bool // SQLite's log may hold erased data

	eventExpiry, auditExpiry expiryPass

	deadLetterExpiry                 deadLetterExpiry
	nextDeletionCheckAt, nextPurgeAt time.Time

	lastGeneration                                 int64
	lastRestoreAt, nextDueCheckAt, nextDiskCheckAt time.Time
}

func (s *Store) newArchiver(p *partition, config ArchiverConfig) *archiver {
	// A crash may have come between an erasure and its purge.
	return &archiver{store: s, partition: p, config: config, token: newToken(), maxBatchEvents: batchDeliveryLimit / openDeliveryCost, needsPurge: true, auditExpiry: expiryPass{isAudit: true}}
}

func (a *archiver) run(ctx context.Context) {
	defer a.releaseLease(ctx)
	a.defersWork = true
	for ctx.Err() == nil {
		hasMore, err := a.step(ctx)
		err = a.reconcileIfBehind(ctx, err)
		delay, wakeups := pollInterval, a.partition.archiverWakeups
		switch {
		case err != nil:
			a.reportError(ctx, err)
			wakeups = nil
		case hasMore:
			continue
		case time.Since(a.lastRestoreAt) < drainPollPeriod || a.isEvictionDeferred:
			delay = drainPollInterval
		}
		select {
		case <-ctx.Done():
		case <-wakeups:
		case <-tick.After(delay):
		}
	}
}

func (a *archiver) reportError(ctx context.Context, err error) {
	if errors.Is(err, archive.ErrLeaseLost) || errors.Is(err, errLeaseLost) {
		a.writer = nil
	} else if ctx.Err() == nil && !redisconn.IsUnavailable(err) {
		a.partition.archiverErr.Store(&err)
		a.store.archiveLog.Error().Err(a.store.translateSettingNamesInError(err)).Msg("cannot archive; events stay in Redis meanwhile")
	}
}

// archiveWork is the reply of script.ReadArchiveWork to the lease holder, with the copies of the events that it lists.
type archiveWork struct {
	now                             time.Time
	generation                      int64
	restoreRequests, deletedTenants redisconn.Reply

	evictable       []tenantCopy
	copyToken       string
	setsUnconfirmed bool // no earlier save is unconfirmed
}

// step does a bounded amount of each kind of work, and reports whether more is waiting.
func (a *archiver) step(ctx context.Context) (hasMore bool, err error) {
	if err := a.checkGenerations(ctx); err != nil {
		return false, err
	}
	work, err := a.readWork(ctx)
	if err != nil {
		return false, err
	} else if work == nil {
		a.writer, a.dueCursor = nil, archive.DeliveryKey{}
		a.partition.archiverErr.Store(nil)
		return false, nil
	}
	// Each job runs even if another fails: on a full disk, only deletion can succeed.
	for _, job := range []func(context.Context, *archiveWork) (bool, error){
		a.enforceDiskBudget, a.evictEvents, a.restoreRequested, a.restoreDue, a.archiveDeletions, a.deleteTenants, a.expireHistory, a.purgeLog,
	} {
		jobHasMore, jobErr := job(ctx, work)
		hasMore, err = hasMore || jobHasMore, errors.Join(err, jobErr)
	}
	if err == nil {
		a.partition.archiverErr.Store(nil)
	}
	return hasMore, err
}

// readWork returns nil if another node holds the lease.
func (a *archiver) readWork(ctx context.Context) (*archiveWork, error) {
	s, p := a.store, a.partition
	if err := s.refreshMemoryRatio(ctx, p); err != nil {
		return nil, err
	}
	maxAge := max(min(a.config.EvictAfter, a.config.Retention.Events, unreachableAge), 0)
	options := record.ArchiverOptions{
		Token: a.token, LeaseDuration: archiverLeaseDuration, CopyToken: newToken(), MaxEvents: a.maxBatchEvents,
		MaxAge: maxAge, MinAge: maxAge / 5, UrgentAge: min(urgentEvictionAge, maxAge), IsMemoryLow: p.memoryRatio() >= evictionRatio,
		BacklogThreshold: p.chooseBacklogThreshold(),
	}
	if a.isDiskFull { // only events that were checked before may go, which lets a backlog drain
		options.MaxAge, options.IsMemoryLow = unreachableAge, false
	}
	if a.isEvictionDeferred = a.defersWork && !options.IsMemoryLow && time.Now().Before(a.nextEvictionAt); a.isEvictionDeferred {
		options.MaxEvents = 0
	}
	reply, err := s.run(ctx, p, script.ReadArchiveWork, options.Encode())
	if err != nil {
		return nil, err
	}
	generation := int64(reply.Int(1))
	if generation != a.lastGeneration {
		a.lastGeneration = generation
		p.lastEvictionAt.Store(time.Now().UnixMilli())
	}
	if len(reply) == 2 {
		return nil, nil
	}
	work := &archiveWork{
		now: reply.Time(0), generation: generation, restoreRequests: reply.List(3), deletedTenants: reply.List(4),
		copyToken: options.CopyToken, setsUnconfirmed: reply.Bool(6),
	}
	work.evictable, err = a.copyEvents(ctx, work, reply.List(2), reply.List(5))
	return work, err
}

func (a *archiver) getWriter(ctx context.Context) (*archive.Writer, error) {
	if a.writer != nil {
		return a.writer, nil
	}
	writer, err := a.store.config.Archive.NewWriter(ctx, a.partition.index, a.token)
	if err == nil { // After a stall, this node could have fenced out its successor, and would overwrite newer rows.
		err = a.recordProgress(ctx, "verify")
	}
	if err == nil {
		a.writer = writer
	}
	return a.writer, err
}

func (a *archiver) recordProgress(ctx context.Context, kind string, args ...any) error {
	_, err := a.store.run(ctx, a.partition, script.RecordArchiveProgress, append([]any{a.token, kind}, args...)...)
	return err
}

// releaseLease lets another node continue at once. If it fails, the lease expires.
func (a *archiver) releaseLease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = a.recordProgress(ctx, "release")
}
