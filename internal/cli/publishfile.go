package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/recapito/recapito/client"
)

const (
	// batchBytes is the size at which a batch is closed. readAheadBytes limits the events that are read but not yet stored.
	batchBytes     = 2 << 20
	readAheadBytes = 3 * batchBytes
	// fileRetries covers an outage of about 90 seconds.
	fileRetries = 14
)

// A filePublisher publishes a file. It reads and encodes ahead, but sends one batch at a time to preserve order.
type filePublisher struct {
	*session
	resumed        bool
	queue          chan queuedEvent
	readAheadLimit *semaphore.Weighted
	readErr        error // why queue was closed; nil at EOF

	checkpoint checkpoint // after the last event that is known to be stored
	summary    publishSummary
	hasTenants bool // an event that was sent named its tenant
}

type queuedEvent struct {
	eventRecord
	next     checkpoint
	position int64 // bytes read from the file so far
	hasNewID bool  // the id was generated in this run, so a duplicate can only come from a retry
}

func (q queuedEvent) bufferedBytes() int64 { return int64(min(q.size, readAheadBytes)) }

// publishSummary is the result of a run, whether it completed or failed.
type publishSummary struct {
	Published  int `json:"published"`
	Duplicates int `json:"duplicates"` // included in Published
	Deliveries int `json:"deliveries"`
	LastLine   int `json:"last_line"` // where the last published event ends

	RejectedLines []int `json:"rejected_lines,omitzero"` // only in a file that names tenants

	Uncertain int    `json:"uncertain,omitzero"` // how many of the following events may be stored too
	Resume    string `json:"resume,omitzero"`
	Error     string `json:"error,omitzero"`
	ErrorLine int    `json:"error_line,omitzero"`
}

func publishFile(ctx context.Context, s *session, path string) (err error) {
	run := &filePublisher{session: s, queue: make(chan queuedEvent, 2*client.MaxBatchEvents), readAheadLimit: semaphore.NewWeighted(readAheadBytes), checkpoint: newCheckpoint()}
	if run.resumed = s.isFlagSet("resume"); run.resumed {
		if run.checkpoint, err = parseCheckpoint(s.getFlag("resume")); err != nil {
			return NewUsageError(s.cmd, err)
		}
	}
	file, err := openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()

	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	go func(from checkpoint) {
		run.readErr = run.enqueueEvents(ctx, file, from)
		close(run.queue)
	}(run.checkpoint)

	s.startProgress(getFileSize(file), "Publish")
	err = run.sendBatches(ctx)
	s.stopProgress()
	return run.reportResult(err)
}

func getFileSize(file *os.File) int64 {
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return -1
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}

var errFileMismatch = errors.New("the file does not start with the events already published; --resume requires the same file, including those events")

