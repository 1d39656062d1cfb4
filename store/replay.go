package store

import (
	"context"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

const replaysPerScan = 1000

// ReplayEvents queues stored events that match the subscription and are not pending for it, oldest first.
// An event whose filter exceeds the cost budget becomes a dead letter, and is included in the count.
// To continue, call it again with the result's Next as the cursor.
func (s *Store) ReplayEvents(ctx context.Context, tenant, subscriptionID string, request webhook.ReplayRequest) (webhook.Progress, error) {
	sub, err := s.readSubscription(ctx, tenant, subscriptionID)
	if err != nil {
		return webhook.Progress{}, err
	} else if sub.Status == webhook.Disabled {
		return webhook.Progress{}, scriptErrors["subscription_disabled"]
	}
	q := scanQuery{since: request.Since, until: request.Until, count: replaysPerScan, ascending: true, withData: sub.Filter != ""}
	if request.Cursor != "" {
		position, err := decodeCursor(request.Cursor, 2*record.SeqSize)
		if err != nil {
			return webhook.Progress{}, err
		}
		q.low, q.high = position.Uint(record.SeqSize), position.Uint(record.SeqSize)
	}
	scanned, err := s.scanEvents(ctx, tenant, q)
	if err != nil {
		return webhook.Progress{}, err
	}

	refsByResult := map[webhook.MatchResult][]ref{}
	matcher := s.routes.GetMatcher(sub.Subscription) // the cached subscription would retain the compiled filter
	for _, e := range scanned.events {
		if !e.Erased && e.IsAcceptedBetween(request.Since, request.Until) {
			result := matcher.Match(&webhook.Candidate{Event: &e.Event})
			refsByResult[result] = append(refsByResult[result], scanned.ref(e, sub.uid))
		}
	}
	action := replay
	if request.OnlyMissing {
		action = replayMissing
	}
	progress, _, err := s.applyActionOnce(ctx, action, refsByResult[webhook.Matched], request.DryRun, request.OperationID)
	var overBudget webhook.Progress
	if err == nil {
		overBudget, _, err = s.applyActionOnce(ctx, action+overBudgetSuffix, refsByResult[webhook.MatchCostExceeded], request.DryRun, request.OperationID)
	}
	progress.Count, progress.TotalCount = progress.Count+overBudget.Count, max(progress.TotalCount, overBudget.TotalCount)
	s.signalChange(tenant, progress.Count*bytesPerRecord)
	if scanned.more {
		if q.high == 0 { // later events are not part of this replay
			q.high = scanned.head
		}
		progress.Next = encodeCursor(record.Encoder(nil).Uint(record.SeqSize, scanned.last().Seq()+1).Uint(record.SeqSize, q.high))
	}
	return progress, err
}
