package console

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recapito/recapito/internal/webhook"
)

// A chart is an SVG scaled to its container. Its labels are HTML, so that scaling does not distort them.
// In SVG units, each column is columnWidth wide and the y-axis is chartHeight high.
const (
	columnWidth = 10
	chartHeight = 100
)

// period is a selectable time range: the last bucketCount buckets, merged into columns of bucketsPerColumn.
type period struct {
	Name, Label                   string
	resolution                    webhook.Resolution
	bucketCount, bucketsPerColumn int
	timeLayout                    string
}

var periods = []period{
	{"1h", "1 hour", webhook.ByMinute, 60, 2, "15:04"},
	{"3h", "3 hours", webhook.ByMinute, 180, 5, "15:04"},
	{"24h", "24 hours", webhook.ByHour, 24, 1, "15:04"},
	{"7d", "7 days", webhook.ByHour, 168, 6, "Mon 15:04"},
}

type chartPanel struct {
	Periods []period
	Period  period
	Charts  []chart
}

type chart struct {
	Title, Value, Caption string
	Width                 int
	Shapes                []shape
	Tooltips              []tooltip
	YLabels, XLabels      []string
}

// shape is an SVG path and its CSS class.
type shape struct{ Class, Path string }

type tooltip struct {
	X    int
	Text string
}

// loadCharts draws the charts for the "period" query parameter. An empty subscriptionID selects all subscriptions.
func (c *requestContext) loadCharts(subscriptionID string) (chartPanel, error) {
	selected := periods[max(0, slices.IndexFunc(periods, func(p period) bool { return p.Name == c.Form.Get("period") }))]
	buckets, err := c.Service.GetStats(c.ctx, c.Principal, c.Tenant, subscriptionID, selected.resolution)
	if err != nil || len(buckets) == 0 {
		return chartPanel{}, err
	}
	var columns []webhook.Bucket
	for group := range slices.Chunk(buckets[max(0, len(buckets)-selected.bucketCount):], selected.bucketsPerColumn) {
		columns = append(columns, mergeBuckets(group))
	}
	return chartPanel{periods, selected, drawCharts(columns, selected.timeLayout)}, nil
}

func mergeBuckets(buckets []webhook.Bucket) (sum webhook.Bucket) {
	for _, bucket := range slices.Backward(buckets) {
		sum.Start = bucket.Start
		sum.Delivered += bucket.Delivered
		sum.Failed += bucket.Failed
		sum.Dead += bucket.Dead
		sum.MeanLatencyMS += bucket.MeanLatencyMS * getAttempts(bucket)
		sum.MaxLatencyMS = max(sum.MaxLatencyMS, bucket.MaxLatencyMS)
	}
	sum.MeanLatencyMS /= max(1, getAttempts(sum))
	return sum
}

// metricFunc extracts one value from a bucket.
type metricFunc func(webhook.Bucket) float64

func getAttempts(b webhook.Bucket) float64    { return float64(b.Delivered + b.Failed) }
func getDelivered(b webhook.Bucket) float64   { return float64(b.Delivered) }
func getFailed(b webhook.Bucket) float64      { return float64(b.Failed) }
func getDead(b webhook.Bucket) float64        { return float64(b.Dead) }
func getMeanLatency(b webhook.Bucket) float64 { return b.MeanLatencyMS }

