package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	queryTimeout = 10 * time.Second
	closeTimeout = time.Second

	minPollInterval, maxPollInterval = 2 * time.Millisecond, 100 * time.Millisecond
	// deferredRetryInterval is the delay after a pass over the deferred queues in which each was throttled.
	deferredRetryInterval = time.Second

	undefinedTableCode = "42P01"
)

// reader is a source.Adapter. Each batch is one transaction, which holds an advisory lock so that nodes take turns.
// The lock only avoids repeated work: every node publishes in the same order with the same idempotency keys.
type reader struct {
	conn       *pgx.Conn
	queries    queries
	probeNames map[string]string // of the prepared statements, by their SQL

	rows        []row // of the open transaction
	rowLimit    int   // of the next batch; it shrinks while rows are large
	lastBatchAt time.Time

	// A pass over the deferred queues visits them in order of name. Its batches alternate with the main queue's.
	wasBatchDeferred bool
	deferredCursor   string // the last queue that the pass has visited
	hasPassStored    bool
	nextPassAt       time.Time
}

func openReader(ctx context.Context, config *pgx.ConnConfig, quotedTable string) (source.Adapter, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if connectErr, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = connectErr.Unwrap() // The outer error names the user.
	}
	if err != nil {
		// The error has a line for each attempt, and sslmode=prefer makes two for each address.
		return nil, fmt.Errorf("connect: %s", strings.Join(slices.Compact(strings.Split(err.Error(), "\n")), "; "))
	}
	r := &reader{conn: conn, queries: newQueries(quotedTable), rowLimit: webhook.MaxBatchEvents}
	if err = r.checkPrivileges(ctx, quotedTable); err == nil {
		err = r.prepareProbes(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// checkPrivileges runs before the first read, because rows that cannot be deleted would be published again after
// the idempotency window.
func (r *reader) checkPrivileges(ctx context.Context, quotedTable string) error {
	isGranted, err := r.queryBool(ctx, r.queries.checkPrivileges)
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == undefinedTableCode {
		return fmt.Errorf("table %s does not exist; create it with the output of `recapito outbox schema`", quotedTable)
	}
	if err == nil && !isGranted {
		return fmt.Errorf("the user lacks a privilege on table %s; expected SELECT, UPDATE and DELETE", quotedTable)
	}
	return err
}

func (r *reader) queryBool(ctx context.Context, sql string) (result bool, err error) {
	err = r.conn.QueryRow(ctx, sql).Scan(&result)
	return result, err
}

// Read implements source.Adapter.
func (r *reader) Read(ctx context.Context, maxWait time.Duration) ([]source.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait+queryTimeout)
	defer cancel()
	for deadline := time.Now().Add(maxWait); ; {
		startedAt := time.Now()
		messages, err := r.poll(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the outbox: %w", err)
		}
		if len(messages) > 0 || time.Now().After(deadline) {
			return messages, nil
		}
		if r.lastBatchAt.After(startedAt) {
			continue // The batch was deferred as a whole.
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(computePollInterval(time.Since(r.lastBatchAt), time.Since(startedAt))):
		}
	}
}

// computePollInterval keeps the added latency below an eighth of the time between rows. It also limits polling to
// about a third of the time, since a poll is slow while a long transaction keeps vacuum from removing deleted rows.
func computePollInterval(idleDuration, pollDuration time.Duration) time.Duration {
	interval := idleDuration / 8
	if interval >= maxPollInterval {
		interval = tick.ComputeDelay(maxPollInterval)
	}
	return max(interval, minPollInterval, min(2*pollDuration, time.Second))
}

// poll leaves a transaction open if, and only if, it returns messages.
func (r *reader) poll(ctx context.Context) ([]source.Message, error) {
	isPassDue := !time.Now().Before(r.nextPassAt)
	order := [2]bool{false, true}
	if !r.wasBatchDeferred {
		order = [2]bool{true, false}
	}
	for _, isDeferred := range order {
		if isDeferred && !isPassDue {
			continue
		}
		if messages, err := r.readBatch(ctx, isDeferred); err != nil || len(messages) > 0 {
			return messages, err
		}
	}
	return nil, nil
}

func (r *reader) readBatch(ctx context.Context, isDeferred bool) ([]source.Message, error) {
	probe, selectRows := r.queries.probeMain, r.selectMainRows
	if isDeferred {
		probe, selectRows = r.queries.probeDeferred, r.selectDeferredRows
		r.nextPassAt = time.Now().Add(deferredRetryInterval)
	}
	if hasRows, err := r.runProbe(ctx, probe); err != nil || !hasRows {
		return nil, err
	}
	r.wasBatchDeferred = isDeferred
	isLocked, err := r.beginAndLock(ctx)
	if err == nil && isLocked {
		err = selectRows(ctx)
	}
	if err != nil {
		return nil, err
	}
	if len(r.rows) > 0 && !isDeferred {
		r.lastBatchAt = time.Now()
	}
	var messages []source.Message
	for _, row := range r.rows {
		if !row.followsDeferred {
			messages = append(messages, source.Message{Body: row.body, Identity: row.uid})
		}
	}
	if len(messages) == 0 {
		return nil, r.Acknowledge(ctx, nil)
	}
	return messages, nil
}

// beginAndLock uses READ COMMITTED so that the rows are read in a snapshot taken after the lock.
func (r *reader) beginAndLock(ctx context.Context) (isLocked bool, err error) {
	var batch pgx.Batch
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	batch.Queue(r.queries.lock).QueryRow(func(result pgx.Row) error { return result.Scan(&isLocked) })
	err = r.conn.SendBatch(ctx, &batch).Close()
	return isLocked, err
}

func (r *reader) selectMainRows(ctx context.Context) error {
	return r.selectRows(ctx, r.queries.readMain, r.rowLimit)
}

func (r *reader) selectDeferredRows(ctx context.Context) error {
	if r.deferredCursor == mainQueue {
		r.hasPassStored = false
	}
	queueLimit := min(maxQueuesPerBatch, r.rowLimit)
	result, _ := r.conn.Query(ctx, r.queries.listDeferredQueues, r.deferredCursor, queueLimit) // CollectRows returns the error.
	queues, err := pgx.CollectRows(result, pgx.RowTo[string])
	if r.deferredCursor = mainQueue; err != nil || len(queues) == 0 {
		return err
	}
	if err := r.selectRows(ctx, r.queries.readDeferred, queues, r.rowLimit/len(queues)); err != nil || len(r.rows) == 0 {
		return err
	}
	// The size limit can end a batch before its last queue.
	if lastQueue := r.rows[len(r.rows)-1].queue; len(queues) == queueLimit || lastQueue != queues[len(queues)-1] {
		r.deferredCursor = lastQueue
	}
	return nil
}

// selectRows sets r.rows to a prefix of the query's result that is about webhook.MaxBatchBytes at most.
func (r *reader) selectRows(ctx context.Context, sql string, args ...any) error {
	result, err := r.conn.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	byteCount := 0
	for byteCount < webhook.MaxBatchBytes && result.Next() {
		next, err := scanRow(result)
		if err != nil {
			return err
		}
		r.rows, byteCount = append(r.rows, next), byteCount+len(next.body)
	}
	if r.rowLimit = min(2*r.rowLimit, webhook.MaxBatchEvents); byteCount >= webhook.MaxBatchBytes {
		r.rowLimit = len(r.rows)
	}
	result.Close()
	return result.Err()
}

// Acknowledge implements source.Adapter.
func (r *reader) Acknowledge(ctx context.Context, outcomes []source.Outcome) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var batch pgx.Batch
	for change, seqs := range groupChanges(r.rows, outcomes) {
		if first, last := seqs[0], seqs[len(seqs)-1]; change.isDeletion {
			batch.Queue(r.queries.deleteRows, change.from, first, last, seqs)
			// A queue that is only partly stored is throttled again. Under a publish rate, every pass would store a few rows.
			r.hasPassStored = r.hasPassStored || r.wasBatchDeferred && len(seqs) == countRowsInQueue(r.rows, change.from)
		} else {
			batch.Queue(r.queries.moveRows, change.from, first, last, seqs, change.to)
		}
	}
	batch.Queue("COMMIT")
	if r.wasBatchDeferred && len(r.rows) > 0 && (r.deferredCursor != mainQueue || r.hasPassStored) {
		r.nextPassAt = time.Time{}
	}
	r.rows = nil
	if err := r.conn.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("delete published rows: %w", err)
	}
	return nil
}

// MeasureBacklog implements source.Adapter.
func (r *reader) MeasureBacklog(ctx context.Context) (backlog source.Backlog, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var ageSeconds float64
	if err := r.conn.QueryRow(ctx, r.queries.measureBacklog).Scan(&backlog.Count, &ageSeconds); err != nil {
		return backlog, fmt.Errorf("measure the backlog: %w", err)
	}
	backlog.OldestAge = time.Duration(ageSeconds * float64(time.Second))
	return backlog, nil
}

// Close implements source.Adapter. The server rolls back an open transaction.
func (r *reader) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = r.conn.Close(ctx)
}
