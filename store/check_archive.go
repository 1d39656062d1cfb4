package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

const (
	archivedEventsPerStep = 300
	// A recovered subscription matches no new event and reaches no host until the operator edits it.
	recoveredURL, recoveredEventType = "https://recovered.invalid/", "recovered.none"
)

// listArchived returns the first archived events from low on, and the sequence number up to which that list is complete.
func (t *tenantChecker) listArchived(ctx context.Context, low int64) (seqs []int64, high int64, err error) {
	if t.store.config.Archive == nil {
		return nil, t.headSeq, nil
	}
	headers, err := t.store.config.Archive.FindEvents(ctx, archive.EventQuery{
		Tenant: t.partition.toTenantID(t.uid), Low: low, High: t.headSeq, Ascending: true, Limit: archivedEventsPerStep + 1,
	})
	headers, isCut := cutScan(headers, scanQuery{count: archivedEventsPerStep, ascending: true, withData: true})
	for _, header := range headers {
		seqs = append(seqs, header.Seq)
	}
	if isCut {
		return seqs, seqs[len(seqs)-1], err
	}
	return seqs, t.headSeq, err
}

// readArchived decodes the events' blocks, which verifies their checksums. It omits the events that cannot be read.
func (t *tenantChecker) readArchived(ctx context.Context, seqs []int64) (map[int64]*eventCopy, error) {
	tenant, copies := t.partition.toTenantID(t.uid), map[int64]*eventCopy{}
	read := func(seqs []int64) (isCorrupt bool, err error) {
		err = t.store.config.Archive.ReadEntries(ctx, tenant, seqs, true, func(entry archive.Entry) error {
			records := record.DecodeArchivedEvent(entry.Record)
			copies[entry.Seq] = &eventCopy{Event: record.DecodeEvent(records.Event), records: records}
			copies[entry.Seq].Data = slices.Clone(entry.Payload)
			return nil
		})
		if _, isCorrupt = errors.AsType[*archive.CorruptBlockError](err); isCorrupt {
			return true, nil
		}
		return false, err
	}
	if _, err := read(seqs); err != nil {
		return nil, err
	}
	var unreadable []int64
	for _, seq := range seqs {
		if copies[seq] != nil {
			continue
		}
		isCorrupt, err := read([]int64{seq})
		switch {
		case err != nil:
			return nil, err
		case isCorrupt:
			t.exactFaults.addf("corrupt_block", t.name, "the block of event %d in the archive is corrupt", seq)
		case copies[seq] == nil:
			t.recountFaults.addf("corrupt_block", t.name, "the block of event %d is not in the archive", seq)
		}
		if copies[seq] == nil {
			unreadable = append(unreadable, seq)
		}
	}
	if len(unreadable) > 0 && t.options.isAutomatic {
		return nil, fmt.Errorf("the block of event %d of tenant %s is corrupt; restore the archive, or run Store.Check with CheckOptions.Repair, "+
			"which deletes the block's events", unreadable[0], t.name)
	} else if len(unreadable) > 0 && t.options.Repair {
		return copies, t.writer.DeleteUnreadable(ctx, tenant, unreadable)
	}
	return copies, nil
}

// archivedRange holds the archived events of one step, and the changes that a repair makes to them.
type archivedRange struct {
	copies       map[int64]*eventCopy
	changed      map[int64]*eventCopy
	obsoleteSeqs []int64
}

