package email

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/store"
)

// The types of the notices that are sent by email.
const (
	downNotice      = "subscription.down"
	disabledNotice  = "subscription.disabled"
	recoveredNotice = "subscription.recovered"
)

// offset orders notices. The time comes first because sequence numbers restart in a store that was imported.
type offset struct {
	AcceptedAt time.Time `json:"accepted_at"`
	Seq        int64     `json:"seq"`
}

func (o offset) compare(other offset) int {
	return cmp.Or(o.AcceptedAt.Compare(other.AcceptedAt), cmp.Compare(o.Seq, other.Seq))
}

// notice is a change of a subscription's state.
type notice struct {
	Tenant         string `json:"tenant"`
	SubscriptionID string `json:"subscription_id"`
	LastError      string `json:"last_error"`
	Reason         string `json:"reason"`

	id, eventType string
	occurredAt    time.Time
	offset        offset
	cursor        string
}

// tenantBacklog holds one tenant's unreported notices.
type tenantBacklog struct {
	name      string
	notices   map[string]*notice  // the latest of each subscription, by its id
	deferrals map[string]*backoff // by address
	dueAt     time.Time
}

// backlog holds the unreported notices by tenant.
type backlog map[string]*tenantBacklog

// add replaces the subscription's earlier notice, and ignores a notice of any other type.
func (b backlog) add(event store.Notice, now time.Time) {
	if !slices.Contains([]string{downNotice, disabledNotice, recoveredNotice}, event.Type) {
		return
	}
	n := &notice{id: event.ID, eventType: event.Type, offset: offset{event.AcceptedAt, event.Seq}, cursor: event.Cursor}
	var err error
	if n.occurredAt, err = time.Parse(time.RFC3339, event.Timestamp); err != nil || json.Unmarshal(event.Data, n) != nil {
		return // the notice was erased
	}
	tenant := b[n.Tenant]
	if tenant == nil {
		tenant = &tenantBacklog{name: n.Tenant, notices: map[string]*notice{}, deferrals: map[string]*backoff{}, dueAt: now}
		b[n.Tenant] = tenant
	}
	tenant.notices[n.SubscriptionID], tenant.dueAt = n, getEarlier(tenant.dueAt, now)
}

// listDue returns the tenants that are due, starting with the one that has waited longest.
func (b backlog) listDue(now time.Time) []*tenantBacklog {
	due := slices.DeleteFunc(slices.Collect(maps.Values(b)), func(t *tenantBacklog) bool { return t.dueAt.After(now) })
	slices.SortFunc(due, func(a, b *tenantBacklog) int { return a.dueAt.Compare(b.dueAt) })
	return due
}

// summarize returns the number of notices, and the oldest one or nil.
func (b backlog) summarize() (noticeCount int, oldest *notice) {
	for _, tenant := range b {
		noticeCount += len(tenant.notices)
		for _, n := range tenant.notices {
			if oldest == nil || n.offset.compare(oldest.offset) < 0 {
				oldest = n
			}
		}
	}
	return noticeCount, oldest
}

// backoff is the state of a retry delay that doubles with each failure.
type backoff struct {
	delay   time.Duration
	retryAt time.Time
}

func (b *backoff) recordFailure(minDelay, maxDelay time.Duration) {
	b.delay = min(max(2*b.delay, minDelay), maxDelay)
	b.retryAt = time.Now().Add(b.delay)
}

func getEarlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
