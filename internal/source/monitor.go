package source

import (
	"context"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	reportInterval = 5 * time.Second
	// reportLifetime is how long the report of a node that has crashed remains visible.
	reportLifetime = 3 * reportInterval
	// minReportInterval limits the writes to Redis while the state alternates.
	minReportInterval   = 200 * time.Millisecond
	deleteReportTimeout = time.Second
)

// ReportStore shares a source's status with the other nodes. *store.Store implements it.
type ReportStore interface {
	PutSourceReport(ctx context.Context, reportID string, status webhook.SourceStatus, lifetime time.Duration) error
	DeleteSourceReport(ctx context.Context, reportID string) error
}

// monitor holds the status of a source. It reports from its own goroutine, so an unresponsive source stays visible.
type monitor struct {
	config  Config
	changed chan struct{}

	mutex      sync.Mutex
	status     webhook.SourceStatus
	measuredAt time.Time
}

func newMonitor(config Config) *monitor {
	return &monitor{
		config: config, changed: make(chan struct{}, 1), measuredAt: time.Now(),
		status: webhook.SourceStatus{Name: config.Source.Name, NodeCount: 1},
	}
}

// setState logs only a change of state, so an outage of any length takes two lines.
func (m *monitor) setState(state webhook.SourceState, cause error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.status.Error = ""; cause != nil {
		m.status.Error = cause.Error()
	}
	if state == m.status.State {
		return
	}
	m.status.State, m.status.Since = state, time.Now().UTC().Truncate(time.Millisecond)
	if cause == nil {
		m.config.Logger.Info().Msg("the source is up")
	} else {
		m.config.Logger.Warn().Err(cause).Msgf("the source is %s; retrying", state)
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *monitor) setBacklog(backlog Backlog) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.status.Backlog, m.status.Lag, m.measuredAt = int(backlog.Count), webhook.Duration(max(backlog.OldestAge, 0)), time.Now()
}

func (m *monitor) getStatus() webhook.SourceStatus {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	status, lag := m.status, time.Duration(m.status.Lag)
	switch status.State {
	case "":
		status.State, status.Since, status.Error = webhook.SourceDown, m.measuredAt.UTC().Truncate(time.Millisecond), "the first connection is not established yet"
	case webhook.SourceDown:
		lag += time.Since(m.measuredAt)
	case webhook.SourceUp, webhook.SourceBlocked:
	}
	status.Lag = webhook.Duration(lag.Truncate(time.Millisecond))
	return status
}

// reportPeriodically ignores errors of the ReportStore: it logs its own outages, and the next report replaces this one.
func (m *monitor) reportPeriodically(ctx context.Context) {
	reportID := webhook.NewID()
	for {
		select {
		case <-m.changed:
		case <-tick.After(reportInterval):
		case <-ctx.Done():
			m.deleteReport(ctx, reportID)
			return
		}
		status := m.getStatus()
		if m.config.OnStatus != nil {
			m.config.OnStatus(status)
		}
		if m.config.Reports != nil {
			_ = m.config.Reports.PutSourceReport(ctx, reportID, status, reportLifetime)
		}
		time.Sleep(minReportInterval)
	}
}

func (m *monitor) deleteReport(ctx context.Context, reportID string) {
	if m.config.Reports != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteReportTimeout)
		defer cancel()
		_ = m.config.Reports.DeleteSourceReport(ctx, reportID)
	}
}
