package store

import (
	"context"
	"math"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/redisconn"
	"github.com/recapito/recapito/store/internal/script"
)

// bucketRange is a series of buckets that ends with the current one.
type bucketRange struct {
	list        string
	minutesEach int
	count       int
}

var (
	lastHours = bucketRange{list: "minutes", minutesEach: 1, count: record.MinuteBucketCount}
	lastWeek  = bucketRange{list: "hours", minutesEach: 60, count: record.HourBucketCount}
	lastDay   = bucketRange{list: "hours", minutesEach: 60, count: 24}
)

// GetStats returns the statistics of a subscription, of a tenant, or of all tenants if tenant is empty, oldest first.
func (s *Store) GetStats(ctx context.Context, tenant, subscriptionID string, resolution webhook.Resolution) ([]webhook.Bucket, error) {
	sp := lastHours
	if resolution == webhook.ByHour {
		sp = lastWeek
	}
	args := []any{sp.list, sp.count, tenant}
	if subscriptionID != "" {
		if _, err := s.readSubscription(ctx, tenant, subscriptionID); err != nil {
			return nil, err
		}
		args = append(args, subscriptionID)
	}
	replies, err := s.runOnEach(ctx, s.selectPartitions(tenant), script.ReadStats, args...)
	if err != nil {
		return nil, err
	}
	var rows redisconn.Reply
	for _, r := range replies {
		rows = append(rows, r.List(1).List(0)...)
	}
	return sp.sum(replies[0].Int(0), rows), nil
}

// GetActivity returns the last 24 hours of each subscription.
func (s *Store) GetActivity(ctx context.Context, tenant string, subscriptionIDs []string) (map[string][]webhook.Bucket, error) {
	args := []any{lastDay.list, lastDay.count, tenant}
	for _, id := range subscriptionIDs {
		args = append(args, id)
	}
	r, err := s.run(ctx, s.findPartition(tenant), script.ReadStats, args...)
	if err != nil {
		return nil, err
	}
	activity := make(map[string][]webhook.Bucket, len(subscriptionIDs))
	for i, id := range subscriptionIDs {
		activity[id] = lastDay.sum(r.Int(0), r.List(1).List(i))
	}
	return activity, nil
}

// sum aggregates stored rows (minute, delivered, failed, dead, total latency, maximum latency) into buckets.
func (sp bucketRange) sum(presentMinute int, rows redisconn.Reply) []webhook.Bucket {
	first := presentMinute/sp.minutesEach - sp.count + 1
	buckets, totalMS := make([]webhook.Bucket, sp.count), make([]int, sp.count)
	for n := range rows {
		row := rows.List(n)
		if i := row.Int(0)/sp.minutesEach - first; i >= 0 && i < sp.count {
			b := &buckets[i]
			b.Delivered, b.Failed, b.Dead = b.Delivered+row.Int(1), b.Failed+row.Int(2), b.Dead+row.Int(3)
			totalMS[i], b.MaxLatencyMS = totalMS[i]+row.Int(4), max(b.MaxLatencyMS, row.Int(5))
		}
	}
	for i := range buckets {
		b := &buckets[i]
		b.Start = time.Unix(int64((first+i)*sp.minutesEach)*60, 0).UTC()
		b.MeanLatencyMS = math.Round(10*float64(totalMS[i])/float64(max(b.Delivered+b.Failed, 1))) / 10
	}
	return buckets
}
