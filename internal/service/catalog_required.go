package service

import (
	"context"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// loadCatalog returns the catalog by which to check typeCount event types. If Config.RequireEventTypes would reject
// one, it bypasses the cache, because another node may just have added that type.
func (s *Service) loadCatalog(ctx context.Context, typeCount int, getType func(index int) string) (catalog, error) {
	entries, err := s.catalog.get(ctx)
	if err != nil || !s.config.RequireEventTypes {
		return entries, err
	}
	for i := range typeCount {
		if eventType := getType(i); eventType != "" && entries[eventType] == nil {
			return s.catalog.reload(ctx)
		}
	}
	return entries, nil
}

// checkInCatalog applies Config.RequireEventTypes.
func (s *Service) checkInCatalog(entries catalog, field, eventType string) error {
	if !s.config.RequireEventTypes || entries[eventType] != nil {
		return nil
	}
	err := apperr.InvalidField(field, "%q is not in the catalog of event types, and the server has --require-event-types; correct the name, or add it to the catalog", eventType)
	err.Code = "unknown_event_type"
	return err
}

// checkSubscribedTypes applies Config.RequireEventTypes to the exact types that a subscription has added, so that it
// remains editable after one of its types is removed from the catalog. Notices are not in the catalog.
func (s *Service) checkSubscribedTypes(ctx context.Context, subscription *webhook.Subscription, before webhook.Settings) error {
	if !s.config.RequireEventTypes || webhook.IsReservedTenant(subscription.Tenant) {
		return nil
	}
	added := slices.DeleteFunc(slices.Clone(subscription.EventTypes), func(pattern string) bool {
		return strings.HasSuffix(pattern, "*") || slices.Contains(before.EventTypes, pattern)
	})
	entries, err := s.loadCatalog(ctx, len(added), func(i int) string { return added[i] })
	for i := 0; i < len(added) && err == nil; i++ {
		err = s.checkInCatalog(entries, "event_types", added[i])
	}
	return err
}
