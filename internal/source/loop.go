package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// PublishTimeout bounds the time between an Adapter's Read and its Acknowledge.
const PublishTimeout = 10 * time.Second

// MaxPublishRateWait is the age from which a broker's message is stored even if it exceeds its tenant's publish rate.
// Other tenants' messages can be behind it, and a broker discards what stays unacknowledged for too long.
const MaxPublishRateWait = 5 * time.Minute

const (
	adapterTimeout  = 30 * time.Second
	measureInterval = 5 * time.Second
	// firstReadWait is short, because a source is reported up only after a Read has succeeded.
	firstReadWait = 100 * time.Millisecond

	minRetryDelay, maxRetryDelay = 50 * time.Millisecond, 5 * time.Second

	invalidLogInterval = 10 * time.Second
)

// Publisher stores messages. *service.Service implements it.
type Publisher interface {
	PublishMessages(ctx context.Context, principal auth.Principal, sourceName string, messages []webhook.SourceMessage) ([]webhook.MessageResult, error)
}

// Config configures Run. Reports and the callbacks are optional.
type Config struct {
	Source    Source
	Publisher Publisher
	Reports   ReportStore
	Logger    zerolog.Logger

	// OnResults is called with the results of each batch.
	OnResults func([]webhook.MessageResult)
	// OnStatus is called when the source's state changes, and every few seconds.
	OnStatus func(webhook.SourceStatus)
}

type loop struct {
	Config
	monitor    *monitor
	invalidLog zerolog.Logger
	retryDelay time.Duration
	// oldestCreatedAt is the earliest CreatedAt of the latest batch.
	oldestCreatedAt time.Time
	// failedMessage is the first message of the latest batch, if its outcome was Failed.
	failedMessage *Message
}

// Run publishes the source's messages until ctx ends. It retries every failure indefinitely.
func Run(ctx context.Context, config Config) {
	config.Logger = config.Logger.With().Str("source", config.Source.Name).Logger()
	l := &loop{
		Config: config, monitor: newMonitor(config),
		invalidLog: config.Logger.Sample(&zerolog.BurstSampler{Burst: 1, Period: invalidLogInterval}),
	}
	var reporter sync.WaitGroup
	defer reporter.Wait()
	reporter.Go(func() { l.monitor.reportPeriodically(ctx) })
	for {
		err := l.consume(ctx)
		if ctx.Err() != nil {
			return
		}
		l.monitor.setState(webhook.SourceDown, err)
		l.backOff(ctx)
		if l.Source.LimitsRedeliveries {
			l.waitForPublisher(ctx)
		}
	}
}

// waitForPublisher delays the next connection while nothing can be stored. Otherwise each of the broker's
// acknowledgement timeouts during an outage would use up one redelivery.
func (l *loop) waitForPublisher(ctx context.Context) {
	for l.failedMessage != nil && ctx.Err() == nil {
		_, cause := l.publish(ctx, []Message{*l.failedMessage})
		// Any other error can be specific to the message's tenant, which must not stop the source.
		if isOutage := apperr.HasKind(cause, apperr.Unavailable) || errors.Is(cause, context.DeadlineExceeded); !isOutage {
			return
		}
		l.monitor.setState(webhook.SourceBlocked, cause)
		l.backOff(ctx)
	}
}

// consume opens a connection, and uses it until it fails or ctx ends.
func (l *loop) consume(ctx context.Context) error {
	adapter, err := callWithTimeout(ctx, l.Source.Connect)
	if err != nil {
		return err
	}
	defer adapter.Close()
	var measuredAt time.Time
	for maxWait := firstReadWait; ctx.Err() == nil; maxWait = measureInterval {
		blockedBy, err := l.transferBatch(ctx, adapter, maxWait)
		if err == nil && time.Since(measuredAt) >= measureInterval {
			measuredAt, err = time.Now(), l.measureBacklog(ctx, adapter)
		}
		switch {
		case err != nil:
			return err
		case blockedBy != nil:
			l.monitor.setState(webhook.SourceBlocked, blockedBy)
			l.backOff(ctx)
		default:
			l.monitor.setState(webhook.SourceUp, nil)
			l.retryDelay = 0
		}
	}
	return ctx.Err()
}

