package store

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// maxTombstoneClockSkew limits how far in the future an imported tombstone may be, since new records with its name
// get a later creation time.
const maxTombstoneClockSkew = 24 * time.Hour

// encodeTenantHash returns the record.Tombstone.TenantHash of a tenant.
func encodeTenantHash(tenant string) []byte {
	return binary.BigEndian.AppendUint64(nil, hashTenant(tenant))
}

// parseTombstoneRejection returns the tombstone's time if err says that a tombstone covers a subscription's creation time.
func parseTombstoneRejection(err error) (deletedAt time.Time, ok bool) {
	rejected, ok := errors.AsType[redisconn.RejectedError](err)
	if !ok || rejected.Code != "covered_by_tombstone" {
		return time.Time{}, false
	}
	millis, err := strconv.ParseInt(rejected.Argument, 10, 64)
	return record.FromMillis(millis), err == nil
}

// exportTombstones must run last. Otherwise an import would skip the records that were restored after their deletion.
func (x *exporter) exportTombstones(ctx context.Context) error {
	for _, p := range x.store.partitions {
		for cursor := "0"; ; {
			page, err := x.store.run(ctx, p, script.ReadTombstones, cursor)
			if err == nil {
				err = x.writeTombstones(page.List(1))
			}
			if err != nil {
				return err
			}
			if cursor = page.Text(0); cursor == "0" {
				break
			}
		}
	}
	return nil
}

func (x *exporter) writeTombstones(rows redisconn.Reply) error {
	for ; len(rows) > 0; rows = rows[2:] {
		stored := record.DecodeTombstone(rows.Text(1))
		exported := &backup.Tombstone{Fingerprint: rows.Text(0), TenantHash: hex.EncodeToString([]byte(stored.TenantHash)), DeletedAt: stored.DeletedAt}
		if err := x.write(backup.Record{Tombstone: exported}); err != nil {
			return err
		}
	}
	return nil
}

func (m *importer) importTombstone(ctx context.Context, exported *backup.Tombstone) error {
	tenantHash, err := hex.DecodeString(exported.TenantHash)
	if err != nil || len(tenantHash) != 8 {
		return fmt.Errorf("tombstone: tenant_hash is %q; expected 16 hex digits", exported.TenantHash)
	} else if _, err := hex.DecodeString(exported.Fingerprint); err != nil || len(exported.Fingerprint) != record.FingerprintSize {
		return fmt.Errorf("tombstone: fingerprint is %q; expected %d hex digits", exported.Fingerprint, record.FingerprintSize)
	} else if exported.DeletedAt.UnixMilli() <= 0 || time.Until(exported.DeletedAt) > maxTombstoneClockSkew {
		return fmt.Errorf("tombstone: deleted_at is %s; expected a time from 1970 to a day from now", exported.DeletedAt.Format(time.RFC3339))
	}
	p := m.store.findPartitionByHash(binary.BigEndian.Uint64(tenantHash))
	stored := record.Tombstone{DeletedAt: exported.DeletedAt, TenantHash: string(tenantHash)}
	if m.tombstoneArgs[p] = append(m.tombstoneArgs[p], exported.Fingerprint, stored.Encode()); len(m.tombstoneArgs[p]) < 2*recordsPerCall {
		return nil
	}
	return m.flush(ctx)
}

func (m *importer) flushTombstones(ctx context.Context) error {
	for p, args := range m.tombstoneArgs {
		delete(m.tombstoneArgs, p)
		if _, err := m.store.run(ctx, p, script.RestoreTombstones, args...); err != nil {
			return err
		}
	}
	return nil
}
