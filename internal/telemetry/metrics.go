package telemetry

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/version"
	"github.com/recapito/recapito/internal/webhook"
)

// metrics holds this node's counters and histograms. No label value comes from user input, so cardinality is fixed.
// Every series is created at startup, so rate() includes its first increment and the hot path hashes no labels.
type metrics struct {
	registry                       *prometheus.Registry
	events, publishErrors          countersByLabel
	attempts, failures             countersByLabel
	queued                         prometheus.Counter
	attemptSeconds, latencySeconds prometheus.Histogram
	batchEvents                    prometheus.Histogram
}

// countersByLabel maps each value of a label to its counter.
type countersByLabel map[string]prometheus.Counter

func newMetrics(overviewReader OverviewReader) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), overviewCollector{overviewReader})
	register := promauto.With(registry)
	newCounters := func(name, help, label string, values ...string) countersByLabel {
		vector := register.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		byValue := countersByLabel{}
		for _, value := range values {
			byValue[value] = vector.WithLabelValues(value)
		}
		return byValue
	}
	register.NewGauge(prometheus.GaugeOpts{
		Name: "recapito_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)

	return &metrics{
		registry: registry,
		events: newCounters("recapito_events_published_total", "Events published through this node.",
			"result", "accepted", "duplicate"),
		publishErrors: newCounters("recapito_publish_refusals_total", "Publish calls that ended in an error.",
			"reason", "invalid", "conflict", "throttled", "rate_limited", "unavailable", "internal"),
		attempts: newCounters("recapito_attempts_total", "Attempts that this node made, by outcome.",
			"outcome", "delivered", "retry", "dead", "interrupted"),
		failures: newCounters("recapito_attempt_failures_total", "Failed attempts.", "cause", failureCauses...),
		queued: register.NewCounter(prometheus.CounterOpts{
			Name: "recapito_deliveries_queued_total", Help: "Deliveries that publishing created.",
		}),
		attemptSeconds: register.NewHistogram(prometheus.HistogramOpts{
			Name: "recapito_attempt_duration_seconds", Help: "Duration of attempts.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60},
		}),
		batchEvents: register.NewHistogram(prometheus.HistogramOpts{
			Name: "recapito_batch_events", Help: "Events in each batched request.",
			Buckets: []float64{1, 2, 5, 10, 25, 50, 100, 250, 500, 1000},
		}),
		latencySeconds: register.NewHistogram(prometheus.HistogramOpts{
			Name: "recapito_delivery_latency_seconds", Help: "Time from acceptance, or deliver_at, to a successful attempt's end.",
			Buckets: []float64{.002, .005, .01, .025, .05, .1, .25, .5, 1, 5, 30, 300, 3600, 21600, 86400},
		}),
	}
}

// Metrics returns the handler of /metrics.
func (m *metrics) Metrics() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// RecordPublish records one publish call: the events that it stored, and the error that ended it, if any.
func (m *metrics) RecordPublish(receipts []webhook.Receipt, err error) {
	for i := range receipts {
		if receipts[i].Duplicate {
			m.events["duplicate"].Inc()
			continue
		}
		m.events["accepted"].Inc()
		m.queued.Add(float64(receipts[i].Deliveries))
	}
	if err != nil {
		m.publishErrors[classifyPublishError(err)].Inc()
	}
}

func classifyPublishError(err error) string {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok {
		return "internal"
	}
	switch appErr.Kind {
	case apperr.Conflict:
		return "conflict"
	case apperr.Throttled:
		if appErr.Code == webhook.PublishRateExceeded {
			return "rate_limited"
		}
		return "throttled"
	case apperr.Unavailable:
		return "unavailable"
	default:
		return "invalid"
	}
}

func (m *metrics) countAttempt(report *dispatcher.Report) {
	if counter, ok := m.attempts[string(report.Outcome)]; ok {
		counter.Inc()
	}
	if report.BatchSize > 0 && report.BatchIndex == 0 {
		m.batchEvents.Observe(float64(report.BatchSize))
	}
	m.attemptSeconds.Observe(float64(report.Result.DurationMS) / 1000)
	switch {
	case report.Result.Succeeded():
		due := report.Event.AcceptedAt
		if report.Event.DeliverAt.After(due) {
			due = report.Event.DeliverAt
		}
		m.latencySeconds.Observe(max(0, time.Since(due).Seconds())) // Redis' clock may be ahead of this node's.
	case isFailure(report):
		m.failures[classifyFailure(&report.Result)].Inc()
	}
}
