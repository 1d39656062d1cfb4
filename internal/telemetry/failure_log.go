package telemetry

import (
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/dispatcher"
	"github.com/recapito/recapito/internal/webhook"
)

// Rate limits on the log lines for failed attempts. One line at the end of each window has the count of those suppressed.
// The limit for each subscription prevents one failing endpoint from using the whole window's limit.
const (
	rateLimitWindow      = 10 * time.Second
	linesPerSubscription = 10
	linesPerWindow       = 200
)

type subscriptionKey struct{ tenant, id string }

// failureLog writes a line for each failed attempt, up to the limits.
type failureLog struct {
	logger zerolog.Logger

	mu                           sync.Mutex
	window                       *time.Timer // nil between windows
	bySubscription               map[subscriptionKey]int
	loggedCount, suppressedCount int
}

func (l *failureLog) logFailure(report *dispatcher.Report) {
	subscription, result := report.Subscription, &report.Result
	if !l.allowLine(subscriptionKey{subscription.Tenant, subscription.ID}) {
		return
	}
	line := l.logger.Warn().
		Str("tenant", subscription.Tenant).
		Str("subscription_id", subscription.ID).
		Str("delivery_id", report.DeliveryID).
		Str("event_id", report.Event.ID).
		Str("event_type", report.Event.Type).
		Str("url", getOrigin(result.URL)).
		Int("attempt", result.Number).
		Int64("duration_ms", result.DurationMS).
		Str("error", webhook.MaskURLPathsInText(result.Error)).
		Str("outcome", string(report.Outcome))
	if result.StatusCode != 0 {
		line.Int("status_code", result.StatusCode)
	}
	if report.Wait > 0 {
		line.Stringer("retry_in", report.Wait.Round(time.Millisecond))
	}
	line.Msg("attempt failed")
}

func (l *failureLog) allowLine(key subscriptionKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window == nil {
		l.window = time.AfterFunc(rateLimitWindow, l.endWindow)
		l.bySubscription = map[subscriptionKey]int{}
	}
	if l.loggedCount == linesPerWindow || l.bySubscription[key] == linesPerSubscription {
		l.suppressedCount++
		return false
	}
	l.loggedCount++
	l.bySubscription[key]++
	return true
}

func (l *failureLog) endWindow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.window == nil {
		return
	}
	l.window.Stop()
	if l.suppressedCount > 0 {
		l.logger.Warn().Int("count", l.suppressedCount).Msg("more attempts failed than were logged; each is in its delivery's history")
	}
	l.window, l.bySubscription, l.loggedCount, l.suppressedCount = nil, nil, 0, 0
}
