package store

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const eventsPerExportStep = 250

// RecordCounts counts what an export wrote or an import added.
type RecordCounts struct {
	Tenants, Subscriptions, Events, Deliveries, Documents, IdempotencyRecords, UsageDays int
	// AuditEntries are not counted in Events.
	AuditEntries int
	// Skipped counts the tenant settings, subscriptions, deliveries and documents that an import skipped, usually because they exist.
	Skipped int
	// Deleted counts the tenant settings, subscriptions and events that an import skipped because they were deleted or erased.
	Deleted int
}

// ExportOptions holds the options of Export. Subscriptions, documents, pending deliveries, dead letters,
// idempotency records, usage and audit entries are always exported.
type ExportOptions struct {
	History  bool // finished events and deliveries too
	Progress func(RecordCounts)
}

// Export writes the store as an export file. It iterates over each tenant's events by sequence number, which never
// changes, so it misses no delivery while the service is running.
func (s *Store) Export(ctx context.Context, w io.Writer, options ExportOptions) (RecordCounts, error) {
	writer, err := backup.NewWriter(w, options.History)
	x := &exporter{store: s, options: options, writer: writer}
	if err == nil {
		err = x.exportDocuments(ctx)
	}
	if err == nil {
		err = x.exportAuditLog(ctx)
	}
	if err == nil {
		err = s.forEachTenant(ctx, func(tenant string) error {
			if tenant == webhook.AuditTenant {
				return nil
			}
			x.counts.Tenants++
			return x.exportTenant(ctx, tenant)
		})
	}
	if err == nil {
		err = x.exportUsage(ctx)
	}
	if err == nil {
		err = x.exportTombstones(ctx)
	}
	if err == nil {
		err = writer.Close()
	}
	return x.counts, err
}

type exporter struct {
	store       *Store
	options     ExportOptions
	writer      *backup.Writer
	recordCount int
	counts      RecordCounts

	// A redrive appends an old event to its ordering key's queue. From the first such delivery on, a subscription's
	// ordered deliveries are deferred, and written in queue order after the tenant's other events.
	deferred map[string][]orderedPosition
	// The omitted events that have a caller's id or an idempotency key.
	omittedSeqs []any
}

type orderedPosition struct {
	orderIndex string
	ref        ref
}

func (x *exporter) write(r backup.Record) error {
	x.recordCount++
	if err := x.writer.Write(r); err != nil {
		return err
	}
	if x.options.Progress != nil && x.recordCount%100 == 0 {
		x.options.Progress(x.counts)
	}
	return nil
}

