package sqs

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// Limits of SQS. A wait of 0 would select the queue's own setting.
	messagesPerRequest             = 10
	minWaitSeconds, maxWaitSeconds = 1, 20

	maxConcurrency = 16
	// No more messages are received while this many, or this many bytes, are pending.
	maxPendingCount, maxPendingBytes = 5000, 4 * webhook.MaxBatchBytes
)

// consumer implements source.Adapter.
type consumer struct {
	*config
	client      *awssqs.Client
	transport   *http.Transport
	concurrency int       // the number of requests of the next Read
	receivedAt  time.Time // when the last of those requests returned

	pending  source.PendingList[string] // by message id
	receipts map[string]receipt         // of the pending messages, by message id
}

func (c *consumer) Read(ctx context.Context, maxWait time.Duration) ([]source.Message, error) {
	for deadline := time.Now().Add(maxWait); ; {
		if err := c.extendVisibility(ctx); err != nil {
			return nil, err
		}
		if err := c.addPendingMessages(ctx, c.pending.ComputeWait(time.Now(), maxWait)); err != nil {
			return nil, err
		}
		if messages := c.pending.SelectBatch(time.Now()); len(messages) > 0 || c.pending.Len() == 0 || time.Now().After(deadline) {
			return messages, nil
		}
	}
}

// addPendingMessages waits about maxWait for new messages.
func (c *consumer) addPendingMessages(ctx context.Context, maxWait time.Duration) error {
	if c.pending.Len() >= maxPendingCount || c.pending.ByteCount() >= maxPendingBytes {
		select {
		case <-ctx.Done():
		case <-time.After(maxWait):
		}
		return ctx.Err()
	}
	if maxWait == 0 && time.Since(c.receivedAt) < time.Second {
		// An empty queue answers after a second, which would limit how fast the pending messages drain.
		return nil
	}
	waitSeconds := min(max(int32(maxWait/time.Second), minWaitSeconds), maxWaitSeconds)
	if c.concurrency > 1 {
		waitSeconds = minWaitSeconds // an empty response delays the others' messages
	}
	requestedAt := time.Now()
	responses := make([][]types.Message, c.concurrency)
	var group errgroup.Group
	for i := range responses {
		group.Go(func() (err error) {
			responses[i], err = c.receiveMessages(ctx, waitSeconds)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	received, previousByteCount := slices.Concat(responses...), c.pending.ByteCount()
	for _, message := range received {
		// SQS can return a message again even while it is invisible. Only the latest receipt handle deletes it.
		messageID := aws.ToString(message.MessageId)
		if _, isPending := c.receipts[messageID]; !isPending {
			c.pending.Add(c.convertMessage(message), messageID)
		}
		c.receipts[messageID] = receipt{handle: message.ReceiptHandle, hiddenAt: requestedAt}
	}
	c.receivedAt = time.Now()
	c.adjustConcurrency(len(received), c.pending.ByteCount()-previousByteCount)
	return nil
}

func (c *consumer) convertMessage(received types.Message) source.Message {
	message := source.Message{Body: []byte(aws.ToString(received.Body)), Identity: "sqs " + c.url.Path + " " + aws.ToString(received.MessageId)}
	if sentAt, err := strconv.ParseInt(received.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64); err == nil {
		message.CreatedAt = time.UnixMilli(sentAt)
	}
	return message
}

func (c *consumer) isFIFO() bool { return strings.HasSuffix(c.url.Path, ".fifo") }

func (c *consumer) receiveMessages(ctx context.Context, waitSeconds int32) ([]types.Message, error) {
	input := &awssqs.ReceiveMessageInput{
		QueueUrl: &c.queueURL, MaxNumberOfMessages: messagesPerRequest, WaitTimeSeconds: waitSeconds, VisibilityTimeout: int32(c.visibilityTimeout / time.Second),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp},
	}
	if c.isFIFO() {
		// If a response is lost, the SDK's retry gets the same messages. Otherwise their groups wait for the visibility timeout.
		input.ReceiveRequestAttemptId = aws.String(webhook.NewID())
	}
	response, err := c.client.ReceiveMessage(ctx, input)
	if err != nil {
		return nil, wrapError("receive messages", err)
	}
	return response.Messages, nil
}

// adjustConcurrency doubles the number of requests while every response is full. A FIFO queue gets one request at a
// time, because further ones wait in vain while its message groups are in flight.
func (c *consumer) adjustConcurrency(messageCount, byteCount int) {
	isFull := messageCount == c.concurrency*messagesPerRequest
	switch {
	case c.isFIFO():
	case isFull && byteCount <= webhook.MaxBatchBytes/2:
		c.concurrency = min(2*c.concurrency, maxConcurrency)
	default:
		c.concurrency = max(c.concurrency/2, 1)
	}
}

// Acknowledge deletes the messages that are done. The others stay invisible, because each receive counts towards the
// queue's maxReceiveCount.
func (c *consumer) Acknowledge(ctx context.Context, outcomes []source.Outcome) error {
	var handles []*string
	for _, messageID := range c.pending.CompleteBatch(time.Now(), outcomes) {
		handles = append(handles, c.receipts[messageID].handle)
		delete(c.receipts, messageID)
	}
	return c.deleteMessages(ctx, handles)
}

func (c *consumer) MeasureBacklog(ctx context.Context) (backlog source.Backlog, err error) {
	names := []types.QueueAttributeName{types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesNotVisible}
	response, err := c.client.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{QueueUrl: &c.queueURL, AttributeNames: names})
	if err != nil {
		return backlog, wrapError("read the queue's attributes", err)
	}
	for _, name := range names {
		count, _ := strconv.ParseInt(response.Attributes[string(name)], 10, 64) // 0 if a compatible service omits it
		backlog.Count += count
	}
	return backlog, nil
}

func (c *consumer) Close() { c.transport.CloseIdleConnections() }
