package store

import (
	"context"
	"errors"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// Every change to an archived event first restores it to Redis, and then uses the same script as for any other event.

const (
	maxRestoreAttempts = 10

	// A bulk action waits for the archiver in steps of catchUpDelay, so that it cannot restore faster than events leave.
	catchUpDelay, maxCatchUpSteps = 25 * time.Millisecond, 40
)

// eventKey identifies an event in a partition.
type eventKey struct {
	tenantUID string
	seq       int64
}

func (k eventKey) field() string {
	return string(record.Encoder(k.tenantUID).Uint(record.SeqSize, k.seq))
}

func decodeEventKey(field string) eventKey {
	return eventKey{tenantUID: field[:record.TenantUIDSize], seq: record.DecodeSeq(field[record.TenantUIDSize:])}
}

// restorePurpose decides when a restored event is next considered for eviction.
type restorePurpose bool

const (
	forRequest  restorePurpose = true  // at once, since the request may leave it unchanged
	forArchiver restorePurpose = false // when one of its deliveries changes
)

type restoreResult struct {
	restoredCount int
	expired       map[eventKey]bool // in neither Redis nor the archive
}

// retryOnEviction repeats run while a script reports that an event was evicted after it had been looked up or restored.
func retryOnEviction(run func() error) (err error) {
	for range maxRestoreAttempts {
		if err = run(); !errors.Is(err, errEventEvicted) {
			break
		}
	}
	return err
}

// restoreEvents puts those of the events that are in the archive back into Redis.
func (s *Store) restoreEvents(ctx context.Context, p *partition, keys []eventKey, purpose restorePurpose) (result restoreResult, err error) {
	err = retryOnEviction(func() error {
		checkedAt, evicted, err := s.findEvicted(ctx, p, keys, purpose)
		if err != nil {
			return err
		}
		result.expired = map[eventKey]bool{}
		for _, key := range evicted {
			result.expired[key] = true
		}
		var args []any
		var size batchSize
		flush := func() error {
			if len(args) == 0 {
				return nil
			}
			reply, err := s.run(ctx, p, script.RestoreArchived, append([]any{checkedAt.UnixMilli(), bool(purpose)}, args...)...)
			if err == nil {
				result.restoredCount += reply.Int(0)
				s.signals.recordGrowth(size.estimateMemory())
				p.wakeWorker()
			}
			args, size = nil, batchSize{}
			return err
		}
		var flushErr error
		err = s.readArchivedEvents(ctx, p, evicted, true, func(key eventKey, records record.ArchivedEvent, data []byte) bool {
			delete(result.expired, key)
			payload := record.EncodePayload(data)
			args = append(args, key.field(), records.Event, records.IDEntry, payload)
			for _, delivery := range records.Deliveries {
				args = append(args, delivery)
			}
			if size.add(batchSize{records: 1 + len(records.Deliveries), bytes: len(payload)}); size.isFull() {
				flushErr = flush()
			}
			return flushErr == nil
		})
		if err = errors.Join(err, flushErr); err != nil {
			return err
		}
		return flush()
	})
	return result, err
}

// findEvicted returns the time in Redis, and the events that are not there and may be in the archive.
func (s *Store) findEvicted(ctx context.Context, p *partition, keys []eventKey, purpose restorePurpose) (time.Time, []eventKey, error) {
	var fields []any
	isListed := map[eventKey]bool{}
	for _, key := range keys {
		if !isListed[key] {
			isListed[key], fields = true, append(fields, key.field())
		}
	}
	for step := 0; ; step++ {
		reply, err := s.run(ctx, p, script.FindEvicted, fields...)
		if err != nil {
			return time.Time{}, nil, err
		}
		if isBehind := reply.Bool(1); isBehind && purpose == forRequest && len(keys) > 1 && step < maxCatchUpSteps {
			trySignal(p.archiverWakeups)
			tick.Sleep(ctx, catchUpDelay)
			continue
		}
		evicted := make([]eventKey, len(reply.List(2)))
		for i := range evicted {
			evicted[i] = decodeEventKey(reply.List(2).Text(i))
		}
		return reply.Time(0), evicted, nil
	}
}

// runOnEventsByID calls run with the fields of the tenant's events that have these ids, after restoring those that are
// in the archive. run's script must reject the call with event_evicted if one of them is not in Redis.
func (s *Store) runOnEventsByID(ctx context.Context, tenant string, ids []string, run func(fields string) error) error {
	p, args := s.findPartition(tenant), []any{tenant}
	for _, id := range ids {
		args = append(args, record.EncodeID(id))
	}
	return retryOnEviction(func() error {
		// Redis is read first: an event that is evicted in between is then found in the archive.
		reply, err := s.run(ctx, p, script.LocateEvents, args...)
		if err != nil {
			return err
		}
		tenantUID, keys := reply.Text(0), []eventKey{}
		for i := range reply.List(2) {
			keys = append(keys, eventKey{tenantUID, record.DecodeSeq(reply.List(2).Text(i))})
		}
		var restored restoreResult
		if archivedThrough := reply.Int(1); archivedThrough > 0 {
			seqsByID, err := s.findArchivedSeqs(ctx, p, tenantUID, ids)
			if err != nil {
				return err
			}
			for _, seqs := range seqsByID {
				for _, seq := range seqs {
					keys = append(keys, eventKey{tenantUID, seq})
				}
			}
			if restored, err = s.restoreEvents(ctx, p, keys, forRequest); err != nil {
				return err
			}
		}
		var fields record.Encoder
		isListed := map[eventKey]bool{}
		for _, key := range keys {
			if !restored.expired[key] && !isListed[key] {
				isListed[key], fields = true, fields.Raw(key.field())
			}
		}
		return run(string(fields))
	})
}
