package main

import (
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// formatter formats a value with its unit.
type formatter func(float64) string

func formatRatio(ratio float64) string    { return fmt.Sprintf("%.2f ×", ratio) }
func formatRate(rate float64) string      { return formatNumber(rate) + "/s" }
func formatCPUShare(share float64) string { return fmt.Sprintf("%.2f%% of a core", 100*share) }
func formatBytes(size float64) string     { return formatNumber(size) + " bytes" }
func formatMB(size float64) string        { return formatNumber(size/1e6) + " MB" }
func formatMiB(size float64) string       { return fmt.Sprintf("%.1f MiB", size/(1<<20)) }
func formatMillis(seconds float64) string { return humanize.FtoaWithDigits(seconds*1e3, 2) + " ms" }
func formatSeconds(s float64) string      { return humanize.FtoaWithDigits(s, 2) + " s" }

func formatNumber[T int | float64](n T) string { return humanize.Comma(int64(float64(n) + 0.5)) }

// target is a bound on a value. With the zero target, the value is only reported.
type target struct {
	relation string
	limit    float64
}

func atLeast(limit float64) target  { return target{"≥", limit} }
func atMost(limit float64) target   { return target{"≤", limit} }
func lessThan(limit float64) target { return target{"<", limit} }

func (t target) isMetBy(value float64) bool {
	switch t.relation {
	case "≥":
		return value >= t.limit
	case "≤":
		return value <= t.limit
	case "<":
		return value < t.limit
	default:
		return true
	}
}

type row struct {
	workload string
	value    float64
	format   formatter
	target   target
	detail   string
}

func (r row) String() string {
	bound, met := "", ""
	if r.target != (target{}) {
		bound, met = r.target.relation+" "+r.format(r.target.limit), "yes"
	}
	if !r.target.isMetBy(r.value) {
		met = "**no**"
	}
	return "| " + strings.Join([]string{r.workload, r.format(r.value), bound, met, r.detail}, " | ") + " |"
}

type report struct {
	started time.Time
	rows    []row
	peak    row // the service's highest memory use across scenarios
}

func (r *report) addRow(workload string, value float64, unit formatter, target target, detail string) {
	r.rows = append(r.rows, row{workload, value, unit, target, detail})
	log.Print(r.rows[len(r.rows)-1])
}

// recordPeakMemory updates the row for memory under load with the peak of s.
func (b *bench) recordPeakMemory(s *service) {
	if peak := b.mustReadMemory(s.PID()).peak; peak > b.peak.value {
		b.peak = row{value: peak, detail: "peak resident size, reached in `" + b.scenario + "`"}
	}
}

func (r *report) addPeakMemoryRow() {
	if r.peak.value > 0 {
		r.addRow("the service's memory under load", r.peak.value, formatMB, atMost(250e6), r.peak.detail)
	}
}

func (r *report) countMissed() (count int) {
	for _, row := range r.rows {
		if !row.target.isMetBy(row.value) {
			count++
		}
	}
	return count
}

func (r *report) printTable(w io.Writer, o options) {
	fmt.Fprint(w, "\n| Workload | Measured | Target | Met | Detail |\n|---|---|---|---|---|\n")
	for _, row := range r.rows {
		fmt.Fprintln(w, row)
	}
	fmt.Fprintf(w, "\n%s\nSeed %d, rounds %d, %v in total.\n", describeMachine(), o.seed, o.rounds, time.Since(r.started).Round(time.Second))
	if o.scale != 1 {
		fmt.Fprintf(w, "Run at scale %g: the targets apply to scale 1.\n", o.scale)
	}
}
