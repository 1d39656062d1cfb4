package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/recapito/recapito/internal/source"
)

// Constants of the ListOffsets request.
const (
	latestTimestamp, earliestTimestamp = -1, -2
	readCommitted                      = 1
)

// MeasureBacklog returns the lag of the whole group, so that every node reports the same number.
func (c *consumer) MeasureBacklog(ctx context.Context) (backlog source.Backlog, err error) {
	_, partitions, err := c.describeTopic(ctx)
	if err != nil {
		return backlog, err
	}
	committed, err := c.fetchCommittedOffsets(ctx, partitions)
	if err != nil {
		return backlog, fmt.Errorf("read the offsets of group %s: %w", c.group, err)
	}
	starts, err := c.listOffsets(ctx, partitions, earliestTimestamp)
	if err != nil {
		return backlog, err
	}
	ends, err := c.listOffsets(ctx, partitions, latestTimestamp)
	for partition, end := range ends {
		backlog.Count += max(0, end-max(starts[partition], committed[partition]))
	}
	return backlog, err
}

// describeTopic returns the partitions that have a leader, so that an offline one does not stop the others.
func (c *consumer) describeTopic(ctx context.Context) (clusterID string, partitions []int32, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return "", nil, fmt.Errorf("describe topic %s: %w", c.topic, err)
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return "", nil, fmt.Errorf("describe topic %s: %w", c.topic, err)
		}
		for _, partition := range topic.Partitions {
			if partition.Leader >= 0 {
				partitions = append(partitions, partition.Partition)
			}
		}
	}
	if response.ClusterID != nil {
		clusterID = *response.ClusterID
	}
	return clusterID, partitions, nil
}

func (c *consumer) fetchCommittedOffsets(ctx context.Context, partitions []int32) (map[int32]int64, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.Topics = c.group, []kmsg.OffsetFetchRequestTopic{{Topic: c.topic, Partitions: partitions}}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			offsets[partition.Partition] = partition.Offset
		}
	}
	if response.ErrorCode == kerr.GroupIDNotFound.Code { // no member has joined yet
		return offsets, nil
	}
	return offsets, kerr.ErrorForCode(response.ErrorCode)
}

// listOffsets omits a partition that has an error, as during a leader election.
func (c *consumer) listOffsets(ctx context.Context, partitions []int32, timestamp int64) (map[int32]int64, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: c.topic}
	for _, index := range partitions {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = index, timestamp
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{topic}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", c.topic, err)
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 {
				offsets[partition.Partition] = partition.Offset
			}
		}
	}
	return offsets, nil
}