// reconcileRange compares the events in Redis with the archived ones, and returns those that are only in the archive.
// A repair removes from resident what the archive has in a later version.
func (t *tenantChecker) reconcileRange(ctx context.Context, resident map[int64]*eventCopy, archivedSeqs []int64) (map[int64]*eventCopy, error) {
	if t.store.config.Archive == nil {
		return nil, nil //nolint:nilnil // an empty map
	}
	copies, err := t.readArchived(ctx, archivedSeqs)
	if err == nil {
		err = t.checkResidentErasures(ctx, resident)
	}
	r := &archivedRange{copies: copies, changed: map[int64]*eventCopy{}}
	for i := 0; i < len(archivedSeqs) && err == nil; i++ {
		if seq := archivedSeqs[i]; copies[seq] != nil && resident[seq] != nil {
			err = t.compareCopies(ctx, r, resident, seq)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(copies) > 0 {
		seqs := slices.Sorted(maps.Keys(copies))
		for _, check := range []func(context.Context, *archivedRange, []int64) error{
			t.checkDeliveryRows, t.checkSearchIndexes, t.checkArchivedErasures, t.checkArchivedDeliveries, t.restoreIDs,
		} {
			if err := check(ctx, r, seqs); err != nil {
				return nil, err
			}
		}
	}
	return copies, t.saveChanges(ctx, r)
}

func (t *tenantChecker) checkResidentErasures(ctx context.Context, resident map[int64]*eventCopy) error {
	tombstones, err := t.store.config.Archive.ListTombstones(ctx, t.partition.toTenantID(t.uid), slices.Collect(maps.Keys(resident)))
	for i := 0; i < len(tombstones) && err == nil; i++ {
		seq := tombstones[i].Seq
		if e := resident[seq]; !e.Erased && record.ToMillis(e.LoggedAt) == tombstones[i].AcceptedAt {
			if t.recountFaults.addf("erased_event", t.name, "event %s was erased, but Redis has its data", e.ID); t.options.Repair {
				_, err = t.runStep(ctx, nil, "eraseEvent", stepArgs{"tenant": t.uid, "seq": seq})
				e.Erased = true
			}
		}
	}
	return err
}

// compareCopies keeps one of the two copies of an event, in r.copies or in resident.
func (t *tenantChecker) compareCopies(ctx context.Context, r *archivedRange, resident map[int64]*eventCopy, seq int64) error {
	inArchive, inRedis := r.copies[seq], resident[seq]
	delete(r.copies, seq)
	switch {
	case inArchive.ID != inRedis.ID || !inArchive.LoggedAt.Equal(inRedis.LoggedAt):
		t.recountFaults.addf("sequence", t.name, "number %d is event %s in Redis, and event %s in the archive", seq, inRedis.ID, inArchive.ID)
		if err := t.skipSequenceNumbers(ctx, seq); err != nil || !t.options.Repair {
			return err
		}
		inArchive.records.Renumber(t.nextSpareSeq)
		r.changed[t.nextSpareSeq], r.obsoleteSeqs = inArchive, append(r.obsoleteSeqs, seq)
		t.nextSpareSeq++
	case t.nextSpareSeq > 0 && (inArchive.Erased || !inRedis.Erased) && isLaterVersion(inArchive, inRedis):
		t.recountFaults.addf("outdated_event", t.name, "the archive has a later version of event %s than Redis", inRedis.ID)
		delete(resident, seq)
		r.copies[seq] = inArchive
		_, err := t.runStep(ctx, nil, "dropEvent", stepArgs{"tenant": t.uid, "seq": seq})
		return err
	}
	return nil
}

// isLaterVersion reports whether inArchive has a delivery or an attempt that inRedis lacks, or has reopened a delivery.
func isLaterVersion(inArchive, inRedis *eventCopy) (isLater bool) {
	if len(inArchive.records.Deliveries) != len(inRedis.records.Deliveries) {
		return len(inArchive.records.Deliveries) > len(inRedis.records.Deliveries)
	}
	for i, encoded := range inArchive.records.Deliveries {
		archived, resident := record.DecodeDelivery(encoded), record.DecodeDelivery(inRedis.records.Deliveries[i])
		if archived.AttemptCount < resident.AttemptCount {
			return false
		}
		isLater = isLater || archived.AttemptCount > resident.AttemptCount || archived.Status == webhook.Pending && !resident.Status.IsOpen()
	}
	return isLater
}

// checkDeliveryRows compares the rows by which the archiver finds deliveries with the blocks.
func (t *tenantChecker) checkDeliveryRows(ctx context.Context, r *archivedRange, seqs []int64) error {
	rows, err := t.store.config.Archive.ReadDeliveryRows(ctx, t.partition.toTenantID(t.uid), seqs[0], seqs[len(seqs)-1])
	if err != nil {
		return err
	}
	compareUIDs := func(a, b archive.Delivery) int { return strings.Compare(a.SubscriptionUID, b.SubscriptionUID) }
	for _, seq := range seqs {
		e := r.copies[seq]
		expected := slices.SortedFunc(slices.Values(newArchiveEvent(seq, e.Event, e.records).Deliveries), compareUIDs)
		if slices.SortFunc(rows[seq], compareUIDs); !slices.EqualFunc(rows[seq], expected, isSameRow) {
			t.recountFaults.addf("archive_index", t.name, "the rows of the deliveries of event %s differ from its block", e.ID)
			r.changed[seq] = e
		}
	}
	return nil
}

// checkSearchIndexes compares the rows that filters and tags use with the blocks.
func (t *tenantChecker) checkSearchIndexes(ctx context.Context, r *archivedRange, seqs []int64) error {
	events := make([]archive.Event, len(seqs))
	for i, seq := range seqs {
		events[i] = newArchiveEvent(seq, r.copies[seq].Event, r.copies[seq].records)
	}
	misindexed, err := t.store.config.Archive.FindMisindexed(ctx, t.partition.toTenantID(t.uid), events)
	for _, seq := range misindexed {
		t.recountFaults.addf("archive_index", t.name, "the search index or the tags of event %s differ from its block", r.copies[seq].ID)
		r.changed[seq] = r.copies[seq]
	}
	return err
}

func isSameRow(a, b archive.Delivery) bool {
	return a.SubscriptionUID == b.SubscriptionUID && a.Status == b.Status && a.StatusAt == b.StatusAt &&
		a.AttemptCount == b.AttemptCount && a.BacklogPosition == b.BacklogPosition
}

func (t *tenantChecker) checkArchivedErasures(ctx context.Context, r *archivedRange, seqs []int64) error {
	ids := make([]any, len(seqs))
	for i, seq := range seqs {
		ids[i] = record.EncodeID(r.copies[seq].ID)
	}
	erasedAt, err := t.runStep(ctx, nil, "readErasures", stepArgs{"name": t.name}, ids...)
	for i := range erasedAt {
		// The sweep of a deleted tenant does not update its rows, since the archiver deletes them all.
		if e := r.copies[seqs[i]]; !e.Erased && !t.isDeleted && record.ToMillis(e.LoggedAt) <= int64(erasedAt.Int(i)) {
			t.recountFaults.addf("erased_event", t.name, "event %s was erased, but the archive has its data", e.ID)
			e.records.Erase()
			e.Event, r.changed[seqs[i]] = record.DecodeEvent(e.records.Event), e
		}
	}
	return err
}

// checkArchivedDeliveries verifies that each open delivery can be restored.
func (t *tenantChecker) checkArchivedDeliveries(ctx context.Context, r *archivedRange, seqs []int64) (err error) {
	for _, seq := range seqs {
		e := r.copies[seq]
		e.records.UpdateDeliveries(func(i int, d *record.Delivery) {
			original := *d
			if d.Status.IsOpen() && err == nil {
				err = t.checkTarget(ctx, e, e.Target(i), d)
			}
			if d.OrderingEntry != "" && d.BacklogPosition() == 0 && !t.isDeleted {
				t.recountFaults.addf("stranded", t.name, "a delivery of event %s is in an ordering queue, but only the archive has it", e.ID)
			}
			if d.OrderingEntry != "" {
				d.LeaveOrderingQueue()
			}
			if *d != original {
				r.changed[seq] = e
			}
		})
	}
	return err
}

// checkTarget handles an open delivery whose subscription Redis may not have. It cancels the delivery if that was deleted.
// Otherwise a repair creates a paused subscription for it, since the archive has no URL or secret.
func (t *tenantChecker) checkTarget(ctx context.Context, e *eventCopy, uid string, d *record.Delivery) (err error) {
	lookup := t.subscriptionLookups[uid]
	isFirst := lookup == nil
	if isFirst {
		if lookup, err = t.runStep(ctx, nil, "readSubscriptionDeletion", stepArgs{"uid": uid, "name": t.name, "id": d.SubscriptionID}); err != nil {
			return err
		}
		t.subscriptionLookups[uid] = lookup
	}
	switch exists, deletedAt := lookup.Bool(0), int64(lookup.Int(1)); {
	case exists:
	case t.isDeleted:
		d.Cancel()
	case deletedAt >= record.ToMillis(e.LoggedAt):
		t.recountFaults.addf("orphan", t.name, "subscription %s was deleted, but its delivery of event %s is open", d.SubscriptionID, e.ID)
		d.Cancel()
	default:
		t.recountFaults.addf("missing_record", t.name, "the archive has open deliveries to subscription %s, which Redis does not have", d.SubscriptionID)
		if isFirst && t.options.Repair {
			err = t.createRecoveredSubscription(ctx, uid, d.SubscriptionID)
		}
		d.SubscriptionID = formatRecoveredID(uid)
	}
	return err
}

func formatRecoveredID(subscriptionUID string) string { return "recovered-" + subscriptionUID }

func (t *tenantChecker) createRecoveredSubscription(ctx context.Context, uid, lostID string) error {
	now := time.Now().UTC().Truncate(time.Millisecond)
	sub := &webhook.Subscription{ID: formatRecoveredID(uid), Tenant: t.name, Settings: webhook.DefaultSettings()}
	sub.CreatedAt, sub.UpdatedAt, sub.Secrets.Current = now, now, webhook.NewSecret("")
	sub.URL, sub.EventTypes, sub.Ordered = recoveredURL, []string{recoveredEventType}, true
	sub.Description = "The pending deliveries and dead letters of the lost subscription " + lostID
	t.addNote("Tenant %s: the settings and secret of subscription %s are gone. Its archived pending deliveries and dead letters are in "+
		"the paused subscription %s; set its URL and secret, and resume it.", t.name, lostID, sub.ID)
	_, err := t.store.saveSubscription(ctx, sub, saveTarget{uid: uid, state: webhook.SubscriptionState{Status: webhook.Paused}, ignoresTombstone: true})
	return err
}

// restoreIDs gives a Redis that was rolled back the tombstones and idempotency records of the archived events.
func (t *tenantChecker) restoreIDs(ctx context.Context, r *archivedRange, seqs []int64) error {
	if t.nextSpareSeq == 0 || t.isDeleted {
		return nil
	}
	args := []any{encodeTenantHash(t.name)}
	for _, seq := range seqs {
		if e := r.copies[seq]; time.Since(e.LoggedAt) < t.options.IdempotencyWindow {
			args = append(args, e.records.Event, e.records.IDEntry)
		} else if e.Erased {
			args = append(args, e.records.Event, "")
		}
	}
	_, err := t.runStep(ctx, nil, "restoreIds", stepArgs{"tenant": t.uid}, args...)
	return err
}

func (t *tenantChecker) saveChanges(ctx context.Context, r *archivedRange) error {
	if !t.options.Repair || len(r.changed) == 0 {
		return nil
	}
	tenant := archive.TenantEvents{ID: t.partition.toTenantID(t.uid), Name: t.name}
	for seq, e := range r.changed {
		tenant.Events = append(tenant.Events, newArchiveEvent(seq, e.Event, e.records))
	}
	return t.writer.Rewrite(ctx, tenant, r.obsoleteSeqs)
}
