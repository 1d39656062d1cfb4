package store

import (
	"context"
	"errors"

	"github.com/recapito/recapito/internal/routing"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// maxPreloadedSubscriptions is the most subscriptions of a partition that preloadSubscriptions reads.
const maxPreloadedSubscriptions = 5000

var errNoMatch = errors.New("the tenant does not exist, or has no matching subscription")

// publishToSubscribers stores event in each of tenants that has a matching subscription, and returns a result for
// each. The others get errNoMatch. It bypasses the routing cache, because only a publish detects a stale table.
func (s *Store) publishToSubscribers(ctx context.Context, tenants []string, event *webhook.Publication) []webhook.PublishResult {
	calls := make([]*call, len(tenants))
	for i, tenant := range tenants {
		calls[i] = newCall(s.findPartition(tenant), script.ReadRoutes, tenant)
	}
	s.runAll(ctx, calls)
	s.preloadSubscriptions(ctx, calls)

	encoded := outgoingEvent{Publication: event}
	encoded.encodeOnce()
	results, requests := make([]webhook.PublishResult, len(tenants)), make([]*publishRequest, len(tenants))
	for i, tenant := range tenants {
		requests[i], results[i].Err = s.enqueueIfMatched(ctx, tenant, calls[i], encoded)
	}
	for i, request := range requests {
		if request == nil {
			continue
		}
		switch err := <-request.done; {
		case err != nil:
			results[i].Err = err
		case request.outcomes[0] == record.PublishStaleRoutes: // with fresh routes, this means that the tenant was deleted
			results[i].Err = errNoMatch
		default:
			results[i].Receipt, results[i].Err = s.buildReceipt(ctx, request, &request.events[0], request.outcomes[0])
		}
	}
	return results
}

// preloadSubscriptions caches the subscriptions in the replies of script.ReadRoutes with a few calls, instead of one
// for each tenant.
func (s *Store) preloadSubscriptions(ctx context.Context, calls []*call) {
	versionedUIDs := map[*partition][]string{}
	for _, c := range calls {
		if c.Err != nil || len(c.Reply) == 0 {
			continue
		}
		if uids := listVersionedUIDs(c.Reply); len(versionedUIDs[c.partition])+len(uids) <= maxPreloadedSubscriptions {
			versionedUIDs[c.partition] = append(versionedUIDs[c.partition], uids...)
		}
	}
	for p, uids := range versionedUIDs {
		_, _ = s.loadSubscriptionVersions(ctx, p, uids) // buildSnapshot repeats a failed read, and reports its error
	}
}

func (s *Store) enqueueIfMatched(ctx context.Context, tenant string, routesCall *call, event outgoingEvent) (*publishRequest, error) {
	if routesCall.Err != nil {
		return nil, routesCall.Err
	} else if len(routesCall.Reply) == 0 {
		return nil, errNoMatch
	}
	snapshot, err := s.buildSnapshot(ctx, routesCall.partition, routesCall.Reply)
	if err != nil {
		return nil, err
	}
	for i, route := range snapshot.Routes {
		snapshot.Routes[i].Subscription = s.routes.GetMatcher(route.Subscription)
	}
	request := s.newPublishRequest(ctx, tenant, &routing.Table{Snapshot: snapshot}, true, []outgoingEvent{event})
	if request.events[0].deliveryCount == 0 {
		return nil, errNoMatch
	}
	s.waitForArchiver(ctx, routesCall.partition, request.size)
	s.enqueuePublishRequest(request)
	return request, nil
}
