package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// ImportOptions holds the options of Import.
type ImportOptions struct {
	// RestoreDeleted also imports deleted tenants and subscriptions. The subscriptions are paused.
	RestoreDeleted bool
	Progress       func(RecordCounts)
}

// Import adds the records of an export file. It changes no existing record, and skips those that were revoked, erased
// or deleted, so it is idempotent. After an error, the lines before the one that it names have been imported.
func (s *Store) Import(ctx context.Context, r io.Reader, options ImportOptions) (RecordCounts, error) {
	m := &importer{
		store: s, options: options, tenants: map[string]bool{},
		subscriptionCreatedAt: map[[2]string]int64{}, tombstoneArgs: map[*partition][]any{}, usageArgs: map[*partition][]any{},
	}
	err := backup.Read(r, func(r backup.Record) error {
		switch {
		case r.Document != nil:
			return m.importDocument(ctx, r.Document)
		case r.Tenant != nil:
			return m.importTenantSettings(ctx, r.Tenant)
		case r.Subscription != nil:
			return m.importSubscription(ctx, r.Subscription)
		case r.Tombstone != nil:
			return m.importTombstone(ctx, r.Tombstone)
		case r.Usage != nil:
			return m.importUsage(ctx, r.Usage)
		case r.Idempotency != nil:
			return m.importIdempotencyRecord(ctx, r.Idempotency)
		}
		return m.importEvent(ctx, r.Event)
	})
	err = errors.Join(err, m.flush(ctx), m.flushUsage(ctx))
	if err == nil {
		err = m.importBroadcastJobs(ctx)
	}
	return m.counts, err
}

type importer struct {
	store   *Store
	options ImportOptions
	counts  RecordCounts
	tenants map[string]bool

	subscriptionCreatedAt map[[2]string]int64  // in milliseconds, by tenant and id, as in the file
	broadcastJobs         []Document           // imported last
	tombstoneArgs         map[*partition][]any // buffered for script.RestoreTombstones
	usageArgs             map[*partition][]any // buffered for script.RestoreUsage

	// The buffered events and idempotency records of one tenant.
	tenant                string
	args, idempotencyArgs []any
	eventIDs              []string
	size                  batchSize

	uncheckedBytesLeft int // until the next check of the memory budget
}

func (m *importer) countRecord(added bool, counter *int) {
	if !added {
		counter = &m.counts.Skipped
	}
	*counter++
}

func (m *importer) countTenant(tenant string) {
	if tenant != webhook.AuditTenant {
		m.tenants[tenant] = true
		m.counts.Tenants = len(m.tenants)
	}
}

func (m *importer) importDocument(ctx context.Context, d *backup.Document) error {
	if d.Collection == defaultsCollection { // without their key, no subscription could be created
		if _, err := m.store.decryptDefaults([]byte(d.Body)); err != nil {
			return err
		}
	}
	if err := m.reserveMemory(ctx, bytesPerRecord+len(d.Body)); err != nil {
		return err
	}
	document := Document{d.Collection, d.ID, []byte(d.Body), d.Owner, d.ExpiresAt}
	if d.Collection == broadcastJobCollection {
		m.broadcastJobs = append(m.broadcastJobs, document)
		return nil
	}
	return m.addDocument(ctx, document)
}

func (m *importer) addDocument(ctx context.Context, d Document) error {
	added, err := m.store.putDocument(ctx, d, ifNew, "")
	if err == nil {
		m.countRecord(added, &m.counts.Documents)
	}
	return err
}

func (m *importer) importSubscription(ctx context.Context, exported *backup.Subscription) error {
	sub, err := m.store.cipher.DecryptSubscription(exported.UID, exported.Encrypted)
	if err != nil {
		return err
	} else if !slices.Contains(record.SubscriptionStatuses, exported.Status) || exported.Status == record.SubscriptionDeleted {
		return fmt.Errorf("status is %q; expected active, paused or disabled", exported.Status)
	}
	if err := m.reserveMemory(ctx, bytesPerSubscription+len(exported.Encrypted)); err != nil {
		return err
	}
	m.countTenant(sub.Tenant)
	m.subscriptionCreatedAt[[2]string{sub.Tenant, sub.ID}] = record.ToMillis(sub.CreatedAt)
	state := webhook.SubscriptionState{Status: exported.Status, DisabledReason: exported.DisabledReason, DisabledAt: exported.DisabledAt}
	err = m.createSubscription(ctx, sub, saveTarget{uid: exported.UID, state: state})
	if _, isDeleted := parseTombstoneRejection(err); isDeleted {
		if !m.options.RestoreDeleted {
			m.counts.Deleted++
			return nil
		}
		err = m.createSubscription(ctx, sub, saveTarget{uid: exported.UID, state: webhook.SubscriptionState{Status: webhook.Paused}, ignoresTombstone: true})
	}
	if err != nil && !errors.Is(err, scriptErrors["subscription_exists"]) {
		return fmt.Errorf("subscription %s of tenant %s: %w", sub.ID, sub.Tenant, err)
	}
	m.countRecord(err == nil, &m.counts.Subscriptions)
	return nil
}

