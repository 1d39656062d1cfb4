package store

import (
	"context"
	"slices"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// backlogScan is a step past the blocked ordering keys of a backlog; see lib/backlog_scan.lua.
type backlogScan struct {
	position    int64
	catchUpKey  string // "" selects every key that is not skipped
	skippedKeys []any
}

func (s backlogScan) isSelected(orderingKey string) bool {
	if s.catchUpKey != "" {
		return orderingKey == s.catchUpKey
	}
	return !slices.Contains(s.skippedKeys, any(orderingKey))
}

// scanBacklog restores up to maxCount of the deliveries that the scan selects, and lets the script promote them.
// The others stay in the archive, and their payloads are not read.
func (a *archiver) scanBacklog(ctx context.Context, tenant archive.TenantID, uid string, request redisconn.Reply, maxCount int) error {
	scan := backlogScan{position: int64(request.Int(0)), catchUpKey: request.Text(1), skippedKeys: request.List(2)}
	keys, err := a.store.config.Archive.FindBacklog(ctx, tenant, uid, scan.position, restoresPerStep)
	if err != nil {
		return err
	}
	isSelected := map[int64]bool{} // by sequence number
	err = a.store.readArchivedEvents(ctx, a.partition, toEventKeys(keys), false, func(key eventKey, records record.ArchivedEvent, _ []byte) bool {
		isSelected[key.seq] = scan.isSelected(record.DecodeEvent(records.Event).OrderingKey)
		return true
	})
	if err != nil {
		return err
	}
	var restoredThrough int64 // 0 for the whole backlog
	if len(keys) == restoresPerStep {
		restoredThrough = keys[len(keys)-1].SortKey
	}
	if keys = slices.DeleteFunc(keys, func(key archive.DeliveryKey) bool { return !isSelected[key.Seq] }); len(keys) > maxCount {
		keys, restoredThrough = keys[:maxCount], keys[maxCount-1].SortKey
	}
	if _, err := a.restoreKeys(ctx, keys); err != nil {
		return err
	}
	defer a.partition.wakeWorker()
	args := append([]any{a.token, uid, restoredThrough, scan.position, scan.catchUpKey}, scan.skippedKeys...)
	_, err = a.store.run(ctx, a.partition, script.ScanBacklog, args...)
	return err
}
