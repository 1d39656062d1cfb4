package client_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/recapito/recapito/client"
)

func TestRetriesContinueWhileThePublishRateStoresEvents(t *testing.T) {
	t.Parallel()
	api := newClient(client.Config{Retries: 1})
	// Each batch needs at least three requests.
	for name, publish := range map[string]func(tenant string) error{
		"batch": func(tenant string) error {
			_, err := api.Tenant(tenant).PublishBatch(t.Context(), slices.Repeat([]client.NewEvent{paidEvent}, 41))
			return err
		},
		"cross-tenant batch": func(tenant string) error {
			results, err := api.PublishAcrossTenants(t.Context(), slices.Repeat([]client.TenantEvent{{Tenant: tenant, NewEvent: paidEvent}}, 41))
			for _, result := range results {
				err = errors.Join(err, result.Err)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tenant, limits := client.NewID(), client.TenantLimits{PublishRate: client.RateLimit{Count: 20, Per: client.Duration(time.Second)}}
			must(api.Tenant(tenant).PutSettings(t.Context(), client.TenantSettings{Limits: limits}))
			if err := publish(tenant); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLongRetryAfterIsReturnedImmediately(t *testing.T) {
	t.Parallel()
	tenant := newTenant(client.Config{})
	must(tenant.PutSettings(t.Context(), client.TenantSettings{Limits: client.TenantLimits{PublishRate: client.RateLimit{Count: 1, Per: client.Duration(time.Hour)}}}))
	must(tenant.Publish(t.Context(), paidEvent))
	_, err := tenant.Publish(t.Context(), paidEvent)
	if apiErr, ok := errors.AsType[*client.Error](err); !ok || apiErr.RetryAfter.Round(10*time.Minute) != time.Hour {
		t.Errorf("got %v; expected an error with RetryAfter of about 1h", err)
	}
}
