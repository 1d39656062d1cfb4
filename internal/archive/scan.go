package archive

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"strconv"
)

const (
	// maxBlockSpan bounds high_seq - low_seq, so that an index range finds the blocks that contain a sequence number.
	maxBlockSpan = 1 << 14

	blocksPerScan, bytesPerScan = 256, 16 << 20
)

var errScanStopped = errors.New("the scan has stopped early")

// newScanSemaphore limits concurrent scans, so that they leave CPU time and connections for other work.
func newScanSemaphore() chan struct{} {
	return make(chan struct{}, min(max(runtime.GOMAXPROCS(0)/2, 1), sqliteReaders/2))
}

// ScanEntries calls visit with the entries in the query's range of sequence numbers and times, from the newest block
// on. It stops after a bounded amount of data, or once visit has returned false. It has then visited every entry above
// next, and possibly some others; next is 0 if none remain. An entry's memory is valid only during its call.
func (a *Archive) ScanEntries(ctx context.Context, q EventQuery, visit func(Entry) bool) (next int64, err error) {
	if err := a.resolveTimeRange(ctx, &q); err != nil || q.Low > q.High {
		return 0, err
	}
	select {
	case a.scanSemaphore <- struct{}{}:
		defer func() { <-a.scanSemaphore }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}

	var id, highSeq int64
	var records, payloads sql.RawBytes
	var buffers blockBuffers
	blockCount, byteCount, isSatisfied := 0, 0, false
	// One statement, so that an event cannot move to another block between two reads. The blocks that reach
	// q.High do not count against the limits, so next is always below it.
	overlapping := " FROM blocks WHERE tenant_id = $1 AND low_seq <= $3 AND high_seq <= $4 AND high_seq >= "
	query := "SELECT id, high_seq, records, payloads" + overlapping + "$2 ORDER BY high_seq DESC" +
		" LIMIT (SELECT COUNT(*)" + overlapping + "$3) + " + strconv.Itoa(blocksPerScan)
	err = forEachRow(ctx, a.reader, []any{&id, &highSeq, &records, &payloads}, func() error {
		if highSeq < q.High {
			if blockCount++; blockCount == blocksPerScan || byteCount >= bytesPerScan || isSatisfied {
				return errScanStopped
			}
		}
		entries, err := buffers.decode(id, records, payloads)
		for _, entry := range entries {
			if byteCount += len(entry.Record) + len(entry.Payload); entry.Seq >= q.Low && entry.Seq <= q.High && !visit(entry) {
				isSatisfied = true
			}
		}
		runtime.Gosched() // otherwise a delivery could wait 10 ms for this goroutine to be preempted
		return err
	}, query, int64(q.Tenant), q.Low, q.High, q.High+maxBlockSpan)
	if errors.Is(err, errScanStopped) {
		return highSeq, nil
	}
	return 0, err
}
