package webhook

import "time"

// UsageRetentionDays is the number of days before the current one whose usage is retained.
const UsageRetentionDays = 400

// UsageInterval is the span of time that one Usage covers.
type UsageInterval string

// The intervals, in UTC.
const (
	UsageByDay   UsageInterval = "day"
	UsageByMonth UsageInterval = "month"
)

// UsageCounts holds the billable counters.
type UsageCounts struct {
	Events     int64 `json:"events"`
	Bytes      int64 `json:"bytes"` // of the events' data
	Deliveries int64 `json:"deliveries"`
	Attempts   int64 `json:"attempts"`
}

// Add adds other to c.
func (c *UsageCounts) Add(other UsageCounts) {
	c.Events += other.Events
	c.Bytes += other.Bytes
	c.Deliveries += other.Deliveries
	c.Attempts += other.Attempts
}

// Usage is a tenant's usage in one interval.
type Usage struct {
	Tenant string `json:"tenant"`
	Date   string `json:"date"` // the interval's first day, as time.DateOnly
	UsageCounts
}

// UsageColumns names the values of Usage.ListCells.
const UsageColumns = "tenant date events bytes deliveries attempts"

// ListCells returns the row of a CSV file.
func (u Usage) ListCells() []any {
	return []any{u.Tenant, u.Date, u.Events, u.Bytes, u.Deliveries, u.Attempts}
}

// UsageFilter selects usage. The zero value selects every retained day of every tenant.
type UsageFilter struct {
	Tenant string
	// From and To are within the first and the last day, in UTC.
	From, To time.Time
	Interval UsageInterval
	// OmitsDeletedTenants excludes the usage of earlier tenants with the same name.
	OmitsDeletedTenants bool
}