// transferBatch reads, publishes and acknowledges one batch. blockedBy is the reason why it made no progress, and
// err is an error of the adapter.
func (l *loop) transferBatch(ctx context.Context, adapter Adapter, maxWait time.Duration) (blockedBy, err error) {
	messages, err := callWithTimeout(ctx, func(ctx context.Context) ([]Message, error) { return adapter.Read(ctx, maxWait) })
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	// A batch is completed during shutdown, because a redelivered message without an identity is published twice.
	ctx = context.WithoutCancel(ctx)
	outcomes, cause := l.publish(ctx, messages)
	if !slices.ContainsFunc(outcomes, func(outcome Outcome) bool { return outcome != Failed }) {
		blockedBy = cause
	}
	ctx, cancel := context.WithTimeout(ctx, adapterTimeout)
	defer cancel()
	return blockedBy, adapter.Acknowledge(ctx, outcomes)
}

// publish returns an outcome for each message, and the error of the first one that is not Done.
func (l *loop) publish(ctx context.Context, messages []Message) (outcomes []Outcome, cause error) {
	batch := make([]webhook.SourceMessage, len(messages))
	l.oldestCreatedAt, l.failedMessage = time.Time{}, new(messages[0])
	for i, message := range messages {
		batch[i] = webhook.SourceMessage{Body: message.Body, IdempotencyKey: deriveIdempotencyKey(message.Identity)}
		batch[i].IgnoresPublishRate = !message.CreatedAt.IsZero() && time.Since(message.CreatedAt) >= MaxPublishRateWait
		if l.oldestCreatedAt.IsZero() || !message.CreatedAt.IsZero() && message.CreatedAt.Before(l.oldestCreatedAt) {
			l.oldestCreatedAt = message.CreatedAt
		}
	}
	ctx, cancel := context.WithTimeout(ctx, PublishTimeout)
	defer cancel()
	outcomes = make([]Outcome, len(messages))
	results, err := l.Publisher.PublishMessages(ctx, auth.Principal{Name: "source", Role: auth.Publisher}, l.Source.Name, batch)
	if err != nil {
		return outcomes, err
	}
	if l.OnResults != nil {
		l.OnResults(results)
	}
	hasStoredAny := slices.ContainsFunc(results, func(result webhook.MessageResult) bool { return result.Err == nil })
	for i, result := range results {
		if outcomes[i] = classifyResult(result, hasStoredAny); outcomes[i] != Done {
			cause = cmp.Or(cause, result.RetainErr, result.Err)
		}
		if result.IsInvalid {
			// result.Err is omitted, because it can quote the payload.
			l.invalidLog.Warn().Err(result.RetainErr).Msg("a message is invalid; see `recapito invalid-messages list`")
		}
	}
	if outcomes[0] != Failed {
		l.failedMessage = nil
	}
	return outcomes, cause
}

// classifyResult attributes a failure to the tenant if it is throttled, or if other tenants of the batch
// succeeded, as they do while one shard of a cluster is down.
func classifyResult(result webhook.MessageResult, hasStoredAny bool) Outcome {
	switch {
	case result.RetainErr != nil:
		return Unretained
	case result.Err == nil || result.IsInvalid:
		return Done
	case hasStoredAny || apperr.HasKind(result.Err, apperr.Throttled):
		return Deferred
	default:
		return Failed
	}
}

func deriveIdempotencyKey(identity string) string {
	if identity == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(identity))
	return base64.RawURLEncoding.EncodeToString(digest[:18])
}

func (l *loop) measureBacklog(ctx context.Context, adapter Adapter) error {
	backlog, err := callWithTimeout(ctx, adapter.MeasureBacklog)
	if err != nil {
		return err
	}
	if backlog.OldestAge == 0 && backlog.Count > 0 && !l.oldestCreatedAt.IsZero() {
		backlog.OldestAge = time.Since(l.oldestCreatedAt)
	}
	l.monitor.setBacklog(backlog)
	return nil
}

func (l *loop) backOff(ctx context.Context) {
	l.retryDelay = min(max(2*l.retryDelay, minRetryDelay), maxRetryDelay)
	select {
	case <-ctx.Done():
	case <-time.After(l.retryDelay):
	}
}

func callWithTimeout[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, adapterTimeout)
	defer cancel()
	return call(ctx)
}
