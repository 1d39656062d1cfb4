package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// tenantRecord is a tenant as the scripts return it.
type tenantRecord struct {
	webhook.Tenant
	listEntry       string
	savedAt         time.Time // of its settings; zero if they were never saved
	hasStaleWakeups bool
}

func decodeTenant(row redisconn.Reply) (tenantRecord, error) {
	t := tenantRecord{listEntry: row.Text(0), savedAt: row.Time(8), hasStaleWakeups: row.Bool(10), Tenant: webhook.Tenant{
		Name: row.Text(1), CreatedAt: row.Time(2), UpdatedAt: row.Time(2), Subscriptions: row.Int(3),
		Pending: row.Int(4), Dead: row.Int(5), Bytes: int64(row.Int(6)), HistorySince: row.Time(7),
	}}
	if t.HistorySince.IsZero() {
		t.HistorySince = t.CreatedAt
	}
	if t.savedAt.IsZero() {
		return t, nil
	}
	t.UpdatedAt = t.savedAt
	if err := json.Unmarshal([]byte(row.Text(9)), &t.TenantSettings); err != nil {
		return t, fmt.Errorf("decode the settings of tenant %s: %w", t.Name, err)
	}
	return t, nil
}

// GetTenant returns the tenant of that name.
func (s *Store) GetTenant(ctx context.Context, name string) (webhook.Tenant, error) {
	t, err := s.readTenant(ctx, name)
	return t.Tenant, err
}

func (s *Store) readTenant(ctx context.Context, name string) (tenantRecord, error) {
	if name == "" {
		return tenantRecord{}, scriptErrors["tenant_not_found"]
	}
	rows, err := s.run(ctx, s.findPartition(name), script.ReadTenants, name)
	if err != nil {
		return tenantRecord{}, err
	} else if len(rows) == 0 {
		return tenantRecord{}, scriptErrors["tenant_not_found"]
	}
	return decodeTenant(rows.List(0))
}

// ListTenants lists tenants, newest first unless filter.OldestFirst is set.
func (s *Store) ListTenants(ctx context.Context, filter webhook.TenantFilter, paging webhook.Paging) (page webhook.Page[webhook.Tenant], err error) {
	upperBound, err := decodeUpperBound(paging)
	if err != nil {
		return page, err
	}

	// Read the positions first, so that only the tenants on the page are loaded.
	var listed []ref
	var next string
	if filter.NameContains == "" {
		listed, next, err = s.listTenantRefs(ctx, filter, upperBound, pageSize(paging))
	} else {
		listed, next, err = s.selectTenantRefs(ctx, filter.HasDeadLetters, upperBound, pageSize(paging), func(tenants []ref) ([]ref, error) {
			return s.selectTenantsByName(ctx, tenants, filter.NameContains)
		})
	}
	if err == nil {
		page.Items, _, err = s.readTenants(ctx, listed, filter.HideReserved)
		page.Next = encodeCursor(next)
	}
	if filter.OldestFirst && filter.NameContains == "" {
		slices.Reverse(page.Items)
	}
	return page, err
}

// listTenantRefs returns the list entries of the first count tenants after bound. next is the last one if more follow.
func (s *Store) listTenantRefs(ctx context.Context, filter webhook.TenantFilter, bound string, count int) (listed []ref, next string, err error) {
	replies, err := s.runOnEach(ctx, s.partitions, script.ListTenants, filter.HasDeadLetters, bound, count+1, filter.OldestFirst)
	listed = collectRefs(s.partitions, replies)
	slices.SortFunc(listed, func(a, b ref) int { return strings.Compare(b.key, a.key) })
	if filter.OldestFirst {
		slices.Reverse(listed)
	}
	if len(listed) > count {
		listed, next = listed[:count], listed[count-1].key
	}
	return listed, next, err
}

// readTenants returns those of the tenants that exist, newest first, and their list entries.
func (s *Store) readTenants(ctx context.Context, listed []ref, hideReserved bool) (tenants []webhook.Tenant, entries []string, err error) {
	calls := groupRefsIntoCalls(listed, script.ReadTenants, func(*partition) []any { return []any{""} })
	s.runAll(ctx, calls)
	replies, err := collectReplies(calls)
	rows := slices.Concat(replies...)
	slices.SortFunc(rows, func(a, b any) int {
		return strings.Compare(redisconn.Reply(b.([]any)).Text(0), redisconn.Reply(a.([]any)).Text(0))
	})
	for i := range rows {
		if t, err := decodeTenant(rows.List(i)); err != nil {
			return nil, nil, err
		} else if !hideReserved || !webhook.IsReservedTenant(t.Name) {
			tenants, entries = append(tenants, t.Tenant), append(entries, t.listEntry)
		}
	}
	return tenants, entries, err
}

func (s *Store) forEachTenant(ctx context.Context, visit func(name string) error) error {
	_, err := s.GetTenant(ctx, webhook.AuditTenant) // it is not listed
	if err == nil {
		err = visit(webhook.AuditTenant)
	} else if isNotFound(err) {
		err = nil
	}
	if err != nil {
		return err
	}
	return forEachItem(
		func(paging webhook.Paging) (webhook.Page[webhook.Tenant], error) {
			return s.ListTenants(ctx, webhook.TenantFilter{}, paging)
		},
		func(t webhook.Tenant) error { return visit(t.Name) })
}

// DeleteTenant revokes the tenant's documents, and then deletes the tenant and all its data.
func (s *Store) DeleteTenant(ctx context.Context, name string) error {
	removed, err := s.deleteOwnedDocuments(ctx, "", name)
	if err != nil {
		return err
	}
	defer trySignal(s.signals.sweepRequests)
	_, err = s.run(ctx, s.findPartition(name), script.DeleteTenant, newToken(), name, encodeTenantHash(name))
	if isNotFound(err) && removed > 0 { // the tenant had only API keys or portal links
		return nil
	}
	return err
}
