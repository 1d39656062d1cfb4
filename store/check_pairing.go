package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/archive"
)

const (
	tenantsPerQuery = 500
	// After a rollback of Redis, a tenant's sequence numbers continue at least skippedSeqs higher, and not below
	// seqsPerMillisecond times the Unix time, so that restoring the same backup twice reuses none either.
	// The result stays below 1e14, the limit of Lua's number formatting.
	skippedSeqs, seqsPerMillisecond = 1 << 32, 16
)

// checkPairing records a new pairing if options.Lost allows it, and returns the generations that disagree.
func (s *Store) checkPairing(ctx context.Context, options CheckOptions) (map[int]*archive.GenerationError, error) {
	if options.Repair && options.Lost != "" {
		if err := s.replacePairing(ctx, options.Lost); err != nil {
			return nil, err
		}
	}
	format, err := s.updateFormat(ctx)
	if err != nil {
		return nil, err
	}
	return s.comparePair(ctx, options.Repair && format[archiveIDField] != "") // a check attaches no archive
}

// replacePairing pairs the surviving half with a new one. Their generations differ until the repair has finished.
func (s *Store) replacePairing(ctx context.Context, lost string) error {
	db := s.config.Archive
	if db == nil {
		return errors.New("a lost archive or Redis can be replaced only with an archive; set Config.Archive")
	}
	format, err := s.updateFormat(ctx)
	if err != nil {
		return err
	}
	identity, err := db.GetIdentity(ctx)
	switch {
	case err != nil || format[archiveIDField] == identity.ArchiveID && format[storeIDField] == identity.StoreID:
		return err
	case lost == "archive" && len(identity.Generations) > 0:
		return errors.New("the archive in Config.Archive has another store's events; expected a new, empty archive")
	case lost == "archive":
		_, err = s.updateFormat(ctx, archiveIDField, "", archiveIDField, identity.ArchiveID)
		return err
	case format[archiveIDField] != "":
		return errors.New("this Redis keeps its history in another archive; expected a new, empty Redis")
	}
	for index := range archive.MaxPartitions {
		tenants, err := db.ListTenants(ctx, index, 0, tenantsPerQuery)
		if err != nil {
			return err
		}
		for _, tenant := range tenants {
			if s.findPartition(tenant.Name).index != index {
				return fmt.Errorf("the archive has tenant %q in partition %d, which does not fit this Redis' %d partitions; "+
					"use an empty Redis, and set Config.Partitions to the lost one's count", tenant.Name, index, len(s.partitions))
			}
		}
	}
	_, err = s.updateFormat(ctx, storeIDField, "", storeIDField, identity.StoreID, archiveIDField, identity.ArchiveID)
	return err
}

// finishRepair gives both sides a generation that neither has had, after which nodes can start.
func (c *checker) finishRepair(ctx context.Context, mismatch *archive.GenerationError) error {
	if c.writer == nil {
		return nil
	}
	// After a long read, the next archiver purges the log.
	if err := c.store.config.Archive.PurgeLog(ctx); err != nil && !errors.Is(err, archive.ErrLogInUse) {
		return err
	} else if mismatch == nil {
		return nil
	}
	if isRedisBehind(mismatch) {
		c.addNote("Partition %d: Redis was older than the archive. Gone are the events accepted since its backup that had not been archived, "+
			"and the additions and edits of subscriptions, API keys and the catalog. Repeat the deletions and erasures of its last seconds.", mismatch.Partition)
	} else {
		c.addNote("Partition %d: the archive was older than Redis. Gone are the events archived since its backup; see lost_events. "+
			"Deliveries that were pending or dead in that backup are so again.", mismatch.Partition)
	}
	generation := max(mismatch.Archive, mismatch.Redis) + 2
	if err := c.writer.SetGeneration(ctx, generation); err != nil {
		return err
	}
	_, err := c.runStep(ctx, nil, "setGeneration", stepArgs{"generation": generation})
	return err
}

// checkArchivedTenants finds the tenants that only the archive has. A repair first repeats the deletions that
// only the archive knows of, which frees those names.
func (c *checker) checkArchivedTenants(ctx context.Context) error {
	db := c.store.config.Archive
	if db == nil {
		return nil
	}
	if err := c.checkTenantTombstones(ctx); err != nil {
		return err
	}
	for first := archive.TenantID(0); ; {
		tenants, err := db.ListTenants(ctx, c.partition.index, first, tenantsPerQuery)
		if err != nil || len(tenants) == 0 {
			return err
		}
		for _, tenant := range tenants {
			if err := c.checkArchivedTenant(ctx, tenant); err != nil {
				return err
			}
		}
		first = tenants[len(tenants)-1].ID + 1
	}
}

