package client

import (
	"context"
	"encoding/json"
	"iter"
	"math"
	"time"
)

// Event is an event that was accepted.
type Event struct {
	ID          string    `json:"id"`
	Type        string    `json:"type"`
	Timestamp   time.Time `json:"timestamp"`
	AcceptedAt  time.Time `json:"accepted_at"`
	Tags        []string  `json:"tags,omitzero"`
	OrderingKey string    `json:"ordering_key,omitzero"`
	DeliverAt   time.Time `json:"deliver_at,omitzero"`
	Erased      bool      `json:"erased,omitzero"`

	Tenant        string `json:"tenant,omitzero"`         // set only in lists
	DeliveryCount *int   `json:"delivery_count,omitzero"` // set only in lists; 0 if no subscription matched

	Data       json.RawMessage `json:"data,omitzero"`       // the published bytes; nil in lists and once erased
	Deliveries []Delivery      `json:"deliveries,omitzero"` // set only by [Tenant.Event]
}

// EventFilter filters a list of events. The zero value matches all.
type EventFilter struct {
	ID    string    `json:"id,omitzero"`
	Tag   string    `json:"tag,omitzero"`
	Type  string    `json:"type,omitzero"`  // a type, or a pattern such as order.*
	Text  string    `json:"q,omitzero"`     // part of the data, the id or a tag, ignoring case
	Since time.Time `json:"since,omitzero"` // Since and Until bound [Event.AcceptedAt]
	Until time.Time `json:"until,omitzero"`
}

func (f EventFilter) buildQuery() query {
	return query{"id": f.ID, "type": f.Type, "tag": f.Tag, "q": f.Text, "since": formatTime(f.Since), "until": formatTime(f.Until)}
}

// Events lists the retained events without their data, newest first.
func (t Tenant) Events(ctx context.Context, f EventFilter) iter.Seq2[Event, error] {
	return list[Event](ctx, t.client, t.buildPath("events"), f.buildQuery())
}

// Events lists the events of all tenants, grouped by tenant. f must have an ID or a Tag, and no Text.
func (c *Client) Events(ctx context.Context, f EventFilter) iter.Seq2[Event, error] {
	return list[Event](ctx, c, path{"v1", "events"}, f.buildQuery())
}

// EraseEvents applies [Tenant.EraseEvent] to the events that match f, which must have a Tag or a Text, and no ID.
func (t Tenant) EraseEvents(ctx context.Context, f EventFilter, bulk Bulk) (Tally, error) {
	return t.client.runBulk(ctx, t.buildPath("events", "erase"), bulk, func(step bulkStep) any {
		f.Until = step.limitUntil(f.Until)
		return struct {
			EventFilter
			bulkStep
		}{f, step}
	})
}

// Event returns an event with its data and its deliveries.
func (t Tenant) Event(ctx context.Context, id string) (Event, error) {
	return call[Event](ctx, t.client, newGetRequest(t.buildPath("events", id)))
}

// EraseEvent erases an event's data, tags and ordering key and the endpoints' responses, and cancels its pending deliveries.
func (t Tenant) EraseEvent(ctx context.Context, id string) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath("events", id)))
}

// The initial cursors of the feed.
const (
	FeedStart = ""    // the oldest position after which all events are retained
	FeedEnd   = "now" // only new events
)

const followPollTimeout = 30 * time.Second

// FeedPage is a page of a tenant's events with their data, oldest first.
type FeedPage struct {
	Events []Event `json:"items"`
	Cursor string  `json:"next_cursor"` // persist it after processing Events
}

// Feed returns the events after a cursor. If there are none, it long-polls for wait, which is at most one minute.
// The error is [ErrGone] if some of those events are no longer retained.
func (t Tenant) Feed(ctx context.Context, after string, wait time.Duration) (FeedPage, error) {
	return call[FeedPage](ctx, t.client, newQueryRequest(t.buildPath("feed"), query{"after": after, "wait": wait.String()}))
}

// Follow reads the feed until ctx is cancelled. The first page does not long-poll, and any page may be empty.
// After the first page, every [Temporary] error is retried from the same cursor; any other error ends the iteration.
func (t Tenant) Follow(ctx context.Context, after string) iter.Seq2[FeedPage, error] {
	return func(yield func(FeedPage, error) bool) {
		// A wait of 0 resolves FeedEnd to a fixed cursor immediately, so a reconnect cannot skip events.
		page, err := t.Feed(ctx, after, 0)
		retryingClient := *t.client
		retryingClient.config.Retries = math.MaxInt
		for yield(page, err) && err == nil {
			page, err = retryingClient.Tenant(t.name).Feed(ctx, page.Cursor, followPollTimeout)
		}
	}
}
