package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// The limits of one batch.
const (
	MaxBatchEvents = 500
	MaxBatchBytes  = 16 << 20
)

// BatchError reports a failed batch and how many of its events were stored.
type BatchError struct {
	// Stored is the number of leading events that are known to be stored.
	Stored int
	// Uncertain means that more events may be stored, as when a response was lost. Events with ids are safe to resend.
	Uncertain bool
	Err       error
}

func (e *BatchError) Error() string { return e.Err.Error() }
func (e *BatchError) Unwrap() error { return e.Err }

// PublishBatch stores up to [MaxBatchEvents] events in order, and returns a receipt for each. If one event is
// invalid, the whole batch is rejected. Any error is a [*BatchError].
func (t Tenant) PublishBatch(ctx context.Context, events []NewEvent) ([]Receipt, error) {
	batch, err := NewBatch(events)
	if err != nil {
		return nil, &BatchError{Err: err}
	}
	return t.SendBatch(ctx, batch)
}

// SendBatch is [Tenant.PublishBatch] for events that are already encoded.
func (t Tenant) SendBatch(ctx context.Context, batch Batch) ([]Receipt, error) {
	if len(batch.hasCallerID) == 0 {
		return nil, nil
	}
	receipts, err := postBatch[Receipt](ctx, t.client, t.buildPath("events", "batch"), batch.body, len(batch.hasCallerID))
	for i := range receipts {
		receipts[i].Duplicate = receipts[i].Duplicate && batch.hasCallerID[i]
	}
	return receipts, err
}

// postBatch sends a body of eventCount events, and returns the response's items. Any error is a *BatchError.
func postBatch[T any](ctx context.Context, c *Client, p path, body []byte, eventCount int) ([]T, error) {
	var failure BatchError
	r := newPostRequest(p, body)
	r.idempotent, r.onFailure = true, failure.recordFailure
	response, err := call[page[T]](ctx, c, r)
	if err == nil && len(response.Items) != eventCount {
		err = errNoReceipt
	}
	if failure.Err = err; err != nil {
		return nil, &failure
	}
	return response.Items, nil
}

// recordFailure updates Stored and Uncertain with the error of one failed request.
func (e *BatchError) recordFailure(err error) (madeProgress bool) {
	if apiErr, isAPIErr := errors.AsType[*Error](err); isAPIErr {
		madeProgress, e.Stored = apiErr.Stored > e.Stored, max(e.Stored, apiErr.Stored)
		e.Uncertain = e.Uncertain || apiErr.Status >= http.StatusInternalServerError
	} else if opErr, ok := errors.AsType[*net.OpError](err); !ok || opErr.Op != "dial" {
		e.Uncertain = true
	}
	return madeProgress
}

// Batch is a list of encoded events. Each has an id, so resending the batch creates no duplicates.
// For higher throughput, encode the next batch while the current one is in flight.
type Batch struct {
	body        []byte
	hasCallerID []bool // for each event, whether the caller set ID or IdempotencyKey
	offsets     []int  // event i is body[offsets[i]:offsets[i+1]-1]
}

const batchPrefix, batchSuffix = `{"events":[`, "]}"

// NewBatch encodes events for [Tenant.SendBatch].
func NewBatch(events []NewEvent) (Batch, error) {
	return encodeBatch(len(events), func(i int) (string, NewEvent) { return "", events[i] })
}

func encodeBatch(eventCount int, getEvent func(index int) (tenant string, event NewEvent)) (_ Batch, err error) {
	const metadataBytes = 128
	size, hasCallerID := 0, make([]bool, eventCount)
	for i := range eventCount {
		_, event := getEvent(i)
		size, hasCallerID[i] = size+len(event.Data)+metadataBytes, event.hasCallerID()
	}
	body, offsets := append(make([]byte, 0, size), batchPrefix...), make([]int, eventCount+1)
	for i := range eventCount {
		if i > 0 {
			body = append(body, ',')
		}
		offsets[i] = len(body)
		tenant, event := getEvent(i)
		if body, err = event.appendJSON(body, tenant); err != nil {
			return Batch{}, fmt.Errorf("events[%d]: %w", i, err)
		}
	}
	offsets[eventCount] = len(body) + 1
	return Batch{append(body, batchSuffix...), hasCallerID, offsets}, nil
}
