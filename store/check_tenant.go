package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
)

// tally is the recount of one subscription. Its JSON names are those of the fields that it verifies; see backlog.lua.
type tally struct {
	UID               string `json:"uid"`
	PendingCount      int    `json:"pendingCount"`
	DeadCount         int    `json:"deadCount"`
	BacklogCount      int    `json:"backlogCount"`
	ArchivedScheduled int    `json:"archivedScheduled"`
	ArchivedDead      int    `json:"archivedDead"`
	BacklogFrom       int64  `json:"backlogFrom"`  // the first position in the backlog, or 0
	ArchivedFrom      int64  `json:"archivedFrom"` // the first that is in the archive, or 0
	OrderIndex        int64  `json:"orderIndex"`
	NewestSeq         int64  `json:"newestSeq"`
}

func (t *tally) add(seq int64, d record.Delivery, isArchived bool) {
	if t.NewestSeq = max(t.NewestSeq, seq); d.OrderingEntry != "" {
		orderIndex, _ := d.OrderingPosition()
		t.OrderIndex = max(t.OrderIndex, record.DecodeSeq(orderIndex))
	}
	archivedCount, position := 0, d.BacklogPosition()
	if isArchived {
		archivedCount = 1
	}
	switch {
	case d.Status == webhook.Dead:
		t.DeadCount, t.ArchivedDead = t.DeadCount+1, t.ArchivedDead+archivedCount
	case d.Status == webhook.Pending && position == 0:
		t.PendingCount, t.ArchivedScheduled = t.PendingCount+1, t.ArchivedScheduled+archivedCount
	case d.Status == webhook.Pending:
		t.PendingCount, t.BacklogCount = t.PendingCount+1, t.BacklogCount+1
		if t.BacklogFrom = min(cmp.Or(t.BacklogFrom, position), position); isArchived {
			t.ArchivedFrom = min(cmp.Or(t.ArchivedFrom, position), position)
		}
	}
}

// eventCopy is what Redis or the archive has of an event.
type eventCopy struct {
	*record.Event
	records record.ArchivedEvent
}

// tenantChecker walks a tenant's log in Redis and in the archive together, and recounts its deliveries.
type tenantChecker struct {
	*checker
	uid, name                     string
	isDeleted                     bool
	floorSeq, trimCursor, headSeq int64

	exactFaults   faultSet // found within one call
	recountFaults faultSet // found by comparing several; see runRecount

	tallies             map[string]*tally          // by subscription UID
	subscriptionLookups map[string]redisconn.Reply // results of the step readSubscriptionDeletion

	lastSeq                int64 // of the last event found
	lostCount              int64
	lastLostSeq, lostUntil int64 // lostUntil is the acceptance time of the next event, or 0
	lastEvictedSeq         int64 // the highest that is not in Redis
	nextSpareSeq           int64 // 0 until skipSequenceNumbers
}

func (c *checker) newTenantChecker(uid string, state redisconn.Reply, subscriptionUIDs []string) *tenantChecker {
	t := &tenantChecker{
		checker: c, uid: uid, name: state.Text(1), isDeleted: state.Bool(2),
		floorSeq: int64(state.Int(3)), trimCursor: int64(state.Int(4)), headSeq: int64(state.Int(5)),
		tallies: map[string]*tally{}, subscriptionLookups: map[string]redisconn.Reply{},
	}
	for _, uid := range subscriptionUIDs {
		t.tallies[uid] = &tally{UID: uid}
	}
	return t
}

func (t *tenantChecker) run(ctx context.Context) error {
	if err := t.checkArchivedHead(ctx); err != nil {
		return err
	}
	// A repair can raise headSeq, and move events up to it.
	for low := int64(1); low <= t.headSeq; {
		high, err := t.checkRange(ctx, low)
		if err != nil {
			return err
		}
		if low = high + 1; t.options.Progress != nil {
			t.options.Progress(t.report.TenantCount, t.report.EventCount)
		}
	}
	t.recordPresence(t.headSeq+1, 0)
	if err := t.checkGaps(ctx); err != nil {
		return err
	}
	return t.compareCounters(ctx)
}

