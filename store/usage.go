package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	secondsPerDay = 24 * 60 * 60
	// usageDaysPerCall bounds the tenant-days that one call of script.ReadUsage decodes.
	usageDaysPerCall  = 4096
	usageStepsPerPage = 64
)

// usageScan iterates over stored usage in order of tenant name.
type usageScan struct {
	partitions          []*partition
	firstDay, lastDay   int64  // since the Unix epoch
	lowerBound          string // "" after the last step
	upperBound          string
	tenantCount         int // of the next step, for each partition
	omitsDeletedTenants bool
}

// usageRow is the usage of one tenant UID in one period. A name has another UID after a deletion or an import.
type usageRow struct {
	tenant, uid string
	days        []usageDay
}

type usageDay struct {
	start time.Time
	webhook.UsageCounts
}

// newUsageScan sizes the first step to yield dayCount days if every tenant was active on every day.
func (s *Store) newUsageScan(filter webhook.UsageFilter, dayCount int) *usageScan {
	scan := &usageScan{
		partitions: s.selectPartitions(filter.Tenant), firstDay: toEpochDay(filter.From), lastDay: math.MaxUint16, lowerBound: "-", upperBound: "+",
		omitsDeletedTenants: filter.OmitsDeletedTenants,
	}
	if !filter.To.IsZero() {
		scan.lastDay = toEpochDay(filter.To)
	}
	if filter.Tenant != "" {
		scan.lowerBound, scan.upperBound = "["+filter.Tenant, formatBoundAfterName(filter.Tenant)
	}
	scan.tenantCount = dayCount/scan.estimateDayCount()/len(scan.partitions) + 2
	return scan
}

func toEpochDay(t time.Time) int64 { return max(t.Unix(), 0) / secondsPerDay }

// formatBoundAfterName returns the BYLEX bound between the members of the tenant and those of the next name.
func formatBoundAfterName(tenant string) string { return "(" + tenant + "\x01" }

func (scan *usageScan) estimateDayCount() int {
	today := toEpochDay(time.Now())
	return int(max(min(scan.lastDay, today)-max(scan.firstDay, today-webhook.UsageRetentionDays)+1, 1))
}

// readUsageStep returns all rows of the next tenants, and the last name that it covers, or "" at the end.
func (s *Store) readUsageStep(ctx context.Context, scan *usageScan) (rows []usageRow, lastName string, err error) {
	tenantCount := min(scan.tenantCount, usageDaysPerCall/max(scan.estimateDayCount(), record.UsagePeriodDays))
	replies, err := s.runOnEach(ctx, scan.partitions, script.ReadUsage, scan.firstDay, scan.lastDay, scan.lowerBound, scan.upperBound, tenantCount, scan.omitsDeletedTenants)
	if err != nil {
		return nil, "", err
	}
	for _, reply := range replies {
		if name := reply.Text(0); name != "" && (lastName == "" || name < lastName) {
			lastName = name
		}
		for i := range reply.List(1) {
			rows = append(rows, decodeUsageRow(reply.List(1).List(i)))
		}
	}
	if scan.lowerBound, scan.tenantCount = "", 2*tenantCount; lastName != "" {
		scan.lowerBound = formatBoundAfterName(lastName)
		rows = slices.DeleteFunc(rows, func(row usageRow) bool { return row.tenant > lastName })
	}
	return rows, lastName, nil
}

func decodeUsageRow(reply redisconn.Reply) usageRow {
	row := usageRow{tenant: reply.Text(0), uid: reply.Text(1)}
	for i := 2; i < len(reply); i++ {
		getValue := func(column int) int64 { return reply.List(i)[column].(int64) }
		row.days = append(row.days, usageDay{
			start:       time.Unix(getValue(0)*secondsPerDay, 0).UTC(),
			UsageCounts: webhook.UsageCounts{Events: getValue(1), Bytes: getValue(2), Deliveries: getValue(3), Attempts: getValue(4)},
		})
	}
	return row
}

// usagePosition orders the items of ListUsage.
type usagePosition struct{ tenant, date string }

// afterAllDates is the date of a position that follows all items of its tenant.
const afterAllDates = "~"

func (p usagePosition) compare(other usagePosition) int {
	return cmp.Or(cmp.Compare(p.tenant, other.tenant), cmp.Compare(p.date, other.date))
}

func (p usagePosition) encode() string { return encodeCursor(p.tenant + " " + p.date) }

func decodeUsagePosition(cursor string) (usagePosition, error) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	tenant, date, hasDate := strings.Cut(string(text), " ")
	if cursor != "" && (err != nil || !hasDate || webhook.CheckTenantName("cursor", tenant) != nil) {
		return usagePosition{}, errInvalidCursor
	}
	return usagePosition{tenant, date}, nil
}

// ListUsage lists usage by tenant name and then by date, including that of deleted tenants. It omits intervals without any.
func (s *Store) ListUsage(ctx context.Context, filter webhook.UsageFilter, paging webhook.Paging) (page webhook.Page[webhook.Usage], err error) {
	after, err := decodeUsagePosition(paging.Cursor)
	if err != nil {
		return page, err
	}
	limit := pageSize(paging)
	scan := s.newUsageScan(filter, limit)
	if filter.Tenant == "" && after.tenant != "" {
		scan.lowerBound = "[" + after.tenant
	}
	for range usageStepsPerPage {
		rows, lastName, err := s.readUsageStep(ctx, scan)
		if err != nil {
			return webhook.Page[webhook.Usage]{}, err
		}
		if page.Items = append(page.Items, sumUsageRows(rows, filter.Interval, after)...); len(page.Items) > limit {
			last := page.Items[limit-1]
			return webhook.Page[webhook.Usage]{Items: page.Items[:limit], Next: usagePosition{last.Tenant, last.Date}.encode()}, nil
		} else if lastName == "" {
			return webhook.Page[webhook.Usage]{Items: page.Items}, nil
		}
		page.Next = usagePosition{lastName, afterAllDates}.encode()
	}
	return page, nil
}

// sumUsageRows returns the total of each tenant and interval that follows the position after, in order.
func sumUsageRows(rows []usageRow, interval webhook.UsageInterval, after usagePosition) (items []webhook.Usage) {
	totals := map[usagePosition]webhook.UsageCounts{}
	for _, row := range rows {
		for _, day := range row.days {
			start := day.start
			if interval == webhook.UsageByMonth {
				start = start.AddDate(0, 0, 1-start.Day())
			}
			if position := (usagePosition{row.tenant, start.Format(time.DateOnly)}); position.compare(after) > 0 {
				total := totals[position]
				total.Add(day.UsageCounts)
				totals[position] = total
			}
		}
	}
	for _, position := range slices.SortedFunc(maps.Keys(totals), usagePosition.compare) {
		items = append(items, webhook.Usage{Tenant: position.tenant, Date: position.date, UsageCounts: totals[position]})
	}
	return items
}
