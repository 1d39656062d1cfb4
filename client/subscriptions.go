package client

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"strings"
	"time"
)

// Subscription is an endpoint with its event filters and its health. Confidential settings are masked.
type Subscription struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Settings
	Secret    string `json:"secret,omitzero"`     // only on creation
	PublicKey string `json:"public_key,omitzero"` // if it signs with ed25519

	Status         SubscriptionStatus `json:"status"`
	DisabledReason string             `json:"disabled_reason,omitzero"`
	DisabledAt     time.Time          `json:"disabled_at,omitzero"`
	SkipsEvents    bool               `json:"skips_events,omitzero"` // new events are not queued until it is resumed
	Health         Health             `json:"health"`
	CreatedAt      time.Time          `json:"created_at"`
	UpdatedAt      time.Time          `json:"updated_at"`
	ETag           string             `json:"etag"` // for [Tenant.UpdateSubscriptionIfMatch]
}

// SubscriptionStatus determines how a subscription's events are handled.
type SubscriptionStatus string

// The statuses of a subscription.
const (
	Active   SubscriptionStatus = "active"
	Paused   SubscriptionStatus = "paused"   // events are queued but not sent
	Disabled SubscriptionStatus = "disabled" // events become dead letters
)

// Health summarizes an endpoint's recent attempts.
type Health struct {
	State         string    `json:"state"` // "healthy", "failing" or "down"
	Pending       int       `json:"pending"`
	Dead          int       `json:"dead"`
	LastSuccessAt time.Time `json:"last_success_at,omitzero"`
	LastError     string    `json:"last_error,omitzero"`
	// HeldUntil is the end of a delay that applies to all deliveries, such as after Retry-After; zero if none is in effect.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// NewSubscription is a subscription to create. Only the URL in its settings is required.
type NewSubscription struct {
	ID     string `json:"id,omitzero"`     // default: generated
	Secret string `json:"secret,omitzero"` // default: generated
	Settings
	// Overrides replaces fields of Settings by their JSON names. Unlike Settings it can send false and nil,
	// to turn off an option or remove a header that the [SubscriptionDefaults] have.
	Overrides Patch `json:"-"`
}

// CreateSubscription registers an endpoint. The result contains the signing secret.
func (t Tenant) CreateSubscription(ctx context.Context, subscription NewSubscription) (Subscription, error) {
	fields, err := subscription.mergeOverrides()
	if err != nil {
		return Subscription{}, err
	}
	return call[Subscription](ctx, t.client, newPostRequest(t.buildPath("subscriptions"), fields))
}

// PutSubscription creates the subscription with subscription.ID, or replaces its settings and keeps its secret, status
// and queue. The result contains the signing secret only if the response is that of the creation; see [Tenant.Secret].
func (t Tenant) PutSubscription(ctx context.Context, subscription NewSubscription) (Subscription, error) {
	fields, err := subscription.mergeOverrides()
	if err != nil {
		return Subscription{}, err
	}
	return call[Subscription](ctx, t.client, newPutRequest(t.buildPath("subscriptions", subscription.ID), fields))
}

func (s *NewSubscription) mergeOverrides() (fields Patch, err error) {
	encoded, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(encoded, &fields)
	}
	if err == nil {
		maps.Copy(fields, s.Overrides)
	}
	return fields, err
}

// Subscriptions lists the tenant's subscriptions, newest first.
func (t Tenant) Subscriptions(ctx context.Context) iter.Seq2[Subscription, error] {
	return list[Subscription](ctx, t.client, t.buildPath("subscriptions"), nil)
}

// Subscription returns one subscription.
func (t Tenant) Subscription(ctx context.Context, id string) (Subscription, error) {
	return call[Subscription](ctx, t.client, newGetRequest(t.buildPath("subscriptions", id)))
}

// Patch is a JSON Merge Patch of [Settings], by their JSON names: nil restores a default, and objects merge.
type Patch = map[string]any

// UpdateSubscription edits a subscription's settings.
func (t Tenant) UpdateSubscription(ctx context.Context, id string, patch Patch) (Subscription, error) {
	return t.UpdateSubscriptionIfMatch(ctx, id, "", patch)
}

