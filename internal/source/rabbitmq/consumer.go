package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/recapito/recapito/internal/source"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// batchLinger is how long Read waits for more deliveries, which the library hands over one at a time.
	batchLinger   = 2 * time.Millisecond
	closeTimeout  = 2 * time.Second
	prefetchCount = webhook.MaxBatchEvents
)

// consumer implements source.Adapter.
type consumer struct {
	*config
	socket       net.Conn
	connection   *amqp.Connection
	connectionID string
	channel      *amqp.Channel
	closeErrors  <-chan *amqp.Error
	deliveries   <-chan amqp.Delivery

	pending source.PendingList[uint64] // by delivery tag
}

// closeSocketOnCancel interrupts the library's calls, which take no context, until stop is called.
func (c *consumer) closeSocketOnCancel(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

func (c *consumer) subscribe() (err error) {
	if c.channel, err = c.connection.Channel(); err != nil {
		return err
	}
	c.closeErrors = c.channel.NotifyClose(make(chan *amqp.Error, 1))
	if err := c.channel.Qos(prefetchCount, 0, false); err != nil {
		return err
	}
	c.deliveries, err = c.channel.Consume(c.queue, "", false, false, false, false, nil)
	return err
}

func (c *consumer) Read(ctx context.Context, maxWait time.Duration) ([]source.Message, error) {
	for deadline := time.Now().Add(maxWait); ; {
		if err := c.receiveDeliveries(ctx, max(c.pending.ComputeWait(time.Now(), time.Until(deadline)), batchLinger)); err != nil {
			return nil, err
		}
		if messages := c.pending.SelectBatch(time.Now()); len(messages) > 0 || time.Now().After(deadline) {
			return messages, nil
		}
	}
}

// receiveDeliveries waits up to maxWait for a delivery, and adds it and those that follow it to c.pending.
func (c *consumer) receiveDeliveries(ctx context.Context, maxWait time.Duration) error {
	timer := time.NewTimer(maxWait)
	defer timer.Stop()
	for count := 0; ; count++ {
		deliveries := c.deliveries
		if c.pending.Len() > prefetchCount { // in case the broker ignores the prefetch limit
			deliveries = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timer.C:
			return nil
		case delivery, isOpen := <-deliveries:
			if !isOpen {
				return c.getCloseError()
			}
			c.pending.Add(source.Message{Body: delivery.Body, Identity: c.getIdentity(&delivery), CreatedAt: getCreationTime(&delivery)}, delivery.DeliveryTag)
			if count == 0 {
				timer.Reset(batchLinger)
			}
		}
	}
}

// getCreationTime falls back to the time of receipt, so that no message waits for its tenant's publish rate until
// RabbitMQ's acknowledgement timeout. The producer sets the timestamp, and may use milliseconds instead of seconds.
func getCreationTime(delivery *amqp.Delivery) time.Time {
	if now := time.Now(); delivery.Timestamp.Unix() <= 0 || delivery.Timestamp.After(now) {
		return now
	}
	return delivery.Timestamp
}

func (c *consumer) getCloseError() error {
	select {
	case err := <-c.closeErrors:
		if err != nil {
			return fmt.Errorf("the channel was closed: %w", err)
		}
	default:
	}
	return errors.New("the broker cancelled the consumer; the queue may have been deleted")
}

// getIdentity falls back to the delivery tag, which deduplicates only the retries on this connection.
func (c *consumer) getIdentity(delivery *amqp.Delivery) string {
	if delivery.MessageId == "" {
		return fmt.Sprintf("amqp %s %d", c.connectionID, delivery.DeliveryTag)
	}
	return c.name + " " + delivery.MessageId
}

func (c *consumer) Acknowledge(ctx context.Context, outcomes []source.Outcome) error {
	defer c.closeSocketOnCancel(ctx)()
	tags := c.pending.CompleteBatch(time.Now(), outcomes)
	if c.pending.Len() == 0 {
		return c.acknowledgeTag(tags[len(tags)-1], true)
	}
	for _, tag := range tags {
		if err := c.acknowledgeTag(tag, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *consumer) acknowledgeTag(tag uint64, includesEarlier bool) error {
	if err := c.channel.Ack(tag, includesEarlier); err != nil {
		return fmt.Errorf("acknowledge a message: %w", err)
	}
	return nil
}

// MeasureBacklog omits what other nodes have prefetched, which AMQP does not report.
func (c *consumer) MeasureBacklog(ctx context.Context) (source.Backlog, error) {
	defer c.closeSocketOnCancel(ctx)()
	queue, err := c.channel.QueueDeclarePassive(c.queue, false, false, false, false, nil)
	if err != nil {
		return source.Backlog{}, fmt.Errorf("count the messages of queue %s: %w", c.queue, err)
	}
	return source.Backlog{Count: int64(queue.Messages + c.pending.Len())}, nil
}

func (c *consumer) Close() {
	// The broker requeues what is not acknowledged, even if this fails.
	_ = c.connection.CloseDeadline(time.Now().Add(closeTimeout))
	_ = c.socket.Close()
}
