package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/recapito/recapito/internal/webhook"
)

// SourceMetrics holds this node's series for one source.
type SourceMetrics struct {
	published, duplicate, invalid, retried prometheus.Counter
	up, backlog, lagSeconds                prometheus.Gauge
}

// NewSourceMetrics registers the series of a source. Each name may be registered once.
func (m *metrics) NewSourceMetrics(name string) *SourceMetrics {
	register := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"source": name}, m.registry))
	newGauge := func(name, help string) prometheus.Gauge {
		return register.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	messages := register.NewCounterVec(prometheus.CounterOpts{
		Name: "recapito_source_messages_total", Help: "Rows and messages that this node read from a source.",
	}, []string{"result"})
	return &SourceMetrics{
		published: messages.WithLabelValues("published"), duplicate: messages.WithLabelValues("duplicate"),
		invalid: messages.WithLabelValues("invalid"), retried: messages.WithLabelValues("retried"),
		up:         newGauge("recapito_source_up", "1 while this node can read the source and store its messages."),
		backlog:    newGauge("recapito_source_backlog", "Rows or messages that wait in the source."),
		lagSeconds: newGauge("recapito_source_lag_seconds", "Age of the oldest waiting row or message; an upper bound while the source is down."),
	}
}

// RecordResults counts the messages of one batch.
func (m *SourceMetrics) RecordResults(results []webhook.MessageResult) {
	for _, result := range results {
		switch {
		case result.IsInvalid && result.RetainErr == nil:
			m.invalid.Inc()
		case result.Err != nil:
			m.retried.Inc()
		case result.Receipt.Duplicate:
			m.duplicate.Inc()
		default:
			m.published.Inc()
		}
	}
}

// RecordStatus sets the gauges.
func (m *SourceMetrics) RecordStatus(status webhook.SourceStatus) {
	m.up.Set(boolToFloat(status.State == webhook.SourceUp))
	m.backlog.Set(float64(status.Backlog))
	m.lagSeconds.Set(time.Duration(status.Lag).Seconds())
}