func (x *exporter) exportDocuments(ctx context.Context) error {
	collections, err := x.store.run(ctx, x.store.registry, script.ReadCollections)
	if err != nil {
		return err
	}
	for _, collection := range slices.Sorted(maps.Keys(collections.Map())) {
		// A rewritten document moves to the front of the list, so repeat until an iteration finds no new one.
		written := map[string]bool{}
		for foundNew := true; foundNew; {
			foundNew = false
			err := forEachItem(
				func(paging webhook.Paging) (webhook.Page[Document], error) {
					return x.store.ListDocuments(ctx, collection, paging)
				},
				func(d Document) error {
					if written[d.ID] {
						return nil
					}
					written[d.ID], foundNew = true, true
					x.counts.Documents++
					return x.write(backup.Record{Document: &backup.Document{
						Collection: collection, ID: d.ID, Owner: d.Owner, ExpiresAt: d.ExpiresAt, Body: string(d.Body),
					}})
				})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *exporter) exportTenant(ctx context.Context, tenant string) error {
	x.deferred = map[string][]orderedPosition{}
	if err := x.exportTenantSettings(ctx, tenant); err != nil {
		return err
	}
	// The last sequence number is read first, so that every subscription of an exported event is exported.
	end, err := x.store.scanEvents(ctx, tenant, scanQuery{})
	if err != nil {
		return err
	}
	err = x.store.forEachSubscription(ctx, tenant, func(sub *subscriptionRecord) error {
		x.counts.Subscriptions++
		return x.write(backup.Record{Subscription: &backup.Subscription{
			Tenant: tenant, ID: sub.ID, UID: sub.uid, Encrypted: sub.ciphertext,
			Status: sub.Status, DisabledReason: sub.DisabledReason, DisabledAt: sub.DisabledAt,
		}})
	})
	q := scanQuery{high: end.head, count: eventsPerExportStep, ascending: true, withData: true}
	q.onlyOpen = !x.options.History && tenant != webhook.AuditTenant // the others' idempotency records are in Redis
	for more := end.head > 0; more && err == nil; {
		var scanned *eventRange
		if scanned, err = x.store.scanEvents(ctx, tenant, q); err != nil || len(scanned.events) == 0 {
			break
		}
		more, q.low, err = scanned.more, scanned.last().Seq()+1, x.exportRange(ctx, tenant, scanned)
	}
	if err != nil {
		return err
	}
	if err := x.exportDeferred(ctx, tenant); err != nil {
		return err
	}
	return x.exportIdempotencyRecords(ctx, tenant)
}

func (x *exporter) exportRange(ctx context.Context, tenant string, scanned *eventRange) error {
	refs := scanned.refs()
	found, err := x.store.readDeliveries(ctx, refs, true)
	if err != nil {
		return err
	}
	for _, e := range scanned.events {
		var deliveries []*foundDelivery
		for i, d := range found[:e.TargetCount()] {
			if d != nil && !d.orphaned && !x.deferIfReordered(refs[i], d) {
				deliveries = append(deliveries, d)
			}
		}
		found, refs = found[e.TargetCount():], refs[e.TargetCount():]
		if err := x.exportEvent(tenant, e, deliveries); err != nil {
			return err
		}
	}
	return x.exportOmittedIDs(ctx, tenant)
}

func (x *exporter) deferIfReordered(r ref, d *foundDelivery) bool {
	if d.Status != webhook.Pending || d.stored.OrderingEntry == "" {
		return false
	}
	orderIndex, enqueuedAt := d.stored.OrderingPosition()
	if enqueuedAt.Equal(d.CreatedAt) && x.deferred[d.SubscriptionID] == nil {
		return false
	}
	x.deferred[d.SubscriptionID] = append(x.deferred[d.SubscriptionID], orderedPosition{orderIndex: orderIndex, ref: r})
	return true
}

func (x *exporter) exportDeferred(ctx context.Context, tenant string) error {
	for _, positions := range x.deferred {
		slices.SortFunc(positions, func(a, b orderedPosition) int { return cmp.Compare(a.orderIndex, b.orderIndex) })
		for chunk := range slices.Chunk(positions, 50) {
			refs, queries, scans := make([]ref, len(chunk)), make([]scanQuery, len(chunk)), make([]*call, len(chunk))
			for i, position := range chunk {
				seq := position.ref.seq()
				refs[i], queries[i] = position.ref, scanQuery{low: seq, high: seq, count: 1, withData: true}
				scans[i] = x.store.newScanCall(tenant, queries[i])
			}
			x.store.runAll(ctx, scans)
			found, err := x.store.readDeliveries(ctx, refs, true)
			for i := 0; i < len(found) && err == nil; i++ {
				var scanned *eventRange
				if scanned, err = decodeEventRange(scans[i]); err == nil {
					err = x.store.mergeArchivedEvents(ctx, scanned, queries[i])
				}
				if err == nil && found[i] != nil && !found[i].orphaned && len(scanned.events) == 1 {
					err = x.exportEvent(tenant, scanned.events[0], found[i:i+1])
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return x.exportOmittedIDs(ctx, tenant)
}

func (x *exporter) exportEvent(tenant string, e *record.Event, deliveries []*foundDelivery) error {
	exported := &backup.Event{
		Tenant: tenant, Event: e.Event, HasCallerID: e.HasCallerID, IdempotencyKey: e.IdempotencyKey, Text: string(e.Data),
	}
	hasOpenDelivery := false
	for _, d := range deliveries {
		hasOpenDelivery = hasOpenDelivery || d.Status.IsOpen()
		exported.Deliveries = append(exported.Deliveries, backup.Delivery{
			SubscriptionID: d.SubscriptionID, Status: d.Status, DeadReason: d.DeadReason, At: d.stored.At,
			AttemptCount: d.AttemptCount, Failures: d.stored.Failures, LastError: d.LastError, Attempts: d.Attempts,
		})
	}
	isAuditEntry := tenant == webhook.AuditTenant
	if !hasOpenDelivery && !x.options.History && !isAuditEntry {
		if e.HasCallerID || e.IdempotencyKey != "" {
			x.omittedSeqs = append(x.omittedSeqs, e.EncodedSeq)
		}
		return nil
	}
	if isAuditEntry {
		x.counts.AuditEntries++
	} else {
		x.counts.Events++
	}
	x.counts.Deliveries += len(exported.Deliveries)
	return x.write(backup.Record{Event: exported})
}
