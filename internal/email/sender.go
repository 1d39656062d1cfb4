package email

import (
	"context"
	"errors"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
)

const (
	noticePageSize = 500
	// A pass is bounded so that new notices are read between passes.
	maxTenantsPerPass = 50
	maxFeedWait       = 5 * time.Second

	minServerRetryDelay, maxServerRetryDelay = time.Second, 5 * time.Minute
)

// errServerFailed ends a pass.
var errServerFailed = errors.New("the SMTP server failed")

// sender is the state of the node that holds the lease.
type sender struct {
	Config
	lease        *lease
	onStoreError func(error)

	cursor        string // of the next notice to read
	backlog       backlog
	session       smtpSession
	serverBackoff backoff
}

func newSender(config Config, l *lease, onStoreError func(error)) *sender {
	return &sender{
		Config: config, lease: l, onStoreError: onStoreError,
		cursor: *l.cursor.Load(), backlog: backlog{}, session: smtpSession{server: config.Server},
	}
}

// run sends until either context is done. Only leaseCtx interrupts a message.
func (s *sender) run(leaseCtx, drainCtx context.Context) {
	ctx, cancel := context.WithCancel(leaseCtx)
	defer cancel()
	defer context.AfterFunc(drainCtx, cancel)()

	// This reports wrong settings at the start, and not when the first endpoint fails.
	if err := s.session.connect(ctx); err != nil && ctx.Err() == nil {
		s.recordServerFailure(err)
	}
	s.session.close()
	for ctx.Err() == nil {
		err := s.readNotices(ctx)
		if err == nil {
			err = s.runPass(ctx, leaseCtx)
			s.updateCheckpoint()
		}
		if err != nil && !errors.Is(err, errServerFailed) && ctx.Err() == nil {
			s.onStoreError(err)
			tick.Sleep(ctx, storeRetryDelay)
		}
	}
}

// readNotices waits for a notice or for the next due tenant, and then reads to the end of the feed, so that no
// message reports a state that a later notice has replaced.
func (s *sender) readNotices(ctx context.Context) error {
	wakeAt := time.Now().Add(maxFeedWait)
	for _, tenant := range s.backlog {
		wakeAt = getEarlier(wakeAt, tenant.dueAt)
	}
	wait := min(max(time.Until(wakeAt), time.Until(s.serverBackoff.retryAt)), maxFeedWait)
	for ; ; wait = 0 {
		page, err := s.Store.ReadNotices(ctx, s.cursor, noticePageSize, wait)
		if apperr.HasKind(err, apperr.Gone) && s.cursor != "" {
			s.Logger.Warn().Msg("notifications were trimmed before they were read for email; continuing from the oldest one")
			s.cursor = ""
			continue
		} else if err != nil {
			return err
		}
		for _, event := range page.Items {
			s.backlog.add(event, time.Now())
		}
		if s.cursor = page.Next; len(page.Items) == 0 {
			return nil
		}
	}
}

// runPass sends one batch for each due tenant, over one connection. It starts no message after ctx is done.
func (s *sender) runPass(ctx, leaseCtx context.Context) error {
	if time.Now().Before(s.serverBackoff.retryAt) {
		return nil
	}
	defer s.session.close()
	due := s.backlog.listDue(time.Now())
	for _, tenant := range due[:min(len(due), maxTenantsPerPass)] {
		err := s.serveTenant(ctx, leaseCtx, tenant)
		if len(tenant.notices) == 0 {
			delete(s.backlog, tenant.name)
		}
		if errors.Is(err, errServerFailed) || ctx.Err() != nil {
			return err
		} else if err != nil { // such as an unavailable shard, which must not delay other tenants
			s.onStoreError(err)
			tenant.dueAt = time.Now().Add(storeRetryDelay)
		}
	}
	return nil
}

func (s *sender) updateCheckpoint() {
	noticeCount, oldest := s.backlog.summarize()
	cursor := s.cursor
	if oldest != nil {
		cursor = oldest.cursor
	}
	s.lease.cursor.Store(&cursor)
	s.OnBacklog(noticeCount)
}

func (s *sender) recordServerFailure(err error) {
	s.serverBackoff.recordFailure(minServerRetryDelay, min(s.Interval, maxServerRetryDelay))
	s.OnResult(Failed)
	s.Logger.Error().Err(err).Str("smtp_server", s.Server.Name).Stringer("retry_delay", s.serverBackoff.delay).
		Msg("cannot send email; check --smtp-url and --smtp-from")
}
