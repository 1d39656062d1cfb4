package telemetry

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recapito/recapito/store"
)

// overviewTimeout is well below Prometheus' default scrape timeout of 10s, so an unresponsive Redis yields recapito_redis_up 0.
const overviewTimeout = 3 * time.Second

// overviewCollector reads the store's overview at each scrape. Every node reports the same values.
type overviewCollector struct{ overviewReader OverviewReader }

// Describe sends nothing, which makes the collector unchecked: its metrics depend on whether Redis responds.
func (overviewCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g overviewCollector) Collect(out chan<- prometheus.Metric) {
	emitLabeledGauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	emitGauge := func(name, help string, value float64) { emitLabeledGauge(name, help, value, nil) }

	ctx, cancel := context.WithTimeout(context.Background(), overviewTimeout)
	defer cancel()
	overview, err := g.overviewReader.GetOverview(ctx)
	emitGauge("recapito_redis_up", "Whether Redis responded during this scrape.", boolToFloat(err == nil))
	if err != nil {
		return // Zero values would be misread as an empty backlog.
	}
	emitGauge("recapito_tenants", "Tenants.", float64(overview.Tenants))
	emitGauge("recapito_deliveries_pending", "Pending deliveries.", float64(overview.Pending))
	emitGauge("recapito_deliveries_in_flight", "Deliveries that a node is sending. A batch counts as one.", float64(overview.InFlight))
	emitGauge("recapito_oldest_due_age_seconds", "Age of the oldest due delivery that no node has claimed.", overview.OldestDueAge.Seconds())
	emitGauge("recapito_dead_letters", "Dead letters.", float64(overview.Dead))
	emitGauge("recapito_subscriptions_down", "Subscriptions whose circuit is open.", float64(overview.SubscriptionsDown))
	if count, err := g.overviewReader.CountInvalidMessages(ctx); err == nil {
		emitGauge("recapito_invalid_messages", "Rows and messages that a source could not publish.", float64(count))
	}
	if count, err := g.overviewReader.CountDelayedAuditEntries(ctx); err == nil {
		emitGauge("recapito_audit_entries_delayed", "Audit entries that wait in the outbox because the log cannot store them.", float64(count))
	}
	if !overview.HistorySince.IsZero() {
		emitGauge("recapito_history_age_seconds", "Age of the newest trimmed event; later history is complete.", time.Since(overview.HistorySince).Seconds())
	}
	for _, cause := range []store.TrimCause{store.TrimForMemory, store.TrimForDisk} {
		var trimmedAt float64
		if overview.EarlyTrim.Cause == cause {
			trimmedAt = float64(overview.EarlyTrim.At.Unix())
		}
		emitLabeledGauge("recapito_history_trimmed_early_timestamp_seconds", "When this budget last trimmed history before its retention, or 0.",
			trimmedAt, prometheus.Labels{"cause": string(cause)})
	}
	for i, memory := range overview.Memory {
		primary := prometheus.Labels{"primary": strconv.Itoa(i)}
		emitLabeledGauge("recapito_memory_used_bytes", "Memory that Redis uses.", float64(memory.Used), primary)
		emitLabeledGauge("recapito_memory_budget_bytes", "Memory that Redis may use.", float64(memory.Budget), primary)
	}
	emitGauge("recapito_publishes_blocked", "1 while this node rejects publishes because Redis is not durable or its disk is almost full.",
		boolToFloat(len(overview.Problems) > 0))
	if disk := overview.Disk; disk != nil {
		emitGauge("recapito_disk_free_bytes", "Free space on the private Redis' disk.", float64(disk.Free))
		emitGauge("recapito_disk_required_bytes", "Free space below which publishes are rejected.", float64(disk.Required))
	}
	if archive := overview.Archive; archive != nil {
		emitGauge("recapito_archive_up", "Whether this node can read the archive, and its last write succeeded.", boolToFloat(archive.Error == ""))
		emitGauge("recapito_archive_used_bytes", "Disk space that the archive's data uses.", float64(archive.Used))
		emitGauge("recapito_archive_budget_bytes", "Disk space that the archive may use; 0 means no limit.", float64(archive.Budget))
	}
	for _, level := range []string{"throttling", "refusing"} {
		emitLabeledGauge("recapito_memory_pressure", "1 while back-pressure applies at this level.",
			boolToFloat(string(overview.Pressure) == level), prometheus.Labels{"level": level})
	}
}

func boolToFloat(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
