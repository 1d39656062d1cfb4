package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recapito/recapito/internal/backup"
	"github.com/recapito/recapito/internal/webhook"
)

var errTenantHasSettings = errors.New("the tenant has settings")

func (x *exporter) exportTenantSettings(ctx context.Context, name string) error {
	tenant, err := x.store.readTenant(ctx, name)
	if err != nil && !isNotFound(err) {
		return err
	} else if tenant.savedAt.IsZero() {
		return nil
	}
	return x.write(backup.Record{Tenant: &backup.Tenant{Name: name, TenantSettings: tenant.TenantSettings, UpdatedAt: tenant.savedAt}})
}

func (m *importer) importTenantSettings(ctx context.Context, exported *backup.Tenant) error {
	if err := cmp.Or(webhook.CheckTenantName("name", exported.Name), exported.Validate()); err != nil {
		return fmt.Errorf("tenant: %w", err)
	} else if webhook.IsReservedTenant(exported.Name) {
		return fmt.Errorf("tenant: name is %q; expected one that does not start with _", exported.Name)
	} else if exported.UpdatedAt.UnixMilli() <= 0 {
		return fmt.Errorf("tenant: updated_at is %s; expected a time after 1970", exported.UpdatedAt.Format(time.RFC3339))
	}
	size := bytesPerTenant + len(exported.DisplayName)
	for key, value := range exported.Metadata {
		size += len(key) + len(value)
	}
	if err := m.reserveMemory(ctx, size); err != nil {
		return err
	}
	m.countTenant(exported.Name)
	updatedAt := exported.UpdatedAt
	if m.options.RestoreDeleted {
		updatedAt = time.Time{}
	}
	_, err := m.store.rewriteTenant(ctx, exported.Name, updatedAt, func(t *tenantRecord) error {
		if !t.savedAt.IsZero() {
			return errTenantHasSettings
		}
		t.TenantSettings = exported.TenantSettings
		return nil
	})
	if _, isDeleted := parseTombstoneRejection(err); isDeleted {
		m.counts.Deleted++
	} else if errors.Is(err, errTenantHasSettings) {
		m.counts.Skipped++
	} else {
		return err
	}
	return nil
}
