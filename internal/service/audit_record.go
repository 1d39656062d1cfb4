package service

import (
	"context"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
)

const (
	// auditTimeout is the time after which an unfinished operation is recorded with an unknown outcome.
	auditTimeout = 30 * time.Second

	// Entries are never trimmed early, so customers must not be able to fill the store with them.
	// The quota is about 3,500 typical entries.
	auditQuotaBytes, auditQuotaWindow = 2 << 20, time.Hour
	auditEntryBytes                   = 600
)

var errAuditQuota = apperr.New(apperr.Throttled, "too_many_changes",
	"this tenant's portal links and keys have exceeded the hourly limit of changes, sign-ins and secret reads; retry later, or use an admin key")

// runAudited runs change and records entry for principal; see store.Store.RunAudited. Call it after authorization.
// change may complete the entry, usually with SetChanges. Its context ignores cancellation, so that a caller who
// disconnects cannot keep the changed fields out of the log.
func (s *Service) runAudited(ctx context.Context, principal auth.Principal, entry audit.Entry, change func(context.Context, *audit.Entry) error) error {
	if err := s.prepareAuditEntry(ctx, principal, &entry); err != nil {
		return err
	}
	err := s.store.RunAudited(ctx, &entry, auditTimeout, func(ctx context.Context) error { return change(context.WithoutCancel(ctx), &entry) })
	if err == nil && !entry.IsOmitted() {
		s.auditQuota.charge(principal, &entry)
	}
	return err
}

// runAuditedWithResult is runAudited for a change that has a result. With an error, it returns the zero value.
func runAuditedWithResult[T any](ctx context.Context, s *Service, principal auth.Principal, entry audit.Entry,
	change func(context.Context, *audit.Entry) (T, error),
) (result T, err error) {
	err = s.runAudited(ctx, principal, entry, func(ctx context.Context, entry *audit.Entry) (err error) {
		result, err = change(ctx, entry)
		return err
	})
	if err != nil {
		return *new(T), err
	}
	return result, nil
}

// recordAudit records an operation that stores nothing, such as a sign-in or the read of a secret.
// If it fails, the caller must withhold the operation's result.
func (s *Service) recordAudit(ctx context.Context, principal auth.Principal, entry audit.Entry) error {
	if err := s.prepareAuditEntry(ctx, principal, &entry); err != nil {
		return err
	}
	s.auditQuota.charge(principal, &entry)
	return s.store.RecordAuditEntry(ctx, &entry)
}

func (s *Service) prepareAuditEntry(ctx context.Context, principal auth.Principal, entry *audit.Entry) error {
	entry.Actor = principal.ToActor()
	entry.SetRequest(ctx, s.config.TrustedProxies)
	if s.auditQuota.isExceeded(principal, time.Now()) {
		return errAuditQuota
	}
	return nil
}

// auditQuota counts the bytes of entries that each tenant's own credentials cause on this node, in fixed windows.
type auditQuota struct {
	sync.Mutex
	windowEnd time.Time
	usedBytes map[string]int
}

func hasAuditQuota(principal auth.Principal) bool {
	return principal.Tenant != "" && principal.Role != auth.Admin
}

func (q *auditQuota) isExceeded(principal auth.Principal, now time.Time) bool {
	q.Lock()
	defer q.Unlock()
	if now.After(q.windowEnd) {
		q.windowEnd, q.usedBytes = now.Add(auditQuotaWindow), map[string]int{}
	}
	return hasAuditQuota(principal) && q.usedBytes[principal.Tenant] >= auditQuotaBytes
}

// charge must follow a call of isExceeded.
func (q *auditQuota) charge(principal auth.Principal, entry *audit.Entry) {
	if !hasAuditQuota(principal) {
		return
	}
	q.Lock()
	defer q.Unlock()
	q.usedBytes[principal.Tenant] += auditEntryBytes
	for _, change := range entry.Changes {
		q.usedBytes[principal.Tenant] += len(change.Field) + len(change.Before) + len(change.After)
	}
}