func (c *checker) checkTenantTombstones(ctx context.Context) error {
	for first := archive.TenantID(0); ; {
		ids, err := c.store.config.Archive.ListDeletedTenants(ctx, c.partition.index, first, tenantsPerQuery)
		if err != nil || len(ids) == 0 {
			return err
		}
		for _, id := range ids {
			state, err := c.runStep(ctx, nil, "readTenant", stepArgs{"tenant": formatTenantUID(id)})
			if err == nil && len(state) > 0 && !state.Bool(2) {
				c.faults.addf("deleted_tenant", state.Text(1), "the tenant was deleted, but Redis has it")
				if c.options.Repair {
					err = c.store.DeleteTenant(ctx, state.Text(1))
				}
			}
			if err != nil {
				return err
			}
		}
		first = ids[len(ids)-1] + 1
	}
}

func (c *checker) checkArchivedTenant(ctx context.Context, tenant archive.Tenant) error {
	args := stepArgs{"tenant": formatTenantUID(tenant.ID), "name": tenant.Name}
	// A deletion moves through these three in the order in which they are read, so it is not missed.
	if state, err := c.runStep(ctx, nil, "readTenant", args); err != nil || len(state) > 0 {
		return err
	}
	deletion, err := c.runStep(ctx, nil, "readTenantDeletion", args)
	if err != nil || deletion.Bool(0) {
		return err
	}
	newest, err := c.store.config.Archive.FindNewest(ctx, tenant.ID)
	if err != nil || newest.Seq == 0 {
		return err
	}
	tombstones, err := c.store.config.Archive.ListTombstones(ctx, tenant.ID, []int64{0})
	if err != nil {
		return err
	}
	if len(tombstones) > 0 || int64(deletion.Int(1)) >= newest.AcceptedAt {
		if c.faults.addf("deleted_tenant", tenant.Name, "the tenant was deleted, but the archive has its events"); c.options.Repair {
			_, err = c.runStep(ctx, nil, "requestArchiveDeletion", args)
		}
		return err
	}
	if c.faults.addf("missing_record", tenant.Name, "the archive has events of this tenant, but Redis does not have the tenant"); !c.options.Repair {
		return nil
	}
	if isNameInUse := deletion.Bool(2); isNameInUse {
		args["name"] = c.chooseRecoveredName(tenant)
		c.addNote("Tenant %s: a new tenant has this name, so the archived events are now in tenant %s.", tenant.Name, args["name"])
	}
	_, err = c.runStep(ctx, nil, "createTenant", args)
	return err
}

// chooseRecoveredName returns a tenant name that hashes to the partition.
func (c *checker) chooseRecoveredName(tenant archive.Tenant) string {
	for suffix := 1; ; suffix++ {
		if name := fmt.Sprintf("recovered-%s-%d", formatTenantUID(tenant.ID), suffix); c.store.findPartition(name) == c.partition {
			return name
		}
	}
}

// checkArchivedHead verifies that Redis has assigned every sequence number in the archive.
func (t *tenantChecker) checkArchivedHead(ctx context.Context) error {
	db := t.store.config.Archive
	if db == nil {
		return nil
	}
	newest, err := db.FindNewest(ctx, t.partition.toTenantID(t.uid))
	switch {
	case err != nil:
		return err
	case newest.Seq > t.headSeq:
		t.recountFaults.addf("sequence", t.name, "the archive has event %d, but the newest in Redis is %d", newest.Seq, t.headSeq)
	case !t.isRedisBehind:
		return nil
	}
	return t.skipSequenceNumbers(ctx, newest.Seq)
}

// skipSequenceNumbers continues the log far beyond usedSeq. Feed readers may have seen events that neither side has now,
// and their cursors would skip new events with those numbers. It does nothing unless the check is a repair.
func (t *tenantChecker) skipSequenceNumbers(ctx context.Context, usedSeq int64) error {
	if !t.options.Repair || t.nextSpareSeq > 0 {
		return nil
	}
	seq := max(max(usedSeq, t.headSeq)+skippedSeqs, time.Now().UnixMilli()*seqsPerMillisecond)
	if err := t.advanceCursor(ctx, seq); err != nil {
		return err
	}
	t.floorSeq, t.nextSpareSeq = seq, seq-skippedSeqs/2
	_, err := t.runStep(ctx, nil, "raiseFloor", stepArgs{"tenant": t.uid, "seq": seq, "time": 0})
	return err
}
