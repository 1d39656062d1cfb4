package record

import (
	"time"

	"github.com/recapito/recapito/internal/webhook"
)

// Delivery is the stored record of a delivery.
type Delivery struct {
	Status             webhook.DeliveryStatus
	DeadReason         webhook.DeadReason
	SplitLevel         int       // of a pending delivery; see ComputeSplitLevel
	AttemptCount       int       // of all attempts, including those before a redrive
	Failures           int       // counted against the current retry limit
	PendingResendCount int       // resends requested while it may have been in flight
	At                 time.Time // when it is due, or when it became a dead letter
	SubscriptionID     string
	OrderingEntry      string // its member in an ordering queue, or ""
	LastError          string
	History            string // see AppendHistory
}

func (d *Delivery) fields(c *codec) {
	enumField(c, "status", DeliveryStatuses, &d.Status)
	if d.Status == webhook.Dead { // no delivery needs both, so they share a byte
		enumField(c, "deadReason", DeadReasons, &d.DeadReason)
	} else {
		c.int("deadReason", 1, &d.SplitLevel)
	}
	c.int("attemptCount", 3, &d.AttemptCount)
	c.int("failureCount", 1, &d.Failures)
	c.int("pendingResendCount", 1, &d.PendingResendCount)
	c.time("at", &d.At)
	c.text("subscriptionId", 1, &d.SubscriptionID)
	c.text("orderingEntry", 2, &d.OrderingEntry)
	c.text("lastError", 2, &d.LastError)
	c.rest("history", &d.History)
}

// DecodeDelivery decodes a stored delivery.
func DecodeDelivery(encoded string) (d Delivery) {
	c := newDecodingCodec(encoded)
	d.fields(&c)
	return d
}

// Encode returns the stored form of the delivery.
func (d *Delivery) Encode() []byte {
	c := newEncodingCodec(64 + len(d.LastError) + len(d.History))
	d.fields(&c)
	return c.encoder
}

// OrderingPosition returns the delivery's index in its ordering key's queue, and when it joined that queue.
// OrderingEntry must not be empty.
func (d *Delivery) OrderingPosition() (orderIndex string, enqueuedAt time.Time) {
	position := Decoder(d.OrderingEntry[len(d.OrderingEntry)-SeqSize-TimeSize-SeqSize:])
	return position.Raw(SeqSize), position.Time()
}