// createSubscription returns subscription_exists only if the tenant has a subscription with that id.
func (m *importer) createSubscription(ctx context.Context, sub *webhook.Subscription, target saveTarget) error {
	target.isImportedUID, target.ignoresQuotas = true, true
	_, err := m.store.saveSubscription(ctx, sub, target)
	if errors.Is(err, scriptErrors["subscription_exists"]) { // its UID may be in use, so its deliveries get new ids
		target.uid, target.isImportedUID = newSubscriptionUID(), false
		_, err = m.store.saveSubscription(ctx, sub, target)
	}
	return err
}

func (m *importer) importEvent(ctx context.Context, exported *backup.Event) error {
	if err := validateImportedEvent(exported); err != nil {
		return err
	}
	if err := m.selectTenant(ctx, exported.Tenant); err != nil {
		return err
	}
	e := &webhook.Publication{Event: exported.Event, HasCallerID: exported.HasCallerID, IdempotencyKey: exported.IdempotencyKey}
	e.Data = []byte(exported.Text)
	if e.Erased { // a format 1 export still has these fields
		e.Tags, e.OrderingKey = nil, ""
	}
	encoded := record.EncodeEvent(e)
	header := record.EncodeRestoreHeader(e, len(exported.Deliveries), encoded.Metadata)

	m.args = append(m.args, header, encoded.Payload, len(exported.Deliveries))
	m.eventIDs = append(m.eventIDs, e.ID)
	for _, d := range exported.Deliveries {
		stored := record.Delivery{
			Status: d.Status, DeadReason: d.DeadReason, AttemptCount: d.AttemptCount, Failures: d.Failures, At: d.At,
			SubscriptionID: d.SubscriptionID, LastError: d.LastError,
		}
		if len(d.Attempts) > 0 {
			stored.History = string(record.AppendHistory(nil, d.Attempts))
		}
		m.size.bytes += len(stored.History) + len(stored.LastError)
		m.args = append(m.args, stored.Encode(), m.subscriptionCreatedAt[[2]string{exported.Tenant, d.SubscriptionID}])
	}
	m.size.add(batchSize{records: 1 + len(exported.Deliveries), bytes: len(encoded.Payload)})
	return nil
}

// selectTenant prepares the buffers for a record of the tenant.
func (m *importer) selectTenant(ctx context.Context, tenant string) error {
	if tenant != m.tenant || m.size.isFull() {
		if err := m.flush(ctx); err != nil {
			return err
		}
	}
	m.tenant = tenant
	m.countTenant(tenant)
	return nil
}

// flush writes tombstones after events, in the order of the file.
func (m *importer) flush(ctx context.Context) error {
	size := m.size
	m.size = batchSize{}
	if err := m.reserveMemory(ctx, size.estimateMemory()); err != nil {
		m.args, m.eventIDs, m.idempotencyArgs = nil, nil, nil
		return err
	}
	if err := errors.Join(m.flushEvents(ctx), m.flushIdempotencyRecords(ctx)); err != nil {
		return err
	}
	return m.flushTombstones(ctx)
}

func (m *importer) flushEvents(ctx context.Context) error {
	if len(m.args) == 0 {
		return nil
	}
	args, ids := m.args, m.eventIDs
	m.args, m.eventIDs = nil, nil
	var added redisconn.Reply
	err := m.store.runOnEventsByID(ctx, m.tenant, ids, func(fields string) (err error) {
		header := []any{newToken(), m.tenant, m.options.RestoreDeleted, fields}
		added, err = m.store.run(ctx, m.store.findPartition(m.tenant), script.RestoreEvents, append(header, args...)...)
		return err
	})
	if err != nil {
		return err
	}
	m.store.signalChange(m.tenant, 0)
	if m.tenant == webhook.AuditTenant {
		m.counts.AuditEntries += added.Int(0)
	} else {
		m.counts.Events += added.Int(0)
	}
	m.counts.Deliveries += added.Int(1)
	m.counts.Skipped += added.Int(2)
	m.counts.Deleted += added.Int(3)
	if m.options.Progress != nil {
		m.options.Progress(m.counts)
	}
	return nil
}
