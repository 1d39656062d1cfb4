package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	partitionRetryDelay = time.Second
	leaveTimeout        = 2 * time.Second
)

// consumer implements source.Adapter.
type consumer struct {
	*config
	client    *kgo.Client
	clusterID string
	records   []*kgo.Record // of the last Read, including those that are not messages
}

// isMessage is false for a transaction marker and for a tombstone.
func isMessage(record *kgo.Record) bool { return !record.Attrs.IsControl() && record.Value != nil }

func (c *consumer) Read(ctx context.Context, maxWait time.Duration) ([]source.Message, error) {
	pollCtx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	fetches := c.client.PollRecords(pollCtx, webhook.MaxBatchEvents)
	for _, failure := range fetches.Errors() {
		// After the broker has lost records, the client resumes by itself where the logs diverge.
		_, isDataLoss := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		if isTimeout := pollCtx.Err() != nil && errors.Is(failure.Err, pollCtx.Err()); !isDataLoss && !isTimeout {
			return nil, fmt.Errorf("consume topic %s in group %s: %w", c.topic, c.group, failure.Err)
		}
	}
	c.records = fetches.Records()
	var messages []source.Message
	for _, record := range c.records {
		if isMessage(record) {
			// The timestamp distinguishes the records of a recreated topic, whose offsets repeat.
			identity := fmt.Sprintf("kafka %s %s %d %d %d", c.clusterID, c.topic, record.Partition, record.Offset, record.Timestamp.UnixMilli())
			messages = append(messages, source.Message{Body: record.Value, Identity: identity, CreatedAt: record.Timestamp})
		}
	}
	if len(messages) == 0 {
		return nil, c.Acknowledge(ctx, nil)
	}
	return messages, nil
}

// Acknowledge commits each partition up to its first message that is not done, and rewinds the partition to that one.
// The later messages are read again, and deduplicated by their identity.
func (c *consumer) Acknowledge(ctx context.Context, outcomes []source.Outcome) error {
	defer c.client.AllowRebalance()
	var finished []*kgo.Record
	rewinds := map[int32]kgo.EpochOffset{}
	for _, record := range c.records {
		outcome := source.Done
		if isMessage(record) {
			outcome, outcomes = outcomes[0], outcomes[1:]
		}
		if _, isRewound := rewinds[record.Partition]; isRewound {
			continue
		}
		if outcome == source.Done {
			finished = append(finished, record)
		} else {
			rewinds[record.Partition] = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset}
		}
	}
	c.records = nil
	if len(finished) > 0 {
		if err := c.client.CommitRecords(ctx, finished...); err != nil {
			return fmt.Errorf("commit the offsets of group %s: %w", c.group, err)
		}
	}
	if len(rewinds) > 0 {
		partitions := map[string][]int32{c.topic: slices.Collect(maps.Keys(rewinds))}
		c.client.PauseFetchPartitions(partitions)
		c.client.SetOffsets(map[string]map[int32]kgo.EpochOffset{c.topic: rewinds})
		time.AfterFunc(partitionRetryDelay, func() { c.client.ResumeFetchPartitions(partitions) })
	}
	return nil
}

func (c *consumer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	c.client.AllowRebalance()
	_ = c.client.LeaveGroupContext(ctx) // if this fails, the session times out
	c.client.Close()
}
