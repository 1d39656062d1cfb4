// Package record defines the binary records that the store keeps in Redis and passes to its scripts.
//
// Each layout and enum is defined once, here, and package script generates the Lua for it. To add a field, add a line
// to the record's fields method or, if only Lua uses the record, to its table in layouts.go. To add a record or an
// enum, add it to Layouts or ConstantGroups. A change to a stored layout needs a new format version.
package record

import "github.com/recapito/recapito/internal/webhook"

// Kind is the encoding of a field. Numbers are big-endian.
type Kind int

// The kinds of field.
const (
	Unsigned Kind = iota // an integer of Size bytes
	Signed               // the same, in two's complement
	Float                // an IEEE 754 double; Size is 8
	Fixed                // a string of Size bytes
	Text                 // a string after its length, which takes Size bytes
	Rest                 // a string that extends to the end of the record; Size is 0
)

// Field is one field of a record. Name is its name in Lua.
type Field struct {
	Name string
	Kind Kind
	Size int
}

// Layout lists a record's fields in order.
type Layout []Field

// Layouts returns all layouts by their names in Lua.
func Layouts() map[string]Layout {
	return map[string]Layout{
		// Records that both Go and Lua decode.
		"DeliveryRecord":    describeLayout(new(Delivery).fields),
		"EventRecord":       describeLayout(new(storedEvent).fields),
		"EventMetadata":     describeLayout(new(eventMetadata).fields),
		"EventOptions":      describeLayout(new(eventOptions).fields),
		"DocumentRecord":    describeLayout(new(Document).fields),
		"Tombstone":         describeLayout(new(Tombstone).fields),
		"IdempotencyRecord": describeLayout(new(storedIdempotencyRecord).fields),
		"AttemptHistory":    {{"attempts", Text, historyLengthSize}, {"responses", Rest, 0}},

		// Script arguments.
		"BatchHeader":             describeLayout(new(BatchHeader).fields),
		"MemoryLimits":            describeLayout(new(MemoryLimits).fields),
		"AttemptResult":           describeLayout(new(Result).fields),
		"BatchResult":             describeLayout(new(BatchResult).fields),
		"PublishHeader":           describeLayout(new(PublishHeader).fields),
		"PublishRoute":            describeLayout(new(PublishHeader).routeFields),
		"RestoreHeader":           describeLayout(new(restoreHeader).fields),
		"ArchiverOptions":         describeLayout(new(ArchiverOptions).fields),
		"FinishedEvents":          describeLayout(new(FinishedEvents).fields),
		"SaveTenantOptions":       describeLayout(new(SaveTenantOptions).fields),
		"ScanBounds":              describeLayout(new(ScanBounds).fields),
		"SaveSubscriptionOptions": describeLayout((&SaveSubscriptionOptions{Subscription: new(webhook.Subscription)}).fields),

		// Identifiers and index members.
		"Lease":           {{"token", Fixed, TokenSize}, subscriptionUIDField, seqField},
		"DeliveryRef":     {tenantUIDField, subscriptionUIDField, seqField},
		"DeadLetterEntry": {{"deadAt", Unsigned, TimeSize}, tenantUIDField, subscriptionUIDField, seqField},
		"ListEntry":       {{"createdAt", Unsigned, TimeSize}, {"uid", Fixed, uidSize}},

		// Records that only Lua decodes.
		"SubscriptionRecord":    subscriptionLayout,
		"SubscriptionDetails":   subscriptionDetailsLayout,
		"SubscriptionInFormat1": format1SubscriptionLayout,
		"TenantRecord":          tenantLayout,
		"TenantDetails":         tenantDetailsLayout,
		"TenantLimits":          tenantLimitsLayout,
		"TenantSettingsRecord":  tenantSettingsLayout,
		"PartitionRecord":       partitionLayout,
		"StatsBucket":           statsBucketLayout,
		"BackdatedRange":        {{"firstSeq", Unsigned, SeqSize}, {"lastSeq", Unsigned, SeqSize}, {"oldestAcceptedAt", Unsigned, TimeSize}},
		"IdEntry":               idEntryLayout,
	}
}

var (
	tenantUIDField       = Field{"tenantUid", Fixed, TenantUIDSize}
	subscriptionUIDField = Field{"subscriptionUid", Fixed, SubscriptionUIDSize}
	seqField             = Field{"seq", Fixed, SeqSize}
	currentStatsField    = Field{"currentStats", Text, 1} // the StatsBucket of the latest active minute, or ""
)

// subscriptionLayout has the fields that a successful first attempt needs.
var subscriptionLayout = Layout{
	tenantUIDField,
	{"version", Fixed, TokenSize}, // changes with its definition
	{"status", Unsigned, 1},       // a SubscriptionStatus
	{"wasIdle", Unsigned, 1},      // see subscriptions.isIdle
	{"maxInFlight", Unsigned, 2},
	{"window", Unsigned, 2},  // the adaptive concurrency limit; see health.lua
	{"timeout", Unsigned, 4}, // in milliseconds; 0 means the node's default

	{"pendingCount", Unsigned, 6},
	{"inFlightCount", Unsigned, 4},
	{"newestSeq", Unsigned, SeqSize}, // the highest seq that it has a delivery of
	{"lastSuccessAt", Unsigned, TimeSize},

	{"id", Text, 1},
	currentStatsField,
	{"details", Text, 2}, // SubscriptionDetails
}

