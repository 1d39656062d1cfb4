package store

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/archive"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const (
	tenantsPerStep, tenantStepsPerCall = 500, 4
	tenantEntrySize                    = record.TimeSize + record.TenantUIDSize
)

// selectTenantRefs returns the first count tenants below upperBound that pass selectMatches, which gets them in bounded
// steps. next is the list entry of the last tenant that the result covers, or "" if it covers all.
func (s *Store) selectTenantRefs(ctx context.Context, hasDeadLetters bool, upperBound string, count int, selectMatches func([]ref) ([]ref, error)) (matches []ref, next string, err error) {
	for range tenantStepsPerCall {
		var listed []ref
		if listed, next, err = s.listTenantRefs(ctx, webhook.TenantFilter{HasDeadLetters: hasDeadLetters}, upperBound, tenantsPerStep); err == nil && len(listed) > 0 {
			listed, err = selectMatches(listed)
		}
		if err != nil {
			return nil, "", err
		}
		if matches = append(matches, listed...); len(matches) > count {
			return matches[:count], matches[count-1].key, nil
		} else if upperBound = "(" + next; next == "" {
			break
		}
	}
	return matches, next, nil
}

// matchTenantsInRedis returns the set of the tenants that script.FilterTenants selects.
func (s *Store) matchTenantsInRedis(ctx context.Context, tenants []ref, field, value string) (map[ref]bool, error) {
	calls := groupRefsIntoCalls(tenants, script.FilterTenants, func(*partition) []any { return []any{field, value} })
	s.runAll(ctx, calls)
	isMatch := map[ref]bool{}
	for _, c := range calls {
		if c.Err != nil {
			return nil, c.Err
		}
		for i := range c.Reply {
			isMatch[ref{partition: c.partition, key: c.Reply.Text(i)}] = true
		}
	}
	return isMatch, nil
}

func (s *Store) selectTenantsByName(ctx context.Context, tenants []ref, text string) ([]ref, error) {
	isMatch, err := s.matchTenantsInRedis(ctx, tenants, "name", strings.ToLower(text))
	return slices.DeleteFunc(tenants, func(r ref) bool { return !isMatch[r] }), err
}

// selectTenantsByEvent keeps the tenants that have an event with the filter's id or, if it has none, its tag.
func (s *Store) selectTenantsByEvent(ctx context.Context, tenants []ref, filter webhook.EventFilter) ([]ref, error) {
	field, value := "tag", filter.Tag
	if filter.ID != "" {
		field, value = "id", record.EncodeID(filter.ID)
	}
	isMatch, err := s.matchTenantsInRedis(ctx, tenants, field, value)
	if err != nil {
		return nil, err
	}
	getID := func(r ref) archive.TenantID { return r.partition.toTenantID(r.key[record.TimeSize:]) }
	var archived []archive.TenantID
	if s.config.Archive != nil {
		ids := make([]int64, len(tenants))
		for i, r := range tenants {
			ids[i] = int64(getID(r))
		}
		archived, err = queryArchive(ctx, s, func(db *archive.Archive) ([]archive.TenantID, error) {
			return db.FilterTenants(ctx, ids, filter.ID, filter.Tag)
		})
	}
	return slices.DeleteFunc(tenants, func(r ref) bool { return !isMatch[r] && !slices.Contains(archived, getID(r)) }), err
}

// ListEventsOfAllTenants lists events by filter.ID or filter.Tag, one of which must be set. It goes tenant by tenant,
// from the newest. A cursor is a tenant's list entry, followed by a cursor in its events if they are partly listed.
func (s *Store) ListEventsOfAllTenants(ctx context.Context, filter webhook.EventFilter, hideReserved bool, paging webhook.Paging) (page webhook.Page[webhook.Event], err error) {
	position, err := base64.RawURLEncoding.DecodeString(paging.Cursor)
	if err != nil || len(position) > 0 && len(position) < tenantEntrySize {
		return page, errInvalidCursor
	}
	upperBound, firstEntry, firstCursor := "+", "", ""
	if len(position) == tenantEntrySize {
		upperBound = "(" + string(position)
	} else if len(position) > 0 {
		firstEntry, firstCursor = string(position[:tenantEntrySize]), string(position[tenantEntrySize:])
		upperBound = "[" + firstEntry
	}
	refs, next, err := s.selectTenantRefs(ctx, false, upperBound, min(pageSize(paging), defaultPageSize), func(tenants []ref) ([]ref, error) {
		return s.selectTenantsByEvent(ctx, tenants, filter)
	})
	if err != nil {
		return page, err
	}
	tenants, entries, err := s.readTenants(ctx, refs, hideReserved)
	page.Next = encodeCursor(next)
	for i := 0; i < len(tenants) && err == nil; i++ {
		rest := webhook.Paging{Limit: pageSize(paging) - len(page.Items)}
		if rest.Limit == 0 {
			page.Next = encodeCursor(entries[i-1])
			break
		} else if entries[i] == firstEntry {
			rest.Cursor = firstCursor
		}
		var part webhook.Page[webhook.Event]
		part, err = s.ListEvents(ctx, tenants[i].Name, filter, rest)
		if page.Items = append(page.Items, part.Items...); part.Next != "" {
			page.Next = encodeCursor(entries[i] + part.Next)
			break
		}
	}
	return page, err
}
