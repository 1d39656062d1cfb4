package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/routing"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// outgoingEvent is an event that is being published.
type outgoingEvent struct {
	*webhook.Publication
	record.EncodedEvent
	fingerprint   string
	deliveryCount int
	header        []byte
}

func (e *outgoingEvent) encodeOnce() {
	if e.fingerprint == "" {
		e.EncodedEvent, e.fingerprint = record.EncodeEvent(e.Publication), record.NewFingerprint(e.Publication)
	}
}

// Publish stores events in order, each with a delivery for every matching subscription, and returns when they are
// on disk. With an error, it returns the receipts of the events before the one that failed.
func (s *Store) Publish(ctx context.Context, tenant string, events []*webhook.Publication) ([]webhook.Receipt, error) {
	started := time.Now()
	remaining := make([]outgoingEvent, len(events))
	for i, e := range events {
		remaining[i] = outgoingEvent{Publication: e}
	}
	receipts := make([]webhook.Receipt, 0, len(events))
	var stale *routing.Table
	for len(remaining) > 0 {
		// Loading the routes creates the tenant. The cached routes of a deleted tenant are rejected as stale.
		if remaining[0].RequiresTenant && (stale != nil || !s.routes.Contains(tenant)) {
			if _, err := s.GetTenant(ctx, tenant); err != nil {
				return receipts, err
			}
		}
		routes, err := s.routes.Get(ctx, tenant, stale)
		if err != nil {
			return receipts, err
		}
		request := s.newPublishRequest(ctx, tenant, routes, !routes.RequestedAt.Before(started), remaining)
		s.waitForArchiver(ctx, s.findPartition(tenant), request.size)
		s.enqueuePublishRequest(request)
		for i := len(request.events); i < len(remaining); i++ {
			remaining[i].encodeOnce() // in parallel with the call
		}
		if err := <-request.done; err != nil {
			return receipts, err
		}
		for _, outcome := range request.outcomes {
			if outcome == record.PublishStaleRoutes {
				stale = routes
				break
			}
			receipt, err := s.buildReceipt(ctx, request, &remaining[0], outcome)
			if err != nil {
				return receipts, err
			}
			receipts, remaining = append(receipts, receipt), remaining[1:]
		}
	}
	return receipts, nil
}

// newPublishRequest routes as many of the events as fit in one call.
func (s *Store) newPublishRequest(ctx context.Context, tenant string, routes *routing.Table, routesAreFresh bool, events []outgoingEvent) *publishRequest {
	request := &publishRequest{ctx: ctx, tenant: tenant, done: make(chan error, 1)}
	for i := 0; i < len(events) && !request.size.isFull(); i++ {
		e := &events[i]
		e.encodeOnce()
		targets, overBudgetTargets := routes.Match(&e.Event)
		if overBudgetCount := len(overBudgetTargets) / record.SubscriptionUIDSize; overBudgetCount > 0 {
			s.filterLog.Warn().Str("tenant", tenant).Str("event_id", e.ID).Int("subscriptions", overBudgetCount).
				Msg("filters exceeded the cost budget, so their deliveries are dead letters; simplify the filters")
		}
		e.deliveryCount = len(targets) / record.SubscriptionUIDSize
		header := record.PublishHeader{
			TenantUID: routes.TenantUID, RoutesVersion: routes.Version, RoutesAreFresh: routesAreFresh,
			IsExempt: webhook.IsReservedTenant(tenant), IgnoresPublishRate: e.IgnoresPublishRate,
			Targets: targets, OverBudgetTargets: overBudgetTargets,
			EncodedID: e.EncodedID, IdempotencyKey: e.IdempotencyKey, FollowsPrevious: i > 0,
			Receipt: record.EncodeReceipt(e.Publication, e.fingerprint, e.deliveryCount), Metadata: e.Metadata,
		}
		e.header, request.events = header.Encode(), events[:i+1]
		request.size.add(batchSize{records: 1 + e.deliveryCount, bytes: len(e.Payload)})
	}
	return request
}

// buildReceipt interprets the script's outcome for an event: a status code, a rejection for lack of memory or for
// the tenant's publish rate, or the stored receipt of a duplicate.
func (s *Store) buildReceipt(ctx context.Context, request *publishRequest, e *outgoingEvent, outcome any) (webhook.Receipt, error) {
	switch outcome {
	case record.PublishStored:
		return webhook.Receipt{ID: e.ID, Type: e.Type, Timestamp: e.Timestamp, Deliveries: e.deliveryCount}, nil
	case record.PublishConflict:
		return webhook.Receipt{}, errIDConflict
	}
	if rejection, ok := outcome.([]any); ok {
		if err := parsePublishRateRejection(request.tenant, rejection); err != nil {
			return webhook.Receipt{}, err
		}
		err := request.throttle.newRejection(redisconn.Reply(rejection).Int(0), redisconn.Reply(rejection).Text(1))
		return webhook.Receipt{}, s.translateSettingNamesInError(err)
	}
	receipt := record.DecodeReceipt(e.Publication, outcome.(string))
	if receipt.Timestamp == "" { // the caller repeated a generated id, whose receipt has no timestamp
		original, _, err := s.findEvent(ctx, request.tenant, receipt.ID)
		if err != nil {
			return receipt, err
		}
		receipt.Timestamp = original.Timestamp
	}
	return receipt, nil
}

// loadRoutes reads the tenant's subscriptions for the routing cache. It creates the tenant if necessary, unless
// its events would be rejected.
func (s *Store) loadRoutes(ctx context.Context, tenant string) (routing.Snapshot, error) {
	p := s.findPartition(tenant)
	mayCreate := p.getThrottle().getPressure() != Rejecting || webhook.IsReservedTenant(tenant)
	reply, err := s.run(ctx, p, script.OpenTenant, newToken(), tenant, mayCreate)
	if err != nil {
		return routing.Snapshot{}, err
	}
	s.signals.recordGrowth(bytesPerTenant) // it may be new
	return s.buildSnapshot(ctx, p, reply)
}

// listVersionedUIDs returns the subscriptions in a reply of script.OpenTenant or script.ReadRoutes.
func listVersionedUIDs(reply redisconn.Reply) []string {
	versionedUIDs := make([]string, len(reply.List(2)))
	for i := range versionedUIDs {
		versionedUIDs[i] = reply.List(2).Text(i)
	}
	return versionedUIDs
}

// buildSnapshot loads the subscriptions in a reply of script.OpenTenant or script.ReadRoutes.
func (s *Store) buildSnapshot(ctx context.Context, p *partition, reply redisconn.Reply) (routing.Snapshot, error) {
	subscriptions, err := s.loadSubscriptionVersions(ctx, p, listVersionedUIDs(reply))
	if err != nil {
		return routing.Snapshot{}, err
	}
	snapshot := routing.Snapshot{TenantUID: reply.Text(0), Version: reply.Text(1)}
	for _, sub := range subscriptions {
		if sub == nil {
			continue
		} else if sub.decryptErr != nil {
			return routing.Snapshot{}, sub.decryptErr
		}
		if !sub.SkipsEvents {
			snapshot.Routes = append(snapshot.Routes, routing.Route{UID: sub.uid, Subscription: sub.Subscription})
		}
	}
	return snapshot, nil
}
