package store

import (
	"context"
	"errors"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const actionsPerCall = 100

// action is an operation that script.ApplyAction applies to deliveries.
type action string

const (
	redrive       action = "redrive"
	discard       action = "discard"
	resend        action = "resend"
	sendNow       action = "send_now"
	replay        action = "replay"
	replayMissing action = "replay_missing"

	// overBudgetSuffix turns replay or replayMissing into the action that makes dead letters instead of queuing.
	overBudgetSuffix action = "_over_budget"
)

// applyAction also returns the error code for the last delivery that it skipped.
func (s *Store) applyAction(ctx context.Context, action action, refs []ref, dryRun bool) (progress webhook.Progress, rejectionCode string, err error) {
	return s.applyActionOnce(ctx, action, refs, dryRun, "")
}

// applyActionOnce skips the refs that an earlier call with a non-empty operationID has processed. The refs must then
// belong to one tenant and be in order of seq.
func (s *Store) applyActionOnce(ctx context.Context, action action, refs []ref, dryRun bool, operationID string) (progress webhook.Progress, rejectionCode string, err error) {
	for chunk := range slices.Chunk(refs, actionsPerCall) {
		buildCalls := func(refs []ref) []*call {
			return groupRefsIntoCalls(refs, script.ApplyAction, func(p *partition) []any {
				return []any{newToken(), string(action), dryRun, p.getThrottle().Encode(), operationID}
			})
		}
		calls := buildCalls(chunk)
		s.runAll(ctx, calls)
		for _, c := range calls {
			if errors.Is(c.Err, errEventEvicted) {
				inPartition := slices.DeleteFunc(slices.Clone(chunk), func(r ref) bool { return r.partition != c.partition })
				c.Reply, c.Err = s.applyToArchived(ctx, inPartition, dryRun, buildCalls)
			}
			if c.Err != nil {
				return progress, "", c.Err
			}
			c.partition.wakeWorker()
			progress.Count += c.Reply.Int(0)
			progress.Skipped += c.Reply.Int(1)
			rejectionCode, progress.TotalCount = c.Reply.Text(2), max(progress.TotalCount, c.Reply.Int(3))
		}
	}
	return progress, rejectionCode, nil
}

// locateDeliveries returns the refs of the deliveries that exist in the tenant, or in any if tenant is empty.
func (s *Store) locateDeliveries(ctx context.Context, tenant string, ids []string) ([]ref, error) {
	args := []any{tenant}
	var eventIDs, subscriptionUIDs []string
	for _, id := range ids {
		if eventID, uid, ok := record.ParseDeliveryID(id); ok {
			args, eventIDs, subscriptionUIDs = append(args, record.EncodeID(eventID), uid), append(eventIDs, eventID), append(subscriptionUIDs, uid)
		}
	}
	partitions := s.selectPartitions(tenant)
	replies, err := s.runOnEach(ctx, partitions, script.LocateDeliveries, args...)
	var refs []ref
	for n, reply := range replies {
		unresolved := map[string][]int{} // indexes by tenant UID
		for i := range reply {
			if key := reply.Text(i); len(key) == record.TenantUIDSize {
				unresolved[key] = append(unresolved[key], i)
			} else if key != "" {
				refs = append(refs, ref{partition: partitions[n], key: key})
			}
		}
		for tenantUID, indexes := range unresolved {
			archived, err := s.locateArchivedDeliveries(ctx, partitions[n], tenantUID, indexes, eventIDs, subscriptionUIDs)
			if err != nil {
				return nil, err
			}
			refs = append(refs, archived...)
		}
	}
	return refs, err
}

func (s *Store) applyToDelivery(ctx context.Context, action action, tenant, id string, notFound error) error {
	refs, err := s.locateDeliveries(ctx, tenant, []string{id})
	if err != nil {
		return err
	}
	progress, rejectionCode, err := s.applyAction(ctx, action, refs, false)
	if err != nil || progress.Count == 1 {
		return err
	}
	if rejection := scriptErrors[rejectionCode]; rejection != nil {
		return rejection
	}
	return notFound
}

// RedriveDeadLetter sends a dead letter again, with a full retry budget.
func (s *Store) RedriveDeadLetter(ctx context.Context, tenant, id string) error {
	return s.applyToDelivery(ctx, redrive, tenant, id, errDeadLetterNotFound)
}

// DiscardDeadLetter removes a dead letter from the list, and cancels its delivery.
func (s *Store) DiscardDeadLetter(ctx context.Context, tenant, id string) error {
	return s.applyToDelivery(ctx, discard, tenant, id, errDeadLetterNotFound)
}

// ResendDelivery sends a delivery once more. One that is waiting for a retry becomes due now.
func (s *Store) ResendDelivery(ctx context.Context, tenant, id string) error {
	return s.applyToDelivery(ctx, resend, tenant, id, errDeliveryNotFound)
}
