package store

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// A batch ends at either limit, which bounds the time for which its eviction blocks Redis.
const (
	batchDeliveryLimit, batchDataLimit = 1000, 4 << 20

	openDeliveryCost = 3 // relative to a finished delivery, since the script decodes and unindexes it
	tenantCost       = 10
	minBatchEvents   = 10

	// restartGracePeriod is how long the rows of a redriven or resent delivery may be outdated while it is pending.
	restartGracePeriod = 2 * time.Second
)

// tenantCopy is a tenant's part of a batch: its marked events, and then consecutive ones after its trimCursor.
type tenantCopy struct {
	uid, name  string
	candidates []*candidate
}

// candidate is an event that the archiver has read in order to evict it.
type candidate struct {
	*record.Event
	field, idField string // in the hashes of events and of ids
	records        record.ArchivedEvent
	deliveries     []record.Delivery
	payload        string

	isMarked, isRestored, hasOverflowTargets bool
	isComplete                               bool // all of its records were found
	isFinished                               bool
	isEvictable                              bool
}

// isCopied reports whether the event is saved. A restored one is, even if it stays, to keep its rows up to date.
func (c *candidate) isCopied() bool { return c.isEvictable || c.isRestored && c.isComplete }

// copyKeys are the names of the hashes that the archiver reads directly. A script would copy each value twice more.
type copyKeys struct{ deliveries, eventIDs, payloadsPrefix string }

// copyEvents reads the deliveries, ids and payloads of the events that script.ReadArchiveWork has listed, and decides
// which of them to save. It returns no tenants if the copy could not be sealed.
func (a *archiver) copyEvents(ctx context.Context, work *archiveWork, listed, keyNames redisconn.Reply) ([]tenantCopy, error) {
	tenants, isCut := decodeCandidates(listed)
	var candidates []*candidate
	for _, tenant := range tenants {
		candidates = append(candidates, tenant.candidates...)
	}
	if len(candidates) > 0 {
		isSealed, err := a.readRecords(ctx, work.copyToken, candidates, copyKeys{keyNames.Text(0), keyNames.Text(1), keyNames.Text(2)})
		if err != nil || !isSealed {
			return nil, err
		}
		a.adaptBatchSize(candidates, isCut)
	}
	if err := a.classifyCandidates(ctx, candidates); err != nil {
		return nil, err
	}
	a.deferSmallWork(tenants, work.now)
	return tenants, nil
}

// deferSmallWork removes the restored events that are about to be delivered, so that they are saved once and not twice.
// They stay marked. If little remains, it postpones the next batch.
func (a *archiver) deferSmallWork(tenants []tenantCopy, now time.Time) {
	if !a.defersWork || len(tenants) == 0 || a.partition.memoryRatio() >= lowBacklogRatio {
		return
	}
	isRecentlyRestarted := func(d record.Delivery) bool {
		return d.Status == webhook.Pending && now.Sub(d.At).Abs() < restartGracePeriod
	}
	size := 0
	for i := range tenants {
		tenants[i].candidates = slices.DeleteFunc(tenants[i].candidates, func(c *candidate) bool {
			return c.isRestored && !c.isEvictable && slices.ContainsFunc(c.deliveries, isRecentlyRestarted)
		})
		size += tenantCost + len(tenants[i].candidates)
	}
	if size < a.maxBatchEvents/2 {
		a.nextEvictionAt = time.Now().Add(evictionInterval)
	}
}

// decodeCandidates returns the listed events up to the limits of a batch, and whether it omitted any.
func decodeCandidates(listed redisconn.Reply) (tenants []tenantCopy, isCut bool) {
	deliveryCount, dataSize := 0, 0
	for i := range listed {
		row := listed.List(i)
		tenant, markedSeqs, restoredFlags, events := tenantCopy{uid: row.Text(0), name: row.Text(1)}, row.List(3), row.List(4), row.List(5)
		for j := range events {
			if isCut = deliveryCount >= batchDeliveryLimit || dataSize >= batchDataLimit; isCut {
				return append(tenants, tenant), true
			}
			c := &candidate{Event: record.DecodeEvent(events.Text(j)), isMarked: j < len(markedSeqs), hasOverflowTargets: slices.Contains(row.List(6), any(int64(j+1)))}
			if c.isMarked {
				c.field, c.isRestored = tenant.uid+markedSeqs.Text(j), restoredFlags.Bool(j)
			} else {
				c.field = eventKey{tenant.uid, int64(row.Int(2) + 1 + j - len(markedSeqs))}.field()
			}
			c.EncodedSeq, c.idField, c.records.Event = c.field[record.TenantUIDSize:], tenant.uid+c.EncodedID, events.Text(j)
			tenant.candidates = append(tenant.candidates, c)
			deliveryCount, dataSize = deliveryCount+max(c.TargetCount(), 1), dataSize+c.DataSize()
		}
		tenants = append(tenants, tenant)
	}
	return tenants, false
}