// checkRange checks some events from low on, and returns the last sequence number that it has covered.
func (t *tenantChecker) checkRange(ctx context.Context, low int64) (high int64, err error) {
	archivedSeqs, high, err := t.listArchived(ctx, low)
	if err != nil {
		return 0, err
	}
	result, err := t.runStep(ctx, t.exactFaults, "checkEvents", stepArgs{"tenant": t.uid, "low": low, "high": high})
	if err != nil {
		return 0, err
	}
	high = int64(result.Int(0))
	resident := map[int64]*eventCopy{}
	for i := range result.List(1) {
		row := result.List(1).List(i)
		e := &eventCopy{Event: record.DecodeEvent(row.Text(1))}
		for j := range row.List(2) {
			e.records.Deliveries = append(e.records.Deliveries, row.List(2).Text(j))
		}
		resident[int64(row.Int(0))] = e
	}
	archived, err := t.reconcileRange(ctx, resident, slices.DeleteFunc(archivedSeqs, func(seq int64) bool { return seq > high }))
	if err != nil {
		return 0, err
	}
	seqs := slices.AppendSeq(slices.Collect(maps.Keys(resident)), maps.Keys(archived))
	slices.Sort(seqs)
	for _, seq := range seqs {
		t.countEvent(seq, cmp.Or(resident[seq], archived[seq]), resident[seq] == nil)
	}
	return high, nil
}

func (t *tenantChecker) countEvent(seq int64, e *eventCopy, isArchived bool) {
	if t.name != webhook.AuditTenant {
		t.report.EventCount++
	}
	if t.recordPresence(seq, record.ToMillis(e.LoggedAt)); isArchived {
		t.lastEvictedSeq = seq
	}
	for i, encoded := range e.records.Deliveries {
		if uid := e.Target(i); encoded != "" {
			if t.tallies[uid] == nil {
				t.tallies[uid] = &tally{UID: uid}
			}
			t.tallies[uid].add(seq, record.DecodeDelivery(encoded), isArchived)
		}
	}
}

// recordPresence takes the sequence numbers that exist, in order. Above floorSeq, none may be missing.
func (t *tenantChecker) recordPresence(seq, acceptedAt int64) {
	if missingCount := seq - max(t.lastSeq, t.floorSeq) - 1; missingCount > 0 {
		t.lostCount, t.lastLostSeq, t.lostUntil = t.lostCount+missingCount, seq-1, acceptedAt
	}
	t.lastSeq = seq
}

func (t *tenantChecker) checkGaps(ctx context.Context) error {
	if lastAbsentSeq := max(t.lastEvictedSeq, t.lastLostSeq); lastAbsentSeq > t.trimCursor {
		t.recountFaults.addf("event_index", t.name, "the log lists event %d, which is not in Redis", lastAbsentSeq)
		if err := t.advanceCursor(ctx, lastAbsentSeq); err != nil {
			return err
		}
	}
	if t.lostCount == 0 || t.isDeleted {
		return nil
	}
	t.recountFaults.addf("lost_events", t.name, "%d events up to number %d are stored nowhere", t.lostCount, t.lastLostSeq)
	if !t.options.Repair {
		return nil
	}
	_, err := t.runStep(ctx, nil, "raiseFloor", stepArgs{"tenant": t.uid, "seq": t.lastLostSeq, "time": t.lostUntil})
	return err
}

// advanceCursor does nothing unless the check is a repair.
func (t *tenantChecker) advanceCursor(ctx context.Context, seq int64) error {
	for t.options.Repair && t.trimCursor < seq {
		result, err := t.runStep(ctx, nil, "advanceCursor", stepArgs{"tenant": t.uid, "seq": seq})
		if err != nil {
			return err
		} else if result.Bool(0) {
			t.trimCursor, t.headSeq = seq, max(t.headSeq, seq)
		}
	}
	return nil
}

func (t *tenantChecker) compareCounters(ctx context.Context) error {
	var pendingCount, deadCount int
	tallies := slices.SortedFunc(maps.Values(t.tallies), func(a, b *tally) int { return strings.Compare(a.UID, b.UID) })
	for chunk := range slices.Chunk(tallies, subscriptionsPerStep) {
		if _, err := t.runStep(ctx, t.recountFaults, "compareSubscriptions", stepArgs{"tenant": t.uid, "tallies": chunk}); err != nil {
			return err
		}
		for _, tally := range chunk {
			pendingCount, deadCount = pendingCount+tally.PendingCount, deadCount+tally.DeadCount
		}
	}
	_, err := t.runStep(ctx, t.recountFaults, "compareTotals", stepArgs{"tenant": t.uid, "pendingCount": pendingCount, "deadCount": deadCount})
	return err
}
