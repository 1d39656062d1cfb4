package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// SaveTenant applies edit to a tenant's settings and stores them, which creates the tenant unless it exists.
// After a concurrent write it calls edit again, so neither is lost.
func (s *Store) SaveTenant(ctx context.Context, name string, edit func(settings *webhook.TenantSettings, exists bool) error) (webhook.Tenant, error) {
	return s.rewriteTenant(ctx, name, time.Time{}, func(t *tenantRecord) error { return edit(&t.TenantSettings, t.listEntry != "") })
}

// rewriteTenant passes edit the zero tenantRecord if the tenant does not exist. See record.SaveTenantOptions for exportedUpdatedAt.
func (s *Store) rewriteTenant(ctx context.Context, name string, exportedUpdatedAt time.Time, edit func(*tenantRecord) error) (webhook.Tenant, error) {
	for try := 1; ; try++ {
		current, err := s.readTenant(ctx, name)
		if err == nil || isNotFound(err) {
			err = edit(&current)
		}
		if err != nil {
			return webhook.Tenant{}, err
		}
		saved, err := s.saveTenant(ctx, name, record.SaveTenantOptions{
			Settings: current.TenantSettings, ExpectedEntry: current.listEntry, ExpectedUpdatedAt: current.savedAt, ExportedUpdatedAt: exportedUpdatedAt,
		})
		if !errors.Is(err, scriptErrors["tenant_changed_meanwhile"]) || try == maxEditAttempts {
			return saved.Tenant, err
		}
		tick.Sleep(ctx, rand.N(time.Duration(try)*time.Millisecond))
	}
}

func (s *Store) saveTenant(ctx context.Context, name string, options record.SaveTenantOptions) (tenantRecord, error) {
	document, err := json.Marshal(options.Settings, json.Deterministic(true)) // the script compares it with the stored one
	if err != nil {
		return tenantRecord{}, fmt.Errorf("encode the settings of tenant %s: %w", name, err)
	}
	row, err := s.run(ctx, s.findPartition(name), script.SaveTenant, newToken(), name, document, options.Encode())
	if err != nil {
		return tenantRecord{}, err
	}
	s.signals.recordGrowth(bytesPerTenant + len(document))
	saved, err := decodeTenant(row)
	if err == nil && saved.hasStaleWakeups {
		err = s.resetWakeups(ctx, saved)
	}
	return saved, err
}

// resetWakeups reschedules the subscriptions that wait under the tenant's previous delivery rate. If it fails, the next
// saveTenant repeats it.
func (s *Store) resetWakeups(ctx context.Context, t tenantRecord) error {
	p := s.findPartition(t.Name)
	defer p.wakeWorker()
	for lowerBound := "-"; ; {
		lastEntry, err := s.run(ctx, p, script.ResetWakeups, t.Name, record.ToMillis(t.savedAt), lowerBound)
		if err != nil || len(lastEntry) == 0 {
			return err
		}
		lowerBound = "(" + lastEntry.Text(0)
	}
}

// parsePublishRateRejection returns an error if rejection is from tenantLimits.takePublishToken, and otherwise nil.
func parsePublishRateRejection(tenant string, rejection redisconn.Reply) error {
	if rejection[0] != "publish_rate" {
		return nil
	}
	delay, window := time.Duration(rejection.Int(1))*time.Millisecond, time.Duration(rejection.Int(3))*time.Millisecond
	err := apperr.New(apperr.Throttled, webhook.PublishRateExceeded, "tenant %s has reached its limits.publish_rate of %d per %v; retry in %v, or raise the limit",
		tenant, rejection.Int(2), webhook.Duration(window), webhook.Duration(delay))
	err.RetryAfter = delay
	return err
}
