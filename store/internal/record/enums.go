package record

import (
	"cmp"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// SubscriptionDeleted is the status of a subscription that the sweep has not removed yet. Callers never see it.
const SubscriptionDeleted webhook.SubscriptionStatus = "deleted"

// A record stores each of these values as its index.
var (
	DeliveryStatuses     = []webhook.DeliveryStatus{webhook.Pending, webhook.Delivered, webhook.Dead, webhook.Cancelled}
	DeadReasons          = []webhook.DeadReason{"", webhook.AttemptsExhausted, webhook.SubscriptionDisabled, webhook.FilterCostExceeded, webhook.TransformFailed}
	SubscriptionStatuses = []webhook.SubscriptionStatus{webhook.Active, webhook.Paused, webhook.Disabled, SubscriptionDeleted}
	HealthStates         = []webhook.HealthState{webhook.Healthy, webhook.Failing, webhook.Down}
)

// Outcome is what happens to a delivery after an attempt.
type Outcome byte

// The outcomes of an attempt.
const (
	Delivered       Outcome = iota
	Retry                   // after Result.Wait
	Exhausted               // the delivery becomes a dead letter
	LocalFailure            // recorded as an attempt, but counts toward neither the retry limit nor the endpoint's health
	Interrupted             // the claim is released, and no attempt is recorded
	TransformFailed         // the delivery becomes a dead letter, which does not count toward the endpoint's health
)

// FailureKind classifies a failed attempt for the endpoint's health.
type FailureKind byte

// The kinds of failure.
const (
	Rejection FailureKind = iota // the endpoint is up and rejected the request
	Outage                       // a connection error or a 5xx status
	Timeout
	Gone // status 410
)

// The publish script's result for one event. In a batch, it skips the events after the first that it does not store.
const (
	PublishStored int64 = iota
	PublishStaleRoutes
	PublishConflict
	publishSkipped
)

// The number of statistics buckets that are kept for each subscription, tenant and partition.
const (
	MinuteBucketCount = 180
	HourBucketCount   = 168
)

// rateLimitSlack is how late a claim may be and still catch up with the rate limit. The interval between attempts is
// lengthened to compensate.
const rateLimitSlack = 10 * time.Millisecond

// ConstantGroup is an enum or a set of related constants, as the scripts see it.
type ConstantGroup struct {
	Values map[string]int
	// Predicates has, for each function name, the values for which it returns true.
	Predicates map[string][]int
}

// ConstantGroups returns the groups by their names in Lua. An enum's values are stored, so append new ones at the end.
func ConstantGroups() map[string]ConstantGroup {
	return map[string]ConstantGroup{
		"DeliveryStatus": {
			Values:     newEnum(DeliveryStatuses).Values,
			Predicates: map[string][]int{"isOpen": findIndexes(DeliveryStatuses, webhook.DeliveryStatus.IsOpen)},
		},
		"DeadReason":         newEnum(DeadReasons),
		"SubscriptionStatus": newEnum(SubscriptionStatuses),
		"HealthState":        newEnum(HealthStates),
		"MemoryConsumer":     newEnum(MemoryConsumers),
		"Outcome": newEnum([]string{
			Delivered: "DELIVERED", Retry: "RETRY", Exhausted: "EXHAUSTED", LocalFailure: "LOCAL_FAILURE", Interrupted: "INTERRUPTED",
			TransformFailed: "TRANSFORM_FAILED",
		}),
		"FailureKind": newEnum([]string{Rejection: "REJECTION", Outage: "OUTAGE", Timeout: "TIMEOUT", Gone: "GONE"}),
		"PublishOutcome": newEnum([]string{
			PublishStored: "STORED", PublishStaleRoutes: "STALE_ROUTES", PublishConflict: "CONFLICT",
			publishSkipped: "SKIPPED",
		}),

		// Only Lua uses these three.
		"Responsiveness": newEnum([]string{"UNKNOWN", "RESPONSIVE", "TIMING_OUT"}), // of the latest attempt
		"ScheduleState":  newEnum([]string{"IDLE", "READY", "WAITING", "CLEANUP"}),
		"Severity":       newEnum([]string{"NONE", "FAILING", "DISABLED", "DOWN"}),

		"Size": {Values: map[string]int{
			"TOKEN": TokenSize, "UID": uidSize, "SEQ": SeqSize, "TIME": TimeSize, "HASH": hashSize, "LEASE": LeaseSize,
			"FINGERPRINT": FingerprintSize,
		}},
		"Archive": {Values: map[string]int{
			"BACKLOG_THRESHOLD": BacklogThreshold, "LOW_BACKLOG_THRESHOLD": LowBacklogThreshold,
			"SCHEDULE_HORIZON_MS": int(ScheduleHorizon.Milliseconds()), "RESTORE_TIMEOUT_MS": int(restoreTimeout.Milliseconds()),
		}},
		"Limit": {Values: map[string]int{
			"MINUTE_BUCKETS": MinuteBucketCount, "HOUR_BUCKETS": HourBucketCount,
			"RATE_LIMIT_SLACK_MS":         int(rateLimitSlack.Milliseconds()),
			"BATCHED_DELIVERIES_PER_CALL": BatchedDeliveriesPerCall, "ENVELOPE_BYTES": EnvelopeBytes,
		}},
		"Marker": {Values: map[string]int{"BATCH_RESULT": batchResultMarker, "TIMESTAMP_IN_MILLIS": timestampInMillis}},
		"Usage":  {Values: map[string]int{"PERIOD_DAYS": UsagePeriodDays, "RETENTION_DAYS": webhook.UsageRetentionDays}},
	}
}

// newEnum maps each name, in upper case, to its index. The empty name becomes NONE.
func newEnum[Name ~string](names []Name) ConstantGroup {
	values := make(map[string]int, len(names))
	for i, name := range names {
		values[cmp.Or(strings.ToUpper(string(name)), "NONE")] = i
	}
	return ConstantGroup{Values: values}
}

func findIndexes[T any](values []T, matches func(T) bool) []int {
	var indexes []int
	for i, value := range values {
		if matches(value) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
