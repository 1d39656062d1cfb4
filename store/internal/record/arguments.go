package record

import (
	"cmp"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// BatchHeader is the first argument of script.ProcessBatch. store.ClaimOptions documents the fields from PercentFree on.
type BatchHeader struct {
	Token       string // of the leases that the call creates
	IsRetry     bool   // an earlier call with Token may have created leases, which this one revokes
	ResultCount int
	Limits      MemoryLimits
	RevokeUntil time.Time // only leases that expired by this Redis time are revoked; zero revokes none

	PercentFree, Slots, Share, Bytes int
	Timeout, LeaseMargin             time.Duration
	CircuitAfter, DisableAfter       time.Duration
}

func (h *BatchHeader) fields(c *codec) {
	c.fixed("token", TokenSize, &h.Token)
	c.bool("isRetry", &h.IsRetry)
	c.int("resultCount", 2, &h.ResultCount)
	h.Limits.fields(c)
	c.time("revokeUntil", &h.RevokeUntil)
	c.int("percentFree", 1, &h.PercentFree)
	c.int("slots", 2, &h.Slots)
	c.int("maxPerSubscription", 2, &h.Share)
	c.int("maxBytes", 4, &h.Bytes)
	c.millis("timeout", 4, &h.Timeout)
	c.millis("leaseMargin", 4, &h.LeaseMargin)
	c.millis("circuitAfter", 6, &h.CircuitAfter)
	c.millis("disableAfter", 6, &h.DisableAfter)
}

// Encode returns the script argument.
func (h *BatchHeader) Encode() []byte {
	c := newEncodingCodec(48)
	h.fields(&c)
	return c.encoder
}

// Result is the result of one attempt, for script.ProcessBatch.
type Result struct {
	Lease                 string
	Version               string // of the subscription that the attempt used
	Outcome               Outcome
	FailureKind           FailureKind
	DurationMS            int64
	Wait, Hold, RetryBase time.Duration
	Error                 string
	History               []webhook.Attempt // with this attempt; nil if Outcome is Interrupted
}

func (r *Result) fields(c *codec) {
	c.fixed("lease", LeaseSize, &r.Lease)
	c.fixed("version", TokenSize, &r.Version)
	c.byte("outcome", (*byte)(&r.Outcome))
	c.byte("failureKind", (*byte)(&r.FailureKind))
	c.int64("latency", 4, &r.DurationMS)
	c.millis("retryDelay", 6, &r.Wait)
	c.millis("holdDuration", 4, &r.Hold)
	c.millis("retryBase", 6, &r.RetryBase)
	c.text("errorMessage", 2, &r.Error)
	c.rest("history", new(string)) // Encode appends it in place
}

// Encode returns the script argument.
func (r *Result) Encode() []byte {
	c := newEncodingCodec(192 + 2*len(r.Error))
	r.fields(&c)
	if r.History == nil {
		return c.encoder
	}
	return AppendHistory(c.encoder, r.History)
}

// PublishHeader precedes each event's payload in the arguments of script.ProcessBatchWithEvents.
type PublishHeader struct {
	TenantUID, RoutesVersion string
	RoutesAreFresh           bool // they were read after the publish began, so a newer version does not reject it
	IsExempt                 bool // from the tenant size limit
	IgnoresPublishRate       bool
	Targets                  []byte // the UIDs of the matching subscriptions
	OverBudgetTargets        []byte // those of Targets whose filters exceeded the cost budget

	EncodedID, IdempotencyKey string
	FollowsPrevious           bool // skip this event unless the previous one was stored
	Receipt, Metadata         string
}

// routeFields is the part of the header that is equal for all events with the same targets, so Lua decodes it once.
func (h *PublishHeader) routeFields(c *codec) {
	targets, overBudgetTargets := string(h.Targets), string(h.OverBudgetTargets)
	c.fixed("tenantUid", TenantUIDSize, &h.TenantUID)
	c.fixed("version", TokenSize, &h.RoutesVersion)
	c.bool("isRecent", &h.RoutesAreFresh)
	c.bool("exemptFromLimit", &h.IsExempt)
	c.bool("ignoresPublishRate", &h.IgnoresPublishRate)
	c.text("overBudgetTargets", 4, &overBudgetTargets)
	c.rest("targets", &targets)
}

func (h *PublishHeader) fields(c *codec) {
	routeCodec := newEncodingCodec(32 + len(h.Targets))
	h.routeFields(&routeCodec)
	route, idField, idempotencyField := string(routeCodec.encoder), h.TenantUID+h.EncodedID, ""
	if h.IdempotencyKey != "" {
		idempotencyField = h.TenantUID + "!" + h.IdempotencyKey
	}
	c.text("route", 4, &route)
	c.text("idField", 1, &idField)
	c.text("idempotencyField", 2, &idempotencyField)
	c.bool("followsPrevious", &h.FollowsPrevious)
	c.text("receipt", 1, &h.Receipt)
	c.text("metadata", 2, &h.Metadata)
}

// Encode returns the script argument.
func (h *PublishHeader) Encode() []byte {
	c := newEncodingCodec(128 + len(h.Metadata) + len(h.Targets))
	h.fields(&c)
	return c.encoder
}

type restoreHeader struct {
	acceptedAt        time.Time
	receipt, metadata string
}

func (h *restoreHeader) fields(c *codec) {
	c.time("acceptedAt", &h.acceptedAt)
	c.text("receipt", 1, &h.receipt)
	c.text("metadata", 2, &h.metadata)
}

// EncodeRestoreHeader returns the argument that precedes each event's payload for script.RestoreEvents.
func EncodeRestoreHeader(event *webhook.Publication, deliveryCount int, metadata string) []byte {
	header := restoreHeader{event.AcceptedAt, EncodeReceipt(event, NewFingerprint(event), deliveryCount), metadata}
	c := newEncodingCodec(64 + len(metadata))
	header.fields(&c)
	return c.encoder
}

// SaveSubscriptionOptions is the last argument of script.SaveSubscription: what Lua may know of the encrypted subscription.
type SaveSubscriptionOptions struct {
	Subscription     *webhook.Subscription
	State            webhook.SubscriptionState // of a new subscription; an empty status means active
	IgnoresTombstone bool
	IsImportedUID    bool
	EndsHold         bool
	IgnoresQuota     bool // the tenant's limits.subscriptions

	MaxSubscriptions, MaxFilterSizes int64 // for the tenant
}

func (o *SaveSubscriptionOptions) fields(c *codec) {
	sub := o.Subscription
	filterSize, status := sub.FilterSize(), cmp.Or(o.State.Status, webhook.Active)
	intervalMS := computeIntervalMS(sub.RateLimit)
	c.time("createdAt", &sub.CreatedAt)
	c.int64("maxSubscriptions", 4, &o.MaxSubscriptions)
	c.int64("maxTotalFilterSize", 4, &o.MaxFilterSizes)
	c.int("filterSize", 4, &filterSize)
	c.bool("ordered", &sub.Ordered)
	c.bool("circuitBreaker", &sub.CircuitBreaker)
	c.int("maxInFlight", 2, &sub.MaxInFlight)
	c.millis("timeout", 4, (*time.Duration)(&sub.Timeout))
	c.float("rateLimitInterval", &intervalMS)
	enumField(c, "status", SubscriptionStatuses, &status)
	c.time("disabledAt", &o.State.DisabledAt)
	c.text("disabledReason", 1, (*string)(&o.State.DisabledReason))
	c.bool("ignoresTombstone", &o.IgnoresTombstone)
	c.bool("imported", &o.IsImportedUID)
	c.bool("endsHold", &o.EndsHold)
	c.bool("ignoresQuota", &o.IgnoresQuota)
	batch := cmp.Or(sub.Batch, new(webhook.Batch))
	c.int("batchSize", 2, &batch.MaxEvents)
	c.millis("batchMaxWait", 4, (*time.Duration)(&batch.MaxWait))
	c.int("batchMaxBytes", 4, &batch.MaxBytes)
}

// Encode returns the script argument.
func (o *SaveSubscriptionOptions) Encode() []byte {
	c := newEncodingCodec(64)
	o.fields(&c)
	return c.encoder
}

// ScanBounds selects the events that script.ReadEvents returns.
type ScanBounds struct {
	Low, High        int64 // sequence numbers, inclusive
	SinceMS, UntilMS int64 // acceptance times; 0 means no bound
	Count, MaxBytes  int

	Ascending, WithData, ForFeed, Replicated bool
}

func (b *ScanBounds) fields(c *codec) {
	c.int64("lowSeq", SeqSize, &b.Low)
	c.int64("highSeq", SeqSize, &b.High)
	c.int64("since", TimeSize, &b.SinceMS)
	c.int64("before", TimeSize, &b.UntilMS)
	c.int("count", 4, &b.Count)
	c.int("maxBytes", 4, &b.MaxBytes)
	c.bool("ascending", &b.Ascending)
	c.bool("withData", &b.WithData)
	c.bool("aboveFloor", &b.ForFeed)
	c.bool("forceWrite", &b.Replicated)
}

// Encode returns the script argument.
func (b *ScanBounds) Encode() []byte {
	c := newEncodingCodec(48)
	b.fields(&c)
	return c.encoder
}
