package service

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// minErasureTextLength rejects a text so short that it occurs in nearly every event.
const minErasureTextLength = 3

// ListEventsOfAllTenants lists the events that have filter.ID or filter.Tag, grouped by tenant.
func (s *Service) ListEventsOfAllTenants(ctx context.Context, principal auth.Principal, filter webhook.EventFilter, paging webhook.Paging) (webhook.Page[webhook.Event], error) {
	paging, err := normalizePaging(paging)
	if err := cmp.Or(principal.Authorize(auth.ViewAllTenants, ""), err, checkEventFilter(&filter)); err != nil {
		return webhook.Page[webhook.Event]{}, err
	}
	if filter.ID == "" && filter.Tag == "" {
		return webhook.Page[webhook.Event]{}, apperr.InvalidField("id", "or tag is required to search all tenants")
	}
	return s.store.ListEventsOfAllTenants(ctx, filter, !principal.CanAccessReservedTenants(), paging)
}

// EraseEvents erases one batch of the events that match filter, which must have a Tag or a Text.
func (s *Service) EraseEvents(ctx context.Context, principal auth.Principal, tenant string, filter webhook.EventFilter, cursor string, dryRun bool) (webhook.Progress, error) {
	if err := cmp.Or(principal.Authorize(auth.EraseEvents, tenant), checkEventFilter(&filter)); err != nil {
		return webhook.Progress{}, err
	}
	if filter.Tag == "" && filter.Text == "" {
		return webhook.Progress{}, apperr.InvalidField("tag", "or q is required to select the events to erase")
	} else if filter.Text != "" && utf8.RuneCountInString(strings.TrimSpace(filter.Text)) < minErasureTextLength {
		return webhook.Progress{}, apperr.InvalidField("q", "is %q; expected at least %d characters to erase by text", filter.Text, minErasureTextLength)
	}
	batch := bulkBatch{
		action: "event.bulk_erased", tenant: tenant, since: filter.Since, until: filter.Until, cursor: cursor, dryRun: dryRun,
		// The tag and the text usually identify the person whose data is erased, so they must not outlive it.
		filter: audit.Details{"type": filter.Type, "has_tag": filter.Tag != "", "has_q": filter.Text != ""},
	}
	return s.runBulkBatch(ctx, principal, batch, func(ctx context.Context, until time.Time) (webhook.Progress, error) {
		filter.Until = until
		return s.store.EraseEvents(ctx, tenant, filter, cursor, dryRun)
	})
}

func checkEventFilter(filter *webhook.EventFilter) error {
	return cmp.Or(
		checkIfSet(webhook.CheckName, "id", filter.ID), checkIfSet(webhook.CheckTypePattern, "type", filter.Type),
		checkIfSet(checkLabel, "tag", filter.Tag), checkIfSet(checkLabel, "q", filter.Text), checkTimeRange(filter.Since, filter.Until),
	)
}

// ParseStatusCode parses the status_code of a delivery filter. It returns 0 for "".
func ParseStatusCode(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	code, err := strconv.Atoi(text)
	if err != nil || code < 100 || code > 999 {
		return 0, apperr.InvalidField("status_code", "is %.20q; expected an HTTP status code from 100 to 999", text)
	}
	return code, nil
}

// ParseHasFailedAttempts parses the has_failed_attempts of a delivery filter. It returns nil for "".
func ParseHasFailedAttempts(text string) (hasFailed *bool, err error) {
	if text == "true" || text == "false" {
		hasFailed = new(text == "true")
	} else if text != "" {
		err = apperr.InvalidField("has_failed_attempts", "is %.20q; expected true or false", text)
	}
	return hasFailed, err
}
