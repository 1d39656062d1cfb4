// Package email tells a subscription's contacts when its endpoint is down, is disabled or has recovered.
//
// It has no queue of its own. The node that holds a lease reads the system tenant's feed, and keeps the latest
// unreported notice of each subscription in memory. Two kinds of offset let another node rebuild that state: the
// lease records the cursor of the oldest unreported notice, and each mailbox the last notice that it was sent.
package email

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store"
)

// The default and the range of Settings.Interval.
const (
	DefaultInterval = time.Hour
	MinInterval     = time.Second
	MaxInterval     = 24 * time.Hour
)

const (
	// maxNoticeAge is the give-up time that RFC 5321, section 4.5.4.1, recommends.
	maxNoticeAge    = 5 * 24 * time.Hour
	storeRetryDelay = time.Second
	// shutdownTimeout lets a message in flight finish and be recorded, so that a restart does not send it again.
	shutdownTimeout = 5 * time.Second
)

// Result is the outcome of an attempt to send a message.
type Result string

// The values of Result.
const (
	Sent     Result = "sent"
	Rejected Result = "rejected" // permanently, for its recipient or content
	Deferred Result = "deferred" // temporarily, for its recipient or content
	Failed   Result = "failed"   // the SMTP server is unavailable, or refuses the credentials or the sender
	Expired  Result = "expired"  // a notice remained unreported for maxNoticeAge
)

// Settings holds the values of the email flags.
type Settings struct {
	Server *Server // nil disables email
	From   string  // an RFC 5322 address, with or without a display name
	// Interval is the sustained minimum between one tenant's messages to one mailbox.
	Interval time.Duration
}

// Config configures Run.
type Config struct {
	Settings
	Store  *store.Store
	Logger zerolog.Logger

	OnResult func(Result)
	// OnBacklog is called with the number of subscriptions whose latest notice is unreported.
	OnBacklog func(int)
}

// Run sends email whenever this node holds the lease, until ctx is done.
func Run(ctx context.Context, config Config) {
	errorLog := config.Logger.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})
	logStoreError := func(err error) {
		if ctx.Err() == nil && !apperr.HasKind(err, apperr.Unavailable) { // the store logs outages itself
			errorLog.Error().Err(err).Msg("cannot read or record the state of email")
		}
	}
	lease := newLease(config.Store, min(config.Interval, maxLeaseDuration), logStoreError)
	for lease.acquire(ctx) {
		config.Logger.Info().Str("smtp_server", config.Server.Name).Msg("this node sends email")
		lease.hold(ctx, func(leaseCtx context.Context) {
			newSender(config, lease, logStoreError).run(leaseCtx, ctx)
		})
		config.OnBacklog(0)
	}
}
