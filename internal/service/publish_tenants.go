package service

import (
	"context"
	"sync"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/webhook"
)

// PublishAcrossTenants stores up to webhook.MaxBatchEvents events of any tenants, and returns a result for each.
//
// An event that is invalid, or whose id conflicts, fails alone. Any other failure, such as apperr.Throttled or
// apperr.Unavailable, also fails the later events of the same tenant, so that a retry keeps the tenant's order.
// With an error, no event is stored.
func (s *Service) PublishAcrossTenants(ctx context.Context, principal auth.Principal, events []webhook.TenantEvent) ([]webhook.PublishResult, error) {
	if err := principal.Authorize(auth.PublishAllTenants, ""); err != nil {
		return nil, err
	}
	if err := checkBatchLength(len(events)); err != nil {
		return nil, err
	}
	schemas, err := s.loadCatalog(ctx, len(events), func(i int) string { return events[i].Type })
	if err != nil {
		s.reportPublish(nil, err)
		return nil, err
	}
	acceptedAt := nowUTC()
	results := make([]webhook.PublishResult, len(events))
	for i := range events {
		results[i].Err = s.checkTenantEvent(principal, &events[i], acceptedAt, schemas)
	}
	s.storeTenantEvents(ctx, events, results, acceptedAt)
	return results, nil
}

func (s *Service) checkTenantEvent(principal auth.Principal, event *webhook.TenantEvent, acceptedAt time.Time, schemas catalog) error {
	switch {
	case event.ParseErr != nil:
		return event.ParseErr
	case event.Tenant == "":
		return apperr.InvalidField("tenant", "is required: set it to the name of the tenant that the event belongs to")
	case webhook.IsReservedTenant(event.Tenant):
		return apperr.InvalidField("tenant", "is %.128q, but names that start with _ are reserved for Recapito's own notices", event.Tenant)
	}
	if err := principal.Authorize(auth.PublishEvents, event.Tenant); err != nil {
		return err
	}
	return s.checkEvent(&event.PublishRequest, acceptedAt, schemas)
}

// storeTenantEvents stores the events whose result has no error yet, and fills in their results.
func (s *Service) storeTenantEvents(ctx context.Context, events []webhook.TenantEvent, results []webhook.PublishResult, acceptedAt time.Time) {
	requests := make([]webhook.PublishRequest, len(events))
	indexesByTenant := map[string][]int{}
	for i := range events {
		if results[i].Err == nil {
			requests[i] = events[i].PublishRequest
			indexesByTenant[events[i].Tenant] = append(indexesByTenant[events[i].Tenant], i)
		}
	}
	publications := s.buildPublications(ctx, requests, acceptedAt)
	// Concurrent publishes share Redis calls, and a slow partition delays only its own tenants.
	var group sync.WaitGroup
	for tenant, indexes := range indexesByTenant {
		group.Go(func() { s.storeInOrder(ctx, tenant, publications, indexes, results) })
	}
	group.Wait()

	receipts := make([]webhook.Receipt, 0, len(results))
	for _, result := range results {
		if result.Err == nil {
			receipts = append(receipts, result.Receipt)
		} else {
			s.reportPublish(nil, result.Err)
		}
	}
	s.reportPublish(receipts, nil)
}

// storeInOrder stores one tenant's publications, which are at indexes, and writes their results to the same indexes.
func (s *Service) storeInOrder(ctx context.Context, tenant string, publications []*webhook.Publication, indexes []int, results []webhook.PublishResult) {
	selected := make([]*webhook.Publication, len(indexes))
	for i, index := range indexes {
		selected[i] = publications[index]
	}
	for len(indexes) > 0 {
		receipts, err := s.store.Publish(ctx, tenant, selected)
		for i, receipt := range receipts {
			results[indexes[i]].Receipt = receipt
		}
		failedCount := len(indexes) - len(receipts)
		if apperr.HasKind(err, apperr.Conflict) {
			failedCount = 1
		}
		doneCount := len(receipts) + failedCount
		for _, index := range indexes[len(receipts):doneCount] {
			results[index].Err = err
		}
		indexes, selected = indexes[doneCount:], selected[doneCount:]
	}
}

func (s *Service) reportPublish(receipts []webhook.Receipt, err error) {
	if s.config.OnPublish != nil {
		s.config.OnPublish(receipts, err)
	}
}

func checkBatchLength(eventCount int) error {
	switch {
	case eventCount == 0:
		return apperr.InvalidField("events", "must contain at least one event")
	case eventCount > webhook.MaxBatchEvents:
		return webhook.ErrBatchTooLong
	}
	return nil
}
