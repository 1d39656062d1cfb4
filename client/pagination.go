package client

import (
	"context"
	"iter"
	"maps"
	"time"
)

const pageSize = "200"

type page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next_cursor"`
}

// list iterates over all pages of a list endpoint, including empty ones. It stops after yielding an error.
func list[T any](ctx context.Context, c *Client, p path, filter query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		q := query{"limit": pageSize}
		maps.Copy(q, filter)
		for {
			page, err := call[page[T]](ctx, c, newQueryRequest(p, q))
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if q["cursor"] = page.Next; page.Next == "" {
				return
			}
		}
	}
}

// Collect reads a whole list into memory.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	var items []T
	for item, err := range list {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Bulk holds the options of a bulk operation, which the server runs in bounded steps.
type Bulk struct {
	// DryRun only counts the matches.
	DryRun bool
	// Until, if set, lowers the operation's upper time bound. Pass a dry run's [Tally.Until] to exclude what arrived since.
	Until time.Time
	// Progress, if set, is called with the running totals after each step.
	Progress func(Tally)
}

// Tally holds the counts of a bulk operation. When returned with an error, it covers the steps that succeeded.
type Tally struct {
	Count   int `json:"count"`
	Skipped int `json:"skipped"` // dead letters whose subscription is disabled
	// Until is the upper time bound of a dry run: the filter's, or the server's time if that is earlier.
	Until time.Time `json:"until,omitzero"`
}

// bulkStep holds the request fields that are common to all bulk operations.
type bulkStep struct {
	DryRun bool   `json:"dry_run,omitzero"`
	Cursor string `json:"cursor,omitzero"`
	bound  time.Time
}

// limitUntil returns the earlier of until and the step's bound. The zero time means no bound.
func (s bulkStep) limitUntil(until time.Time) time.Time {
	if until.IsZero() || !s.bound.IsZero() && s.bound.Before(until) {
		return s.bound
	}
	return until
}

// runBulk sends requests until next_cursor is empty. Only a dry run is retried, because a step whose response was
// lost would otherwise be applied twice.
func (c *Client) runBulk(ctx context.Context, p path, bulk Bulk, body func(bulkStep) any) (Tally, error) {
	type stepResponse struct {
		Tally
		Queued int    `json:"queued"` // replay returns queued instead of count
		Next   string `json:"next_cursor"`
	}
	var total Tally
	for step := (bulkStep{DryRun: bulk.DryRun, bound: bulk.Until}); ; {
		r := newPostRequest(p, body(step))
		r.idempotent = bulk.DryRun
		response, err := call[stepResponse](ctx, c, r)
		if err != nil {
			return total, err
		}
		total.Count += response.Count + response.Queued
		total.Skipped += response.Skipped
		if !response.Until.IsZero() {
			total.Until, step.bound = response.Until, response.Until
		}
		if bulk.Progress != nil {
			bulk.Progress(total)
		}
		if step.Cursor = response.Next; response.Next == "" {
			return total, nil
		}
	}
}
