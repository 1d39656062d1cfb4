package service

import (
	"cmp"
	"context"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// ListUsage lists the usage of filter.Tenant, or of all tenants if that is empty.
func (s *Service) ListUsage(ctx context.Context, principal auth.Principal, filter webhook.UsageFilter, paging webhook.Paging) (webhook.Page[webhook.Usage], error) {
	action := auth.ViewTenant
	if filter.Tenant == "" {
		action = auth.ViewAllTenants
	}
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(action, filter.Tenant), err, validateUsageFilter(filter)); err != nil {
		return webhook.Page[webhook.Usage]{}, err
	}
	// A reused name can belong to another customer.
	filter.OmitsDeletedTenants = principal.Tenant != ""
	return s.store.ListUsage(ctx, filter, paging)
}

func validateUsageFilter(filter webhook.UsageFilter) error {
	if !filter.To.IsZero() && filter.To.Before(filter.From) {
		return apperr.InvalidField("to", "must not be before %s; got %s", filter.From.Format(time.DateOnly), filter.To.Format(time.DateOnly))
	}
	return checkChoice("interval", filter.Interval, webhook.UsageByDay, webhook.UsageByMonth)
}

// ParseUsageFilter parses the parameters from, to and interval, each of which getParameter may return empty.
func ParseUsageFilter(tenant string, getParameter func(name string) string) (webhook.UsageFilter, error) {
	from, fromErr := parseDate("from", getParameter("from"))
	to, toErr := parseDate("to", getParameter("to"))
	return webhook.UsageFilter{Tenant: tenant, From: from, To: to, Interval: webhook.UsageInterval(getParameter("interval"))}, cmp.Or(fromErr, toErr)
}

func parseDate(field, text string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, text)
	if text != "" && (err != nil || date.Unix() < 0) {
		return time.Time{}, apperr.InvalidField(field, "must be a date such as 2027-01-02, from 1970 on; got %.40q", text)
	}
	return date, nil
}
