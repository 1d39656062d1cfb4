package store

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

const eventDataBytes = int64(len(`{"n": 1}`))

func (f *fixture) listUsage(filter webhook.UsageFilter, pageSize int) []webhook.Usage {
	return listAll(f.t, pageSize, func(p webhook.Paging) (webhook.Page[webhook.Usage], error) {
		return f.ListUsage(f.t.Context(), filter, p)
	})
}

// expectTotalUsage compares the sum of all days, so that it also holds if the test runs at midnight.
func (f *fixture) expectTotalUsage(label, tenant string, events, deliveries, attempts int64) {
	f.t.Helper()
	var total webhook.UsageCounts
	for _, usage := range f.listUsage(webhook.UsageFilter{Tenant: tenant}, 50) {
		total.Add(usage.UsageCounts)
	}
	expectEqual(f.t, label, total, webhook.UsageCounts{Events: events, Bytes: events * eventDataBytes, Deliveries: deliveries, Attempts: attempts})
}

// backdateUsage moves the counters in the tenant's record to an earlier day.
func (f *fixture) backdateUsage(tenant string, dayCount uint16) {
	ctx, prefix := f.t.Context(), f.findPartition(tenant).prefix
	uid := must(f.redis.HGet(ctx, prefix+"tenant-uids", tenant).Result())
	packed, offset := must(f.redis.HGet(ctx, prefix+"tenants", uid).Bytes()), 0
	for _, field := range record.Layouts()["TenantRecord"] {
		if field.Name == "usageDay" {
			binary.BigEndian.PutUint16(packed[offset:], binary.BigEndian.Uint16(packed[offset:])-dayCount)
			break
		} else if field.Kind == record.Text {
			decoder := record.Decoder(packed[offset:])
			offset += int(decoder.Uint(field.Size))
		}
		offset += field.Size
	}
	f.expectNoError(f.redis.HSet(ctx, prefix+"tenants", uid, packed).Err())
}

func formatDaysAgo(dayCount int) string {
	return time.Now().UTC().AddDate(0, 0, -dayCount).Format(time.DateOnly)
}

func (f *fixture) importLines(lines ...string) (RecordCounts, error) {
	file := fmt.Sprintf("{\"recapito_export\":{\"format\":2}}\n%s\n{\"end\":{\"lines\":%d}}\n", strings.Join(lines, "\n"), len(lines)+1)
	return f.Import(f.t.Context(), strings.NewReader(file), ImportOptions{})
}

func TestUsageCountsEachChangeOnce(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	f.subscribe("acme", "a")
	f.subscribe("acme", "b")
	f.publish("acme", newEvent("one"), newEvent("two"))
	f.publish("acme", newEvent("one"))
	f.publish("acme-2", newEvent("unmatched"))
	f.expectTotalUsage("after a duplicate", "acme", 2, 4, 0)
	f.expectTotalUsage("without subscriptions", "acme-2", 1, 0, 0)

	f.recordResults(RetryDecision{Outcome: Interrupted}, f.claim(defaultClaimOptions)...)
	claims := f.claim(defaultClaimOptions)
	f.recordResults(RetryDecision{Outcome: Exhausted}, claims...)
	f.recordResults(RetryDecision{Outcome: Exhausted}, claims...)
	f.expectTotalUsage("after interrupted and repeated results", "acme", 2, 4, 4)

	f.expectNoError(f.RedriveDeadLetter(ctx, "acme", f.listDeadLetters(webhook.DeadLetterFilter{})[0].ID))
	f.subscribe("acme", "c")
	must(f.ReplayEvents(ctx, "acme", "c", webhook.ReplayRequest{DryRun: true}))
	must(f.ReplayEvents(ctx, "acme", "c", webhook.ReplayRequest{}))
	f.drain(Delivered)
	f.expectTotalUsage("after a redrive and a replay", "acme", 2, 6, 7)

	f.expectNoError(f.EraseEvent(ctx, "acme", "one"))
	f.expectNoError(f.PublishNotice(ctx, webhook.NewID(), "memory.pressure", time.Now(), map[string]any{}))
	f.sweep(zeroRetention)
	f.expectTotalUsage("of all tenants, after erasure and trimming", "", 3, 6, 7)
}

func TestUsageIsStoredWhenTheDayChanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, dayCount := range []uint16{webhook.UsageRetentionDays + 1, webhook.UsageRetentionDays, 40, 1} {
		f.publishMany("acme", int(dayCount%7))
		f.backdateUsage("acme", dayCount)
	}
	f.publishMany("acme", 3)
	var days []string
	for _, usage := range f.listUsage(webhook.UsageFilter{}, 1) {
		days = append(days, fmt.Sprint(usage.Date, " ", usage.Events))
	}
	expectEqualLists(t, "days", days, []string{formatDaysAgo(400) + " 1", formatDaysAgo(40) + " 5", formatDaysAgo(1) + " 1", formatDaysAgo(0) + " 3"})
	for _, key := range f.redis.Keys(t.Context(), "*:usage:*").Val() {
		if ttl := f.redis.TTL(t.Context(), key).Val(); ttl <= 0 || ttl > (webhook.UsageRetentionDays+record.UsagePeriodDays)*24*time.Hour {
			t.Errorf("the TTL of %s is %v; expected at most the retention plus one period", key, ttl)
		}
	}
}

func TestUsageOutlivesItsTenant(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for round := range int64(4) {
		f.subscribe("acme", "a")
		f.publishMany("acme", 2)
		f.drain(Delivered)
		f.expectNoError(f.DeleteTenant(t.Context(), "acme"))
		count := 2 * (round + 1)
		f.expectTotalUsage("before the sweep", "acme", count, count, count)
		f.sweep(longRetention)
		f.expectTotalUsage("after the sweep", "", count, count, count)
	}
}

func TestUsageCanOmitDeletedTenantsOfTheSameName(t *testing.T) {
	t.Parallel()
	from, to := newFixture(t), newFixture(t)
	countEvents := func(f *fixture, tenant string) (eventCount int64) {
		for _, usage := range f.listUsage(webhook.UsageFilter{Tenant: tenant, OmitsDeletedTenants: true}, 50) {
			eventCount += usage.Events
		}
		return eventCount
	}
	from.publishMany("acme", 2)
	from.expectNoError(from.DeleteTenant(t.Context(), "acme"))
	from.publishMany("acme", 1)
	expectEqual(t, "events before the sweep", countEvents(from, "acme"), 1)
	from.sweep(longRetention)
	expectEqual(t, "events after the sweep", countEvents(from, "acme"), 1)

	from.publishMany("globex", 3)
	must(to.Import(t.Context(), strings.NewReader(from.export(ExportOptions{})), ImportOptions{}))
	expectEqual(t, "imported events of a tenant that was never deleted", countEvents(to, "globex"), 3)
}

func TestUsageImportAddsOnce(t *testing.T) {
	t.Parallel()
	from, to := newFixture(t), newFixture(t, withPartitions(3))
	from.subscribe("acme", "a")
	from.publishMany("acme", 2)
	older := from.export(ExportOptions{History: true})
	from.drain(Delivered)
	from.publishMany("gone", 1)
	from.expectNoError(from.DeleteTenant(t.Context(), "gone"))
	newer := from.export(ExportOptions{History: true})

	to.publishMany("acme", 10)
	for _, export := range []string{older, newer, older, newer} {
		must(to.Import(t.Context(), strings.NewReader(export), ImportOptions{}))
	}
	to.expectTotalUsage("with the store's own usage", "acme", 12, 2, 2)
	to.expectTotalUsage("of a deleted tenant", "gone", 1, 0, 0)
	_, err := to.GetTenant(t.Context(), "gone")
	expectEqual(t, "the deleted tenant is absent", isNotFound(err), true)

	from.publishMany("acme", 1)
	must(from.Import(t.Context(), strings.NewReader(to.export(ExportOptions{})), ImportOptions{}))
	from.expectTotalUsage("after importing back", "acme", 13, 3, 2)
}

