package record

import (
	"crypto/sha1"
	"encoding/hex"
	"strings"
)

// NoDigest stands for an event that was not copied.
var NoDigest = strings.Repeat(" ", 2*sha1.Size)

// ComputeDigest returns the digest that residency.inspect computes for the same records.
func (a *ArchivedEvent) ComputeDigest() string {
	sum := sha1.Sum([]byte(a.Event + strings.Join(a.Deliveries, "")))
	return hex.EncodeToString(sum[:])
}

// FinishedEvents sums up those of a tenant's events that script.EvictEvents deletes without reading them.
type FinishedEvents struct {
	NewCount, MarkedCount int // after the tenant's trimCursor; in its set of unpinned events
	DeliveryCount         int
	ContentBytes          int // of their metadata, payloads and histories
	// RetainedIDs has the sequence number and the record of each event that leaves an idempotency record.
	RetainedIDs Encoder
}

func (f *FinishedEvents) fields(c *codec) {
	c.int("newCount", 4, &f.NewCount)
	c.int("markedCount", 4, &f.MarkedCount)
	c.int("deliveryCount", 4, &f.DeliveryCount)
	c.int("contentBytes", 6, &f.ContentBytes)
	c.rest("retainedIds", new(string(f.RetainedIDs)))
}

// Encode returns the script argument.
func (f *FinishedEvents) Encode() []byte {
	c := newEncodingCodec(24 + len(f.RetainedIDs))
	f.fields(&c)
	return c.encoder
}

// IsFinished reports whether only an operator's action can change the delivery. One that was cancelled in flight
// stays in its ordering queue until its attempt ends.
func (d *Delivery) IsFinished() bool { return !d.Status.IsOpen() && d.OrderingEntry == "" }
