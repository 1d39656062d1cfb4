// Package telemetry provides Prometheus metrics, OpenTelemetry traces, and a log line for each failed attempt.
package telemetry

import (
	"context"
	"strings"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/store"
)

// OverviewReader reports the state that all nodes share.
type OverviewReader interface {
	GetOverview(ctx context.Context) (store.Overview, error)
	CountInvalidMessages(ctx context.Context) (int, error)
	CountDelayedAuditEntries(ctx context.Context) (int, error)
}

// Telemetry records publishes and attempts. Its methods are safe for concurrent use.
type Telemetry struct {
	*metrics
	*tracing
	failures *failureLog
}

// New sets up metrics, and traces if the OTEL_* variables enable them.
func New(ctx context.Context, overviewReader OverviewReader, logger zerolog.Logger) *Telemetry {
	return &Telemetry{metrics: newMetrics(overviewReader), tracing: newTracing(ctx, logger), failures: &failureLog{logger: logger}}
}

// RecordAttempt records one attempt.
func (t *Telemetry) RecordAttempt(report *dispatcher.Report) {
	t.countAttempt(report)
	t.traceAttempt(report)
	if isFailure(report) {
		t.failures.logFailure(report)
	}
}

// Close flushes the failure log and the buffered spans, with a timeout of 3 seconds.
func (t *Telemetry) Close() {
	t.failures.endWindow()
	t.flushTraces()
}

// isFailure excludes attempts that this node interrupted, since the endpoint did not cause those.
func isFailure(report *dispatcher.Report) bool {
	return !report.Result.Succeeded() && report.Result.Fault != dispatcher.Interrupted
}

// getOrigin returns the scheme and host of url. For Slack and many other endpoints, the path is a secret.
func getOrigin(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + host
}

// failureCauses lists the values that classifyFailure returns.
var failureCauses = []string{"timeout", "unreachable", "proxy", "transform", "4xx", "5xx", "other_status"}

// classifyFailure returns the cause label of a failed attempt.
func classifyFailure(result *dispatcher.Result) string {
	switch {
	case result.Fault == dispatcher.TimedOut:
		return "timeout"
	case result.Fault == dispatcher.ProxyFailed:
		return "proxy"
	case result.Fault == dispatcher.TransformFailed:
		return "transform"
	case result.Fault != dispatcher.NoFault:
		return "unreachable"
	case result.StatusCode/100 == 4:
		return "4xx"
	case result.StatusCode/100 == 5:
		return "5xx"
	default:
		return "other_status"
	}
}