func TestUsageImportRejectsInvalidRecords(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for fields, expected := range map[string]string{
		`"tenant":"a b","tenant_uid":"12345678"`:                                         "tenant must be",
		`"tenant":"a","tenant_uid":"1"`:                                                  `tenant_uid is "1"`,
		`"tenant":"a","tenant_uid":"12345678","days":[{"date":"2999-01-01"}]`:            `days[0].date is "2999-01-01"`,
		`"tenant":"a","tenant_uid":"12345678","days":[{"date":"2020-01-01","bytes":-1}]`: "days[0].bytes is -1",
	} {
		if _, err := f.importLines(`{"usage":{` + fields + `}}`); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got the error %v; expected it to contain %q", fields, err, expected)
		}
	}
}

func TestUsagePagination(t *testing.T) {
	t.Parallel()
	const tenantCount, largeBytes = 30, record.MaxUsageCount
	f := newFixture(t)
	var lines []string
	var expected []webhook.Usage
	for i := range tenantCount {
		tenant := "t" + strings.Repeat("-", i) // each name is a prefix of the next
		var days []string
		for daysAgo := webhook.UsageRetentionDays - i - 1; daysAgo >= 0; daysAgo -= 1 + 13*i {
			days = append(days, fmt.Sprintf(`{"date":%q,"events":1,"bytes":%d}`, formatDaysAgo(daysAgo), largeBytes))
			expected = append(expected, webhook.Usage{Tenant: tenant, Date: formatDaysAgo(daysAgo), UsageCounts: webhook.UsageCounts{Events: 1, Bytes: largeBytes}})
		}
		lines = append(lines, fmt.Sprintf(`{"usage":{"tenant":%q,"tenant_uid":"12345678","days":[%s]}}`, tenant, strings.Join(days, ",")))
	}
	expectEqual(t, "imported days", must(f.importLines(lines...)).UsageDays, len(expected))
	for _, pageSize := range []int{37, len(expected) - 1, len(expected)} {
		expectEqualLists(t, "all days", f.listUsage(webhook.UsageFilter{}, pageSize), expected)
	}
	expectEqualLists(t, "one tenant", f.listUsage(webhook.UsageFilter{Tenant: "t"}, 150), expected[:webhook.UsageRetentionDays])

	now := time.Now().UTC()
	from := time.Date(now.Year(), now.Month()-2, 1, 0, 0, 0, 0, time.UTC)
	months := f.listUsage(webhook.UsageFilter{Tenant: "t", From: from, To: from.AddDate(0, 1, 2), Interval: webhook.UsageByMonth}, 1)
	expectEqual(t, "months", len(months), 2)
	expectEqual(t, "a whole month", fmt.Sprint(months[0].Date, " ", months[0].Events), fmt.Sprint(from.Format(time.DateOnly), " ", from.AddDate(0, 1, -1).Day()))
	expectEqual(t, "a partial month", months[1].Events, 3)

	_, err := f.ListUsage(t.Context(), webhook.UsageFilter{}, webhook.Paging{Cursor: "abc"})
	expectEqual(t, "an invalid cursor", err, error(errInvalidCursor))
}

func TestUsageIsCompactAndInTheMemoryEstimate(t *testing.T) {
	t.Parallel()
	const tenantCount, maxBytesPerDay = 40, 25
	f, ctx := newFixture(t, withPartitions(1)), t.Context()
	var days, lines []string
	for daysAgo := range webhook.UsageRetentionDays {
		days = append(days, fmt.Sprintf(`{"date":%q,"events":9000,"bytes":9000000,"deliveries":9000,"attempts":9100}`, formatDaysAgo(daysAgo)))
	}
	for i := range tenantCount {
		lines = append(lines, fmt.Sprintf(`{"usage":{"tenant":"customer-%d","tenant_uid":"12345678","days":[%s]}}`, i, strings.Join(days, ",")))
	}
	must(f.importLines(lines...))
	var usedBytes int64
	for _, key := range f.redis.Keys(ctx, "*:usage:*").Val() {
		usedBytes += must(f.redis.MemoryUsage(ctx, key, 0).Result())
	}
	bytesPerDay := float64(usedBytes) / tenantCount / webhook.UsageRetentionDays
	if t.Logf("%.1f bytes per tenant and day", bytesPerDay); bytesPerDay > maxBytesPerDay {
		t.Errorf("expected at most %d", maxBytesPerDay)
	}
	expectEqual(t, "largest consumer", must(must(f.ListShards(ctx))[0].FindLargestConsumer(ctx, usedBytes)), record.UsageRecords)
}