// UpdateSubscriptionIfMatch is UpdateSubscription, but fails with [ErrConflict] if the subscription was edited
// after the read that returned etag. An empty etag matches any version.
func (t Tenant) UpdateSubscriptionIfMatch(ctx context.Context, id, etag string, patch Patch) (Subscription, error) {
	r := request{method: http.MethodPatch, path: t.buildPath("subscriptions", id), body: patch}
	if etag != "" {
		r.ifMatch = `"` + strings.Trim(etag, `"`) + `"`
	}
	return call[Subscription](ctx, t.client, r)
}

// DeleteSubscription removes a subscription, and cancels its pending deliveries and dead letters.
func (t Tenant) DeleteSubscription(ctx context.Context, id string) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath("subscriptions", id)))
}

// PauseSubscription pauses delivery. New events are still queued.
func (t Tenant) PauseSubscription(ctx context.Context, id string) (Subscription, error) {
	return call[Subscription](ctx, t.client, newPostRequest(t.buildPath("subscriptions", id, "pause"), nil))
}

// ResumeSubscription makes a paused or disabled subscription active.
func (t Tenant) ResumeSubscription(ctx context.Context, id string) (Subscription, error) {
	return call[Subscription](ctx, t.client, newPostRequest(t.buildPath("subscriptions", id, "resume"), nil))
}

// TestEvent is the event of a test request. Both fields have defaults.
type TestEvent struct {
	Type string          `json:"type,omitzero"`
	Data json.RawMessage `json:"data,omitzero"`
}

// TestSubscription sends one signed request synchronously. An endpoint failure is reported in [Attempt.Error], not as an error.
func (t Tenant) TestSubscription(ctx context.Context, id string, event TestEvent) (Attempt, error) {
	body, err := appendWithData(nil, TestEvent{Type: event.Type}, event.Data)
	if err != nil {
		return Attempt{}, err
	}
	return call[Attempt](ctx, t.client, newPostRequest(t.buildPath("subscriptions", id, "test"), body))
}

// ReplayRange selects the events of a replay by [Event.AcceptedAt].
type ReplayRange struct {
	Since, Until     time.Time // Since is required
	IncludeDelivered bool      // also replay events already delivered to the subscription
}

// Replay queues retained events that match a subscription, including those accepted before it was created.
func (t Tenant) Replay(ctx context.Context, id string, r ReplayRange, bulk Bulk) (Tally, error) {
	return t.client.runBulk(ctx, t.buildPath("subscriptions", id, "replay"), bulk, func(step bulkStep) any {
		return struct {
			bulkStep
			Since       time.Time `json:"since,omitzero"`
			Until       time.Time `json:"until,omitzero"`
			OnlyMissing bool      `json:"only_missing"`
		}{step, r.Since, step.limitUntil(r.Until), !r.IncludeDelivered}
	})
}

// SendRetriesNow makes a subscription's retrying deliveries due now, instead of after their backoff.
func (t Tenant) SendRetriesNow(ctx context.Context, id string, bulk Bulk) (Tally, error) {
	return t.client.runBulk(ctx, t.buildPath("subscriptions", id, "send-now"), bulk, func(step bulkStep) any {
		return struct {
			bulkStep
			Until time.Time `json:"until,omitzero"`
		}{step, step.bound}
	})
}

// Secret holds the keys with which a receiver verifies signatures.
type Secret struct {
	Secret        string    `json:"secret"`
	PublicKey     string    `json:"public_key,omitzero"`      // if the subscription signs with ed25519
	OverlapEndsAt time.Time `json:"overlap_ends_at,omitzero"` // the previous secret is used for signing until this time
}

// Secret returns a subscription's signing secret.
func (t Tenant) Secret(ctx context.Context, id string) (Secret, error) {
	return call[Secret](ctx, t.client, newGetRequest(t.buildPath("subscriptions", id, "secret")))
}

// Rotation holds the options of a secret rotation.
type Rotation struct {
	Secret  string    `json:"secret,omitzero"`  // default: generated
	Overlap *Duration `json:"overlap,omitzero"` // default: 24 hours; zero switches immediately
}

// RotateSecret replaces a subscription's secret. The receiver may switch at any moment within the overlap.
func (t Tenant) RotateSecret(ctx context.Context, id string, rotation Rotation) (Secret, error) {
	return call[Secret](ctx, t.client, newPostRequest(t.buildPath("subscriptions", id, "secret", "rotate"), rotation))
}

// EndOverlap stops signing with the previous secret.
func (t Tenant) EndOverlap(ctx context.Context, id string) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath("subscriptions", id, "secret", "previous")))
}
