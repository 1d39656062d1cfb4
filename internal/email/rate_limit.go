package email

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/store"
)

const (
	mailboxBurst = 5
	// A tenant's own limit bounds what it can send to many addresses, such as those of a catch-all domain.
	tenantBurst, tenantMessagesPerInterval = 100, 60
	// A record must outlive the notices that its offsets cover, and its bucket's refill at MaxInterval.
	recordLifetime = maxNoticeAge + 2*24*time.Hour
)

// rateLimit is a token bucket that gains one token in each interval.
type rateLimit struct {
	burst    int
	interval time.Duration
}

// sendRecord is what was sent for a tenant, or for a tenant to one mailbox. It contains no address.
type sendRecord struct {
	FullAt time.Time `json:"full_at"` // when the bucket has all its tokens again
	// Offsets has the last reported notice of each of the mailbox's addresses, by hashText of the address.
	Offsets map[string]offset `json:"offsets,omitempty"`

	tenant, id string
	limit      rateLimit
}

func (r *sendRecord) getAllowedAt() time.Time {
	return r.FullAt.Add(-time.Duration(r.limit.burst-1) * r.limit.interval)
}

func (r *sendRecord) takeToken(now time.Time) {
	if r.FullAt.Before(now) {
		r.FullAt = now
	}
	r.FullAt = r.FullAt.Add(r.limit.interval)
}

func (r *sendRecord) getOffset(address string) offset { return r.Offsets[hashText(address)] }

func (r *sendRecord) setOffset(address string, reported offset) {
	maps.DeleteFunc(r.Offsets, func(_ string, o offset) bool { return time.Since(o.AcceptedAt) > recordLifetime })
	if r.Offsets == nil {
		r.Offsets = map[string]offset{}
	}
	r.Offsets[hashText(address)] = reported
}

// loadSendRecord returns the record of a mailbox, or the tenant's own if mailbox is "".
func loadSendRecord(ctx context.Context, db *store.Store, tenant, mailbox string, limit rateLimit) (*sendRecord, error) {
	id := hashText(tenant + " " + mailbox)
	r, err := document.Get[sendRecord](ctx, db, collection, id)
	if err != nil && !apperr.HasKind(err, apperr.NotFound) {
		return nil, err
	}
	r.tenant, r.id, r.limit = tenant, id, limit
	return &r, nil
}

func (r *sendRecord) save(ctx context.Context, db *store.Store) error {
	return document.Put(ctx, db, store.Document{Collection: collection, ID: r.id, Owner: r.tenant, ExpiresAt: time.Now().Add(recordLifetime)}, r)
}

// normalizeMailbox maps the addresses that large providers deliver to one mailbox to one string: it ignores letter
// case, a subaddress after +, and the dots of the local part.
func normalizeMailbox(address string) string {
	localPart, domain, _ := strings.Cut(strings.ToLower(address), "@")
	localPart, _, _ = strings.Cut(localPart, "+")
	return strings.ReplaceAll(localPart, ".", "") + "@" + domain
}

func hashText(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:16])
}
