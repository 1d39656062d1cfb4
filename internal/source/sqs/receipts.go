package sqs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

// receipt is the latest receive of a pending message.
type receipt struct {
	handle   *string
	hiddenAt time.Time // when its visibility timeout last started
}

// extendVisibility restarts each visibility timeout of which a third has passed. The remainder, 20 seconds by default,
// covers a publish that times out and the loop's backoff.
//
// It ignores the failure of a single entry, as after SQS's limit of 12 hours: that message is received again.
func (c *consumer) extendVisibility(ctx context.Context) error {
	var handles []*string
	now := time.Now()
	for messageID, pending := range c.receipts {
		if now.Sub(pending.hiddenAt) >= c.visibilityTimeout/3 {
			handles, c.receipts[messageID] = append(handles, pending.handle), receipt{handle: pending.handle, hiddenAt: now}
		}
	}
	return runInChunks(handles, func(chunk []*string) error {
		entries := make([]types.ChangeMessageVisibilityBatchRequestEntry, len(chunk))
		for i, handle := range chunk {
			entries[i] = types.ChangeMessageVisibilityBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: handle, VisibilityTimeout: int32(c.visibilityTimeout / time.Second)}
		}
		if _, err := c.client.ChangeMessageVisibilityBatch(ctx, &awssqs.ChangeMessageVisibilityBatchInput{QueueUrl: &c.queueURL, Entries: entries}); err != nil {
			return wrapError("extend the visibility timeout", err)
		}
		return nil
	})
}

// deleteMessages ignores an outdated receipt handle: another node has that message, and publishes it as a duplicate.
func (c *consumer) deleteMessages(ctx context.Context, handles []*string) error {
	return runInChunks(handles, func(chunk []*string) error {
		entries := make([]types.DeleteMessageBatchRequestEntry, len(chunk))
		for i, handle := range chunk {
			entries[i] = types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: handle}
		}
		response, err := c.client.DeleteMessageBatch(ctx, &awssqs.DeleteMessageBatchInput{QueueUrl: &c.queueURL, Entries: entries})
		if err != nil {
			return wrapError("delete messages", err)
		}
		for _, failure := range response.Failed {
			if code := aws.ToString(failure.Code); code != "ReceiptHandleIsInvalid" {
				return fmt.Errorf("delete messages: %d of %d failed, one with %s", len(response.Failed), len(entries), code)
			}
		}
		return nil
	})
}

// runInChunks calls send concurrently, with as many receipt handles as one request can have.
func runInChunks(handles []*string, send func(chunk []*string) error) error {
	var group errgroup.Group
	group.SetLimit(maxConcurrency)
	for chunk := range slices.Chunk(handles, messagesPerRequest) {
		group.Go(func() error { return send(chunk) })
	}
	return group.Wait()
}
