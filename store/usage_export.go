package store

import (
	"context"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	usageArgsPerDay        = 7 // of script.RestoreUsage
	usageDaysPerImportCall = 1000
	bytesPerUsageDay       = 24
)

func (x *exporter) exportUsage(ctx context.Context) error {
	for scan := x.store.newUsageScan(webhook.UsageFilter{}, usageDaysPerCall); scan.lowerBound != ""; {
		rows, _, err := x.store.readUsageStep(ctx, scan)
		if err != nil {
			return err
		}
		for _, row := range rows {
			exported := &backup.Usage{Tenant: row.tenant, TenantUID: row.uid}
			for _, day := range row.days {
				exported.Days = append(exported.Days, backup.UsageDay{Date: day.start.Format(time.DateOnly), UsageCounts: day.UsageCounts})
			}
			x.counts.UsageDays += len(row.days)
			if err := x.write(backup.Record{Usage: exported}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *importer) importUsage(ctx context.Context, exported *backup.Usage) error {
	args, err := encodeImportedUsage(exported)
	if err != nil {
		return fmt.Errorf("usage: %w", err)
	}
	if err := m.reserveMemory(ctx, bytesPerRecord+bytesPerUsageDay*len(exported.Days)); err != nil {
		return err
	}
	p := m.store.findPartition(exported.Tenant)
	if m.usageArgs[p] = append(m.usageArgs[p], args...); len(m.usageArgs[p]) < usageArgsPerDay*usageDaysPerImportCall {
		return nil
	}
	return m.flushUsage(ctx)
}

// encodeImportedUsage validates exported, and returns its arguments for script.RestoreUsage.
func encodeImportedUsage(exported *backup.Usage) (args []any, err error) {
	if err := webhook.CheckTenantName("tenant", exported.Tenant); err != nil {
		return nil, err
	} else if len(exported.TenantUID) != record.TenantUIDSize {
		return nil, fmt.Errorf("tenant_uid is %.40q; expected %d characters", exported.TenantUID, record.TenantUIDSize)
	}
	for i, day := range exported.Days {
		start, err := time.Parse(time.DateOnly, day.Date)
		if err != nil || time.Until(start) > maxTombstoneClockSkew {
			return nil, fmt.Errorf("days[%d].date is %.40q; expected a date such as 2027-01-02, no later than tomorrow", i, day.Date)
		}
		args = append(args, exported.Tenant, exported.TenantUID, toEpochDay(start))
		for j, count := range []int64{day.Events, day.Bytes, day.Deliveries, day.Attempts} {
			if count < 0 || count > record.MaxUsageCount {
				name := [...]string{"events", "bytes", "deliveries", "attempts"}[j]
				return nil, fmt.Errorf("days[%d].%s is %d; expected 0 to %d", i, name, count, int64(record.MaxUsageCount))
			}
			args = append(args, count)
		}
	}
	return args, nil
}

func (m *importer) flushUsage(ctx context.Context) error {
	for p, args := range m.usageArgs {
		delete(m.usageArgs, p)
		added, err := m.store.run(ctx, p, script.RestoreUsage, args...)
		if err != nil {
			return err
		}
		m.counts.UsageDays += added.Int(0)
	}
	return nil
}