// enqueueEvents parses file and enqueues the events that follow the checkpoint from.
func (r *filePublisher) enqueueEvents(ctx context.Context, file io.Reader, from checkpoint) error {
	source := &countingReader{Reader: file}
	point := checkpoint{firstID: from.firstID}
	for record, err := range readEvents(source, maxInputBytes) {
		if err != nil {
			return err
		}
		next := point.advance(record.tenant, record.event)
		needsID := record.event.ID == "" && record.event.IdempotencyKey == ""
		if needsID {
			record.event.ID = point.nextID()
		}
		if point = next; point.count == from.count && point.sum != from.sum {
			return errFileMismatch
		}
		if point.count <= from.count {
			continue
		}
		item := queuedEvent{record, point, source.count, needsID && !r.resumed}
		if err := r.readAheadLimit.Acquire(ctx, item.bufferedBytes()); err != nil {
			return err
		}
		select {
		case r.queue <- item:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if point.count < from.count {
		return errFileMismatch
	}
	return nil
}

// fileBatch is the events of one request.
type fileBatch struct {
	items              []queuedEvent
	bufferedBytes      int64
	encoded            client.Batch
	encodedWithTenants *client.TenantBatch // replaces encoded if an event names its tenant
	err                error               // the encoding error
}

func (r *filePublisher) encodeBatch(items []queuedEvent) fileBatch {
	batch, events := fileBatch{items: items}, make([]client.NewEvent, len(items))
	for i, item := range items {
		events[i], batch.bufferedBytes = item.event, batch.bufferedBytes+item.bufferedBytes()
	}
	if slices.ContainsFunc(items, func(item queuedEvent) bool { return item.tenant != "" }) {
		batch.encodedWithTenants, batch.err = r.encodeTenantBatch(items)
		return batch
	}
	batch.encoded, batch.err = client.NewBatch(events)
	return batch
}

// buildBatches sends batches until r.queue is closed. It never waits to fill a batch, so a slow pipe adds no latency.
func (r *filePublisher) buildBatches(ctx context.Context, batches chan<- fileBatch) {
	for first := range r.queue {
		items, bufferedBytes := append(make([]queuedEvent, 0, min(1+len(r.queue), client.MaxBatchEvents)), first), first.bufferedBytes()
		for len(items) < cap(items) && bufferedBytes < batchBytes {
			items = append(items, <-r.queue)
			bufferedBytes += items[len(items)-1].bufferedBytes()
		}
		select {
		case batches <- r.encodeBatch(items):
		case <-ctx.Done():
			return
		}
	}
	close(batches)
}

func (r *filePublisher) sendBatches(ctx context.Context) error {
	batches := make(chan fileBatch)
	go r.buildBatches(ctx, batches)
	retryingAPI := r.newRetryingClient(fileRetries)
	for api := r.api; ; api = retryingAPI { // use fileRetries only once the server has responded
		select {
		case <-ctx.Done():
			return ctx.Err()
		case batch, more := <-batches:
			if !more {
				return r.readErr
			}
			if err := r.publishBatch(ctx, api, batch); err != nil {
				return err
			}
			r.updateProgress(batch.items[len(batch.items)-1].position, "Publish: "+formatCount(r.summary.Published, "event"))
			r.readAheadLimit.Release(batch.bufferedBytes)
		}
	}
}

// publishBatch stores batch. If the server rejects an event, it stores the preceding ones, so the run stops at that event's line.
func (r *filePublisher) publishBatch(ctx context.Context, api *client.Client, batch fileBatch) error {
	if batch.err != nil {
		return batch.err
	}
	if batch.encodedWithTenants != nil {
		return r.publishTenantBatch(ctx, api, batch)
	}
	items := batch.items
	receipts, err := api.Tenant(r.tenantName).SendBatch(ctx, batch.encoded)
	failure, failed := errors.AsType[*client.BatchError](err)
	if !failed {
		r.recordStored(items, receipts)
		return nil
	}

	if index, cause := findRejectedEvent(err); cause != nil && index < len(items) {
		if failure.Stored == index {
			r.recordStored(items[:index], nil)
		} else if err := r.publishBatch(ctx, api, r.encodeBatch(items[:index])); err != nil {
			return err
		}
		return &lineError{items[index].line, cause}
	}
	stored := min(failure.Stored, len(items))
	r.recordStored(items[:stored], nil)
	if failure.Uncertain {
		r.summary.Uncertain = len(items) - stored
	}
	return err
}

// findRejectedEvent returns the batch index that an API error refers to, and the error without its "events[i]" prefix.
// cause is nil if err refers to no event.
func findRejectedEvent(err error) (index int, cause error) {
	apiErr, isAPIErr := errors.AsType[*client.Error](err)
	if !isAPIErr {
		return 0, nil
	}
	if _, err := fmt.Sscanf(apiErr.Field, "events[%d]", &index); err != nil || index < 0 {
		return 0, nil
	}
	return index, errors.New(strings.TrimLeft(strings.TrimPrefix(apiErr.Detail, fmt.Sprintf("events[%d]", index)), ".: "))
}

func (r *filePublisher) recordStored(stored []queuedEvent, receipts []client.Receipt) {
	if len(stored) > 0 {
		last := stored[len(stored)-1]
		r.checkpoint, r.summary.LastLine = last.next, last.lastLine
		r.summary.Published += len(stored)
	}
	for i, receipt := range receipts {
		if receipt.Duplicate && !stored[i].hasNewID {
			r.summary.Duplicates++
		} else {
			r.summary.Deliveries += receipt.Deliveries
		}
	}
}
