package store

import (
	"cmp"
	"context"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const bytesPerScan = 4 << 20

// scanQuery selects a range of a tenant's events.
type scanQuery struct {
	id, tag      string
	low, high    int64 // sequence numbers, inclusive; high == 0 means no upper bound
	since, until time.Time
	count        int
	ascending    bool
	withData     bool
	forFeed      bool
	// pendingFor allows skipping events that have no pending delivery for this subscription UID, or for any if it is "".
	pendingFor *string
	// onlyOpen allows skipping archived events that have no pending delivery or dead letter.
	onlyOpen bool
	// filter allows skipping archived events that do not match it.
	filter archive.Filter
}

// eventRange is the result of a scan. tenantUID is empty if the tenant does not exist.
type eventRange struct {
	partition       *partition
	tenantUID       string
	floor, head     int64
	archivedThrough int64 // the highest sequence number that may be in the archive
	// Imported events in this range may have been accepted before the query's until, although their position is later.
	backdatedLow, backdatedHigh int64
	pending                     int
	events                      []*record.Event
	more                        bool
}

func (r *eventRange) ref(e *record.Event, subscriptionUID string) ref {
	return ref{partition: r.partition, key: r.tenantUID + subscriptionUID + e.EncodedSeq}
}

// refs returns all deliveries of the events, in order.
func (r *eventRange) refs() []ref {
	var refs []ref
	for _, e := range r.events {
		for i := range e.TargetCount() {
			refs = append(refs, r.ref(e, e.Target(i)))
		}
	}
	return refs
}

func (r *eventRange) last() *record.Event { return r.events[len(r.events)-1] }

// scanEvents reads from Redis and from the archive.
func (s *Store) scanEvents(ctx context.Context, tenant string, q scanQuery) (scanned *eventRange, err error) {
	err = retryOnEviction(func() error {
		c := s.newScanCall(tenant, q)
		s.runAll(ctx, []*call{c})
		if scanned, err = decodeEventRange(c); err != nil {
			return err
		}
		return s.mergeArchivedEvents(ctx, scanned, q)
	})
	return scanned, err
}

func (s *Store) newScanCall(tenant string, q scanQuery) *call {
	read, replicated := script.ReadEvents, q.forFeed && s.conn.MayWaitForReplicas()
	if replicated {
		read = script.ReadReplicatedEvents
	}
	bounds := record.ScanBounds{
		Low: q.low, High: cmp.Or(q.high, record.MaxSeq), SinceMS: ceilMillis(q.since), UntilMS: ceilMillis(q.until), Count: q.count, MaxBytes: bytesPerScan,
		Ascending: q.ascending, WithData: q.withData, ForFeed: q.forFeed, Replicated: replicated,
	}
	args := []any{tenant, record.EncodeID(q.id), q.tag, bounds.Encode()}
	if q.pendingFor != nil {
		args = append(args, *q.pendingFor)
	}
	return newCall(s.findPartition(tenant), read, args...)
}

// ceilMillis rounds t up to a millisecond, and returns 0 for the zero time.
func ceilMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.Add(time.Millisecond-1).UnixMilli(), 1)
}

func decodeEventRange(c *call) (*eventRange, error) {
	if c.Err != nil {
		return nil, c.Err
	}
	r, rows := c.Reply, c.Reply.List(5)
	scanned := &eventRange{
		partition: c.partition, tenantUID: r.Text(0), floor: int64(r.Int(1)), head: int64(r.Int(2)),
		archivedThrough: int64(r.Int(6)), backdatedLow: int64(r.Int(7)), backdatedHigh: int64(r.Int(8)),
		pending: r.Int(3), more: r.Bool(4), events: make([]*record.Event, 0, len(rows)/3),
	}
	for i := 0; i < len(rows); i += 3 {
		e := record.DecodeEvent(rows.Text(i + 1))
		e.EncodedSeq = rows.Text(i)
		if err := e.SetPayload(rows.Text(i + 2)); err != nil {
			return nil, err
		}
		scanned.events = append(scanned.events, e)
	}
	return scanned, nil
}
