package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

const offsetSize = 4

// ListUnhealthySubscriptions lists the subscriptions that are down, disabled or failing, or have dead letters, in that
// order. The cursor holds an offset for each partition, so a change of health between pages can skip or repeat one.
func (s *Store) ListUnhealthySubscriptions(ctx context.Context, paging webhook.Paging) (page webhook.Page[SubscriptionWithState], err error) {
	partitions, size := s.selectPartitions(""), pageSize(paging)
	offsets := make([]int, len(partitions))
	if paging.Cursor != "" {
		position, err := decodeCursor(paging.Cursor, offsetSize*len(partitions))
		if err != nil {
			return page, err
		}
		for i := range offsets {
			offsets[i] = position.Int(offsetSize)
		}
	}
	candidates, hasMore, err := s.readUnhealthyCandidates(ctx, partitions, offsets, size+1)
	if err != nil {
		return page, err
	}
	slices.SortStableFunc(candidates, func(a, b unhealthyCandidate) int {
		return cmp.Compare(rankSeverity(b.SubscriptionWithState), rankSeverity(a.SubscriptionWithState))
	})
	for _, candidate := range candidates[:min(len(candidates), size)] {
		page.Items, offsets[candidate.partitionIndex] = append(page.Items, candidate.SubscriptionWithState), candidate.nextOffset
	}
	if hasMore || len(candidates) > size {
		var position record.Encoder
		for _, offset := range offsets {
			position = position.Uint(offsetSize, int64(offset))
		}
		page.Next = encodeCursor(position)
	}
	return page, nil
}

type unhealthyCandidate struct {
	SubscriptionWithState
	partitionIndex, nextOffset int
}

// readUnhealthyCandidates reads count entries of each partition. It advances offsets past leading deleted subscriptions.
func (s *Store) readUnhealthyCandidates(ctx context.Context, partitions []*partition, offsets []int, count int) (candidates []unhealthyCandidate, hasMore bool, err error) {
	calls := make([]*call, len(partitions))
	for i, p := range partitions {
		calls[i] = newCall(p, script.ReadUnhealthy, offsets[i], count)
	}
	s.runAll(ctx, calls)
	replies, err := collectReplies(calls)
	for i, rows := range replies {
		hasMore = hasMore || len(rows) == count
		start := offsets[i]
		for j := range rows {
			if len(rows.List(j)) == 0 {
				if offsets[i] == start+j {
					offsets[i]++
				}
				continue
			}
			sub, err := s.decodeUnhealthySubscription(rows.List(j))
			if err != nil {
				return nil, false, err
			}
			candidates = append(candidates, unhealthyCandidate{sub, i, start + j + 1})
		}
	}
	return candidates, hasMore, err
}
