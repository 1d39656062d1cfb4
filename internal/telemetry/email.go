package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/recapito/recapito/internal/email"
)

// EmailMetrics holds this node's series for email.
type EmailMetrics struct {
	results *prometheus.CounterVec
	backlog prometheus.Gauge
}

// NewEmailMetrics registers the series for email. Call it once.
func (m *metrics) NewEmailMetrics() *EmailMetrics {
	register := promauto.With(m.registry)
	results := register.NewCounterVec(prometheus.CounterOpts{
		Name: "recapito_emails_total", Help: "This node's attempts to send email to subscriptions' contacts.",
	}, []string{"result"})
	for _, result := range []email.Result{email.Sent, email.Rejected, email.Deferred, email.Failed, email.Expired} {
		results.WithLabelValues(string(result))
	}
	return &EmailMetrics{results, register.NewGauge(prometheus.GaugeOpts{
		Name: "recapito_email_backlog", Help: "Subscriptions whose latest state has not been sent to all their contacts.",
	})}
}

// RecordResult counts one attempt.
func (m *EmailMetrics) RecordResult(result email.Result) {
	m.results.WithLabelValues(string(result)).Inc()
}

// RecordBacklog sets the gauge.
func (m *EmailMetrics) RecordBacklog(subscriptionCount int) {
	m.backlog.Set(float64(subscriptionCount))
}