func drawCharts(columns []webhook.Bucket, timeLayout string) []chart {
	total := mergeBuckets(columns)
	newChart := func(axisMax float64, formatValue func(float64) string, formatTooltip func(webhook.Bucket) string) chart {
		c := chart{Width: len(columns) * columnWidth, YLabels: []string{formatValue(axisMax), formatValue(axisMax / 2), "0"}}
		formatTime := func(i int) string { return columns[i].Start.UTC().Format(timeLayout) }
		c.XLabels = []string{formatTime(0), formatTime(len(columns) / 2), "now"}
		for i, column := range columns {
			c.Tooltips = append(c.Tooltips, tooltip{i * columnWidth, formatTime(i) + " UTC: " + formatTooltip(column)})
		}
		return c
	}

	axisMax := computeAxisMax(findMax(columns, getDelivered))
	successes := newChart(axisMax, formatCompact, func(b webhook.Bucket) string { return formatNumber(b.Delivered) + " delivered" })
	successes.Title, successes.Value, successes.Caption = "Delivered", formatNumber(total.Delivered), formatSuccessRate(total)
	successes.Shapes = []shape{{"success", buildBarPath(columns, getDelivered, axisMax)}}

	axisMax = computeAxisMax(max(findMax(columns, getFailed), findMax(columns, getDead)))
	failures := newChart(axisMax, formatCompact, func(b webhook.Bucket) string {
		return formatCount(b.Failed, "failed attempt") + ", " + formatCount(b.Dead, "dead letter")
	})
	failures.Title, failures.Value, failures.Caption = "Failed attempts", formatNumber(total.Failed), "and "+formatCount(total.Dead, "dead letter")
	failures.Shapes = []shape{{"warning", buildBarPath(columns, getFailed, axisMax)}, {"error", buildBarPath(columns, getDead, axisMax)}}

	axisMax = computeAxisMax(findMax(columns, getMeanLatency))
	latencies := newChart(axisMax, formatMillis, func(b webhook.Bucket) string {
		return "mean " + formatMillis(b.MeanLatencyMS) + ", max " + formatMillis(float64(b.MaxLatencyMS))
	})
	latencies.Title, latencies.Value = "Mean latency", "–"
	if getAttempts(total) > 0 {
		latencies.Value, latencies.Caption = formatMillis(total.MeanLatencyMS), "max "+formatMillis(float64(total.MaxLatencyMS))
	}
	latencies.Shapes = []shape{{"line", buildLinePath(columns, getMeanLatency, axisMax)}}
	return []chart{successes, failures, latencies}
}

// formatSuccessRate rounds down, so that 100% means zero failures.
func formatSuccessRate(b webhook.Bucket) string {
	if getAttempts(b) == 0 {
		return "no attempts"
	}
	return humanize.Ftoa(math.Floor(1000*getDelivered(b)/getAttempts(b))/10) + "% of attempts"
}

// sparkline shows 24 hours of one endpoint. The delivered bars overlay the bars of all attempts,
// so the part that stays visible above them is the failed attempts.
type sparkline struct {
	Width   int
	Shapes  []shape
	Summary string
}

func drawSparkline(hours []webhook.Bucket) sparkline {
	total, axisMax := mergeBuckets(hours), max(1, findMax(hours, getAttempts))
	return sparkline{
		Width: len(hours) * columnWidth,
		Shapes: []shape{
			{"idle", buildBarPath(hours, func(webhook.Bucket) float64 { return 7 }, chartHeight)},
			{"warning", buildBarPath(hours, func(b webhook.Bucket) float64 { return getAttempts(b) * min(1, getFailed(b)) }, axisMax)},
			{"success", buildBarPath(hours, getDelivered, axisMax)},
		},
		Summary: formatNumber(total.Delivered) + " delivered, " + formatNumber(total.Failed) + " failed",
	}
}

// buildBarPath returns the SVG path of a bar chart. A non-zero bar is at least 2 units high, so that it stays visible.
func buildBarPath(columns []webhook.Bucket, metric metricFunc, axisMax float64) string {
	var path strings.Builder
	for i, column := range columns {
		if value := metric(column); value > 0 {
			fmt.Fprintf(&path, "M%d %dh7v-%.0fh-7z", i*columnWidth+1, chartHeight, max(2, value/axisMax*chartHeight))
		}
	}
	return path.String()
}

// buildLinePath returns the SVG path of a line chart, with gaps at columns that have no attempts.
// Each segment starts with a short horizontal line, so that an isolated column is visible.
func buildLinePath(columns []webhook.Bucket, metric metricFunc, axisMax float64) string {
	var path strings.Builder
	for i, column := range columns {
		if getAttempts(column) == 0 {
			continue
		}
		x, y := i*columnWidth+columnWidth/2, chartHeight*(1-metric(column)/axisMax)
		if i == 0 || getAttempts(columns[i-1]) == 0 {
			fmt.Fprintf(&path, "M%d %.1f", x-columnWidth/2, y)
		}
		fmt.Fprintf(&path, "L%d %.1f", x, y)
	}
	return path.String()
}

func findMax(columns []webhook.Bucket, metric metricFunc) (maximum float64) {
	for _, column := range columns {
		maximum = max(maximum, metric(column))
	}
	return maximum
}

// computeAxisMax rounds value up to a number whose half is also round: 2, 4, 6, 8, 10, 20, 40 and so on.
func computeAxisMax(value float64) float64 {
	step := 2 * math.Pow(10, math.Floor(math.Log10(max(value, 1))))
	return math.Ceil(max(value, 1)/step) * step
}

func formatCompact(value float64) string {
	return strings.ReplaceAll(humanize.SIWithDigits(value, 1, ""), " ", "")
}
