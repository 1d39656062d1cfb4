package client

import (
	"context"
	"iter"
	"time"
)

// Usage is what one tenant used in one day or month, in UTC.
type Usage struct {
	Tenant     string `json:"tenant"`
	Date       string `json:"date"`       // the interval's first day, such as 2027-01-02
	Events     int64  `json:"events"`     // stored, so without duplicates
	Bytes      int64  `json:"bytes"`      // of those events' data
	Deliveries int64  `json:"deliveries"` // created, one for each event and matching subscription
	Attempts   int64  `json:"attempts"`   // recorded, whether they succeeded or failed
}

// UsageInterval is the span of time that one [Usage] covers.
type UsageInterval string

// The intervals.
const (
	UsageByDay   UsageInterval = "day"
	UsageByMonth UsageInterval = "month"
)

// UsageFilter selects usage. The zero value selects today and the 400 days before it, by day.
type UsageFilter struct {
	// From and To are the first and the last day. Only their year, month and day are used.
	From, To time.Time
	Interval UsageInterval
}

func (f UsageFilter) toQuery() query {
	q := query{"interval": string(f.Interval)}
	for name, date := range map[string]time.Time{"from": f.From, "to": f.To} {
		if !date.IsZero() {
			q[name] = date.Format(time.DateOnly)
		}
	}
	return q
}

// Usage lists the usage of all tenants, including deleted ones, by tenant name and then by date.
func (c *Client) Usage(ctx context.Context, f UsageFilter) iter.Seq2[Usage, error] {
	return list[Usage](ctx, c, path{"v1", "usage"}, f.toQuery())
}

// Usage lists the tenant's usage, oldest first.
func (t Tenant) Usage(ctx context.Context, f UsageFilter) iter.Seq2[Usage, error] {
	return list[Usage](ctx, t.client, t.buildPath("usage"), f.toQuery())
}