func (a *archiver) readRecords(ctx context.Context, copyToken string, candidates []*candidate, keys copyKeys) (isSealed bool, err error) {
	deliveries, ids, payloadsByChunk := &redisconn.HashRead{Key: keys.deliveries}, &redisconn.HashRead{Key: keys.eventIDs}, map[int]*redisconn.HashRead{}
	seal := newCall(a.partition, script.SealArchiveCopy, copyToken)
	seal.Reads = []*redisconn.HashRead{deliveries, ids}
	for _, c := range candidates {
		for i := range c.TargetCount() {
			deliveries.Fields = append(deliveries.Fields, c.Target(i)+c.EncodedSeq)
		}
		if payloadsByChunk[c.Chunk] == nil {
			payloadsByChunk[c.Chunk] = &redisconn.HashRead{Key: keys.payloadsPrefix + strconv.Itoa(c.Chunk)}
			seal.Reads = append(seal.Reads, payloadsByChunk[c.Chunk])
		}
		payloads := payloadsByChunk[c.Chunk]
		ids.Fields, payloads.Fields = append(ids.Fields, c.idField), append(payloads.Fields, c.field)
	}
	// A retry could read from one primary and rely on the seal that an earlier try left on another.
	if err := a.store.runOnce(ctx, seal); err != nil || !seal.Reply.Bool(0) {
		return false, err
	}
	for _, c := range candidates {
		if idEntry := ids.Take(1)[0]; idEntry != "" && idEntry[:record.SeqSize] == c.EncodedSeq {
			c.records.IDEntry = idEntry
		}
		c.records.Deliveries, c.payload = deliveries.Take(c.TargetCount()), payloadsByChunk[c.Chunk].Take(1)[0]
		// An erasure or a tenant's deletion may have come after the event's record was read.
		if c.isComplete = (c.payload != "" || c.Erased) && !slices.Contains(c.records.Deliveries, ""); c.isComplete {
			c.deliveries = decodeDeliveries(c.records.Deliveries)
			c.isFinished = !slices.ContainsFunc(c.deliveries, func(d record.Delivery) bool { return !d.IsFinished() })
		}
	}
	return true, nil
}

func decodeDeliveries(encoded []string) []record.Delivery {
	deliveries := make([]record.Delivery, len(encoded))
	for i := range deliveries {
		deliveries[i] = record.DecodeDelivery(encoded[i])
	}
	return deliveries
}

// adaptBatchSize sets the size of the next batch from the cost of this one's events, which is known only once they are read.
func (a *archiver) adaptBatchSize(candidates []*candidate, isCut bool) {
	cost := 0
	for _, c := range candidates {
		if c.isFinished {
			cost += max(c.TargetCount(), 1)
		} else {
			cost += openDeliveryCost * max(c.TargetCount(), 1)
		}
	}
	if a.maxBatchEvents = batchDeliveryLimit * len(candidates) / cost; isCut {
		a.maxBatchEvents = min(a.maxBatchEvents, len(candidates)*5/4)
	}
	a.maxBatchEvents = max(a.maxBatchEvents, minBatchEvents)
}

// classifyCandidates sets isEvictable.
func (a *archiver) classifyCandidates(ctx context.Context, candidates []*candidate) error {
	var args []any
	var owners []*candidate // of each delivery in args
	for _, c := range candidates {
		c.isEvictable = c.isComplete
		for i := range c.deliveries {
			if !c.deliveries[i].IsFinished() {
				args, owners = append(args, c.Target(i), c.records.Deliveries[i]), append(owners, c)
			}
		}
	}
	if len(args) == 0 {
		return nil
	}
	flags, err := a.store.run(ctx, a.partition, script.ClassifyDeliveries, args...)
	for i := range flags {
		owners[i].isEvictable = owners[i].isEvictable && flags.Bool(i)
	}
	return err
}

// convertForArchive returns the copied events, and whether any of them is erased.
func (a *archiver) convertForArchive(tenants []tenantCopy) (batch []archive.TenantEvents, hasErased bool, err error) {
	for _, tenant := range tenants {
		events := make([]archive.Event, 0, len(tenant.candidates))
		for _, c := range tenant.candidates {
			if !c.isCopied() {
				continue
			} else if err := c.SetPayload(c.payload); err != nil {
				return nil, false, err
			}
			events, hasErased = append(events, newArchiveEvent(c.Seq(), c.Event, c.records)), hasErased || c.Erased
		}
		if len(events) > 0 {
			batch = append(batch, archive.TenantEvents{ID: a.partition.toTenantID(tenant.uid), Name: tenant.name, Events: events})
		}
	}
	return batch, hasErased, nil
}
