package record

// MemoryConsumer is a kind of data that takes Redis' memory.
type MemoryConsumer string

// The memory consumers. The first four belong to a tenant.
const (
	PendingDeliveries       MemoryConsumer = "pending_deliveries"
	DeadLetters             MemoryConsumer = "dead_letters"
	IdempotencyRecords      MemoryConsumer = "idempotency_records"
	History                 MemoryConsumer = "history"
	TenantsAndSubscriptions MemoryConsumer = "tenants_and_subscriptions"
	UsageRecords            MemoryConsumer = "usage_records"
	OtherData               MemoryConsumer = "other_data"
)

// MemoryConsumers lists them in the order of their values in Lua.
var MemoryConsumers = []MemoryConsumer{PendingDeliveries, DeadLetters, IdempotencyRecords, History, TenantsAndSubscriptions, UsageRecords, OtherData}

// MemoryLimits holds the tenant sizes, in bytes, from which lua/lib/backpressure.lua rejects new data. A negative
// limit means none.
type MemoryLimits struct {
	TenantSize int64 // for all new events and deliveries
	Backlog    int64 // for those that would add to a backlog
	IsStrict   bool  // Backlog also applies to a tenant whose history can still be trimmed
}

func (l *MemoryLimits) fields(c *codec) {
	c.signed("sizeLimit", 6, &l.TenantSize)
	c.signed("backlogLimit", 6, &l.Backlog)
	c.bool("isStrict", &l.IsStrict)
}

// Encode returns the script argument.
func (l *MemoryLimits) Encode() []byte {
	c := newEncodingCodec(16)
	l.fields(&c)
	return c.encoder
}