// subscriptionDetailsLayout has the other fields. Lua decodes them lazily.
var subscriptionDetailsLayout = Layout{
	{"createdAt", Unsigned, TimeSize},
	{"ordered", Unsigned, 1},
	{"circuitBreaker", Unsigned, 1},
	{"rateLimitInterval", Float, 8}, // milliseconds between attempts; 0 means no rate limit
	{"batchSize", Unsigned, 2},      // batch.max_events; 0 if requests are not batched

	{"deadCount", Unsigned, 6},
	{"backlogCount", Unsigned, 6}, // see backlog.lua
	{"orderIndex", Unsigned, 6},   // the last index assigned in any of its ordering queues

	{"responsiveness", Unsigned, 1}, // a Responsiveness
	{"health", Unsigned, 1},         // a HealthState

	{"nextDueAt", Unsigned, TimeSize}, // a lower bound on the due times in its queue; 0 if that is empty
	{"holdUntil", Unsigned, TimeSize}, // the end of a pause that the endpoint requested
	{"probeAt", Unsigned, TimeSize},   // the time of the next attempt while the circuit is open
	{"rateLimitAt", Float, 8},         // the earliest start that its rate limit allows, or its wakeup; see tenant_limits.lua
	{"scheduleState", Unsigned, 1},    // a ScheduleState
	{"wakeAt", Unsigned, TimeSize},    // while scheduleState is WAITING

	{"extraFields", Text, 2}, // MessagePack; see subscriptions.getExtraFields
}

// format1SubscriptionLayout is read only by the migration.
var format1SubscriptionLayout = Layout{
	tenantUIDField, {"version", Fixed, TokenSize}, {"createdAt", Unsigned, TimeSize}, {"status", Unsigned, 1},
	{"ordered", Unsigned, 1}, {"circuitBreaker", Unsigned, 1}, {"maxInFlight", Unsigned, 2}, {"timeout", Unsigned, 4},
	{"rateLimitInterval", Float, 8}, {"pendingCount", Unsigned, 6}, {"deadCount", Unsigned, 6}, {"inFlightCount", Unsigned, 4},
	{"newestSeq", Unsigned, SeqSize}, {"orderIndex", Unsigned, 6}, {"window", Unsigned, 2}, {"responsiveness", Unsigned, 1},
	{"health", Unsigned, 1}, {"lastSuccessAt", Unsigned, TimeSize}, {"nextDueAt", Unsigned, TimeSize},
	{"holdUntil", Unsigned, TimeSize}, {"probeAt", Unsigned, TimeSize}, {"rateLimitAt", Float, 8}, {"scheduleState", Unsigned, 1},
	{"wakeAt", Unsigned, TimeSize}, {"id", Text, 1}, currentStatsField, {"extraFields", Text, 2},
}

// A tenant's events have the seqs 1, 2, 3 and so on. floorSeq <= trimCursor <= headSeq.
var tenantLayout = Layout{
	{"version", Fixed, TokenSize}, // changes with any of its subscriptions
	{"deleted", Unsigned, 1},
	{"headSeq", Unsigned, SeqSize},         // of the newest event
	{"trimCursor", Unsigned, SeqSize},      // events up to this seq are trimmed, evicted or pinned
	{"lastAcceptedAt", Unsigned, TimeSize}, // of headSeq
	{"bytes", Unsigned, 6},
	{"indexedBytes", Unsigned, 6}, // its score in keys.tenantSizes
	{"pendingCount", Unsigned, 6},
	{"inFlightCount", Unsigned, 4},
	{"virtualTime", Unsigned, 6}, // the latest assigned to one of its subscriptions; see schedule.lua
	currentStatsField,
	{"details", Text, 1}, // TenantDetails
	{"idempotencyBucketCount", Unsigned, 4},
	{"limits", Text, 1}, // TenantLimits, or "" if it has no rate limit

	{"usageDay", Unsigned, 2}, // of the next four fields, since the Unix epoch; see usage.lua
	{"usageEvents", Unsigned, 6},
	{"usageBytes", Unsigned, 6},
	{"usageDeliveries", Unsigned, 6},
	{"usageAttempts", Unsigned, 6},
}

// tenantDetailsLayout has the fields that publishing and delivering do not need. Lua decodes them lazily.
var tenantDetailsLayout = Layout{
	{"createdAt", Unsigned, TimeSize},
	{"subscriptionCount", Unsigned, 4}, // includes deleted subscriptions until they are cleaned up
	{"totalFilterSize", Unsigned, 4},
	{"deadCount", Unsigned, 6},
	{"floorSeq", Unsigned, SeqSize}, // of the newest trimmed event
	{"unpinnedCount", Unsigned, 4},
	{"trimmedUntil", Unsigned, TimeSize}, // the acceptance time of floorSeq
	{"name", Text, 1},
	{"idempotencyRecordCount", Unsigned, 6},
	{"idempotencyCursor", Unsigned, 4}, // of the scan for expired records
	{"backdatedRange", Rest, 0},        // a BackdatedRange that spans its backdated events (see Event.LoggedAt), or ""
}

var partitionLayout = Layout{
	{"pendingCount", Unsigned, 6},
	{"deadCount", Unsigned, 6},
	{"virtualTime", Unsigned, 6},        // the latest served; see schedule.lua
	{"nextTimerAt", Unsigned, TimeSize}, // a lower bound on lease expiries and wake-up times; 0 if there are none
	{"payloadBytesWritten", Unsigned, 6},
	{"trimmedUntil", Unsigned, TimeSize}, // the acceptance time of the newest trimmed event
	currentStatsField,
	{"backlogThreshold", Unsigned, 4},  // see backlog.lua; 0 means that there is no archive
	{"archiveGeneration", Unsigned, 6}, // the number of batches evicted, which the archive also records
}

var statsBucketLayout = Layout{
	{"minute", Unsigned, 4}, // since the Unix epoch
	{"delivered", Unsigned, 4},
	{"failed", Unsigned, 4},
	{"dead", Unsigned, 4},
	{"latencySum", Unsigned, 6}, // in milliseconds
	{"latencyMax", Unsigned, 4},
}
