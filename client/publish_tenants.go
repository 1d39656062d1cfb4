package client

import (
	"context"
	"net/http"
)

// TenantEvent is an event and the tenant to publish it in.
type TenantEvent struct {
	Tenant string
	NewEvent
}

// PublishResult is the outcome of one event of [Client.PublishAcrossTenants].
type PublishResult struct {
	Receipt Receipt
	// Err is nil if the event is stored. If [Temporary] reports true, the retries ran out, and it may be stored.
	Err error
}

// PublishAcrossTenants stores up to [MaxBatchEvents] events of any tenants, each tenant's in order, and returns a
// result for each. An invalid event or a throttled tenant does not fail the other events, so check every result.
// An error applies to the whole batch, and is a [*BatchError].
func (c *Client) PublishAcrossTenants(ctx context.Context, events []TenantEvent) ([]PublishResult, error) {
	batch, err := NewTenantBatch(events)
	if err != nil {
		return nil, &BatchError{Err: err}
	}
	return c.SendTenantBatch(ctx, batch)
}

// TenantBatch is a [Batch] whose events name their tenants.
type TenantBatch struct{ batch Batch }

// NewTenantBatch encodes events for [Client.SendTenantBatch].
func NewTenantBatch(events []TenantEvent) (TenantBatch, error) {
	batch, err := encodeBatch(len(events), func(i int) (string, NewEvent) { return events[i].Tenant, events[i].NewEvent })
	return TenantBatch{batch}, err
}

// SendTenantBatch is [Client.PublishAcrossTenants] for events that are already encoded.
func (c *Client) SendTenantBatch(ctx context.Context, batch TenantBatch) ([]PublishResult, error) {
	results := make([]PublishResult, len(batch.batch.hasCallerID))
	if len(results) == 0 {
		return nil, nil
	}
	indexes := make([]int, len(results))
	for i := range indexes {
		indexes[i] = i
	}
	indexes, err := c.sendItems(ctx, batch.batch, batch.batch.body, indexes, results)
	if err != nil {
		return nil, err
	}
	// An item that is not resent keeps its temporary error.
	for retries := 0; len(indexes) > 0 && retries < c.config.Retries && err == nil; retries++ {
		failedCount := len(indexes)
		if err = c.waitForRetry(ctx, retries, results[indexes[0]].Err); err == nil {
			indexes, err = c.sendItems(ctx, batch.batch, batch.batch.selectEvents(indexes), indexes, results)
		}
		if len(indexes) < failedCount { // a tenant at its publish rate stores a few events with each request
			retries = -1
		}
	}
	return results, nil
}

// sendItems posts body, which has the events of batch at indexes, and writes their results.
// It returns the indexes of those that failed temporarily.
func (c *Client) sendItems(ctx context.Context, batch Batch, body []byte, indexes []int, results []PublishResult) (retryIndexes []int, err error) {
	type item struct {
		Receipt
		Status int    `json:"status"`
		Error  *Error `json:"error"`
	}
	items, err := postBatch[item](ctx, c, path{"v1", "events", "batch"}, body, len(indexes))
	for i, item := range items {
		index := indexes[i]
		item.Duplicate = item.Duplicate && batch.hasCallerID[index]
		results[index] = PublishResult{Receipt: item.Receipt}
		if item.Error == nil {
			continue
		}
		item.Error.Status, results[index].Err = item.Status, item.Error
		if item.Status == http.StatusTooManyRequests || item.Status == http.StatusServiceUnavailable {
			retryIndexes = append(retryIndexes, index)
		}
	}
	return retryIndexes, err
}

// selectEvents returns the body of a batch that has only the events at indexes.
func (b Batch) selectEvents(indexes []int) []byte {
	body := []byte(batchPrefix)
	for _, index := range indexes {
		body = append(append(body, b.body[b.offsets[index]:b.offsets[index+1]-1]...), ',')
	}
	return append(body[:len(body)-1], batchSuffix...)
}
