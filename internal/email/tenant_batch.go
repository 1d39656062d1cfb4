package email

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/store"
)

const (
	maxMessagesPerBatch  = 10
	maxReportsPerMessage = 100
	// With the default interval, a deferred recipient is retried after 1 minute, and at last every 30 minutes.
	minDeferralDivisor, maxDeferralDivisor = 60, 2
)

// report is a notice with the subscription as it is now.
type report struct {
	*notice
	subscription store.SubscriptionWithState
}

// recipient is an address, and the reports of the subscriptions that list it, oldest first.
type recipient struct {
	address  string
	reports  []report
	deferral *backoff
}

// tenantBatch sends the messages of one tenant that its rate limits allow.
type tenantBatch struct {
	*sender
	tenant       *tenantBacklog
	tenantRecord *sendRecord
	messageCount int
}

// serveTenant sends what is due, removes the notices that every contact has received, and sets tenant.dueAt.
func (s *sender) serveTenant(ctx, leaseCtx context.Context, tenant *tenantBacklog) error {
	tenantRecord, err := loadSendRecord(ctx, s.Store, tenant.name, "", rateLimit{tenantBurst, s.Interval / tenantMessagesPerInterval})
	if err != nil {
		return err
	}
	if allowedAt := tenantRecord.getAllowedAt(); allowedAt.After(time.Now()) {
		tenant.dueAt = allowedAt
		return nil
	}
	batch := &tenantBatch{sender: s, tenant: tenant, tenantRecord: tenantRecord}
	recipients, err := batch.listRecipients(ctx)
	if err != nil {
		return err
	}
	unreported, deferrals := map[string]*notice{}, map[string]*backoff{}
	dueAt := time.Now().Add(maxNoticeAge)
	for _, r := range recipients {
		retryAt, err := batch.serveRecipient(ctx, leaseCtx, r)
		if err != nil {
			tenant.dueAt = time.Now() // other tenants go first at the next pass
			return err
		}
		for _, remaining := range r.reports {
			unreported[remaining.SubscriptionID], deferrals[r.address] = remaining.notice, r.deferral
			dueAt = getEarlier(dueAt, retryAt)
		}
	}
	tenant.notices, tenant.deferrals, tenant.dueAt = unreported, deferrals, dueAt
	return nil
}

// listRecipients reads the contacts at the time of sending, so an address that was removed gets no further message.
func (t *tenantBatch) listRecipients(ctx context.Context) (recipients []*recipient, err error) {
	byAddress := map[string]*recipient{}
	for _, n := range slices.SortedFunc(maps.Values(t.tenant.notices), func(a, b *notice) int { return a.offset.compare(b.offset) }) {
		subscription, err := t.Store.GetSubscription(ctx, n.Tenant, n.SubscriptionID)
		if err != nil && !apperr.HasKind(err, apperr.NotFound) {
			return nil, err
		}
		// A subscription that is newer than the notice has only reused the id.
		if err != nil || subscription.CreatedAt.After(n.occurredAt) || len(subscription.ContactEmails) == 0 {
			delete(t.tenant.notices, n.SubscriptionID)
			continue
		}
		if time.Since(n.occurredAt) > maxNoticeAge {
			delete(t.tenant.notices, n.SubscriptionID)
			t.OnResult(Expired)
			t.Logger.Warn().Str("tenant", n.Tenant).Str("subscription", n.SubscriptionID).Msg("a notification was not sent to every contact within 5 days")
			continue
		}
		for _, address := range subscription.ContactEmails {
			if byAddress[address] == nil {
				byAddress[address] = &recipient{address: address, deferral: cmp.Or(t.tenant.deferrals[address], new(backoff))}
				t.tenant.deferrals[address] = byAddress[address].deferral
				recipients = append(recipients, byAddress[address])
			}
			byAddress[address].reports = append(byAddress[address].reports, report{n, subscription})
		}
	}
	// Deferred recipients come last, or they could take all of the tenant's tokens.
	slices.SortStableFunc(recipients, func(a, b *recipient) int { return cmp.Compare(a.deferral.delay, b.deferral.delay) })
	return recipients, nil
}

// serveRecipient sends at most one message. It leaves in r.reports what remains to be sent at retryAt.
func (t *tenantBatch) serveRecipient(ctx, leaseCtx context.Context, r *recipient) (retryAt time.Time, err error) {
	now := time.Now()
	if allowedAt := t.tenantRecord.getAllowedAt(); allowedAt.After(now) {
		return allowedAt, nil
	} else if t.messageCount == maxMessagesPerBatch {
		return now, nil
	}
	mailbox, err := loadSendRecord(ctx, t.Store, t.tenant.name, normalizeMailbox(r.address), rateLimit{mailboxBurst, t.Interval})
	if err != nil {
		return now, err
	}
	reported := mailbox.getOffset(r.address)
	r.reports = slices.DeleteFunc(r.reports, func(item report) bool { return item.offset.compare(reported) <= 0 })
	if retryAt = slices.MaxFunc([]time.Time{mailbox.getAllowedAt(), r.deferral.retryAt}, time.Time.Compare); len(r.reports) == 0 || retryAt.After(now) {
		return retryAt, nil
	}
	if err := ctx.Err(); err != nil {
		return now, err
	}
	return t.sendReports(leaseCtx, r, mailbox)
}

func (t *tenantBatch) sendReports(ctx context.Context, r *recipient, mailbox *sendRecord) (retryAt time.Time, err error) {
	reports := r.reports[:min(len(r.reports), maxReportsPerMessage)]
	result := Rejected
	message, err := buildMessage(t.From, r.address, reports)
	if err == nil {
		result, err = t.session.send(ctx, message)
	}
	if result != Sent && ctx.Err() != nil {
		return retryAt, ctx.Err()
	} else if result == Failed {
		t.recordServerFailure(err)
		return retryAt, errServerFailed
	}
	t.serverBackoff = backoff{}
	t.messageCount++
	t.OnResult(result)
	if err != nil {
		t.Logger.Warn().Err(err).Str("tenant", t.tenant.name).Str("recipient", r.address).Msgf("an email was %s", result)
	}

	now := time.Now()
	t.tenantRecord.takeToken(now)
	if result == Deferred {
		r.deferral.recordFailure(t.Interval/minDeferralDivisor, t.Interval/maxDeferralDivisor)
		return r.deferral.retryAt, t.saveRecord(ctx, t.tenantRecord)
	}
	mailbox.takeToken(now)
	mailbox.setOffset(r.address, reports[len(reports)-1].offset)
	r.reports, *r.deferral = r.reports[len(reports):], backoff{}
	return now, cmp.Or(t.saveRecord(ctx, mailbox), t.saveRecord(ctx, t.tenantRecord))
}

// saveRecord retries until ctx is done, because a message that is not recorded is sent again.
func (t *tenantBatch) saveRecord(ctx context.Context, record *sendRecord) error {
	for {
		err := record.save(ctx, t.Store)
		if err == nil {
			return nil
		}
		if t.onStoreError(err); !tick.Sleep(ctx, storeRetryDelay) {
			return err
		}
	}
}
