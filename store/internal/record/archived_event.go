package record

import (
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
)

// Limits that Go and Lua share for the archive.
const (
	// ScheduleHorizon is how far off a delivery's due time must be for it to be evicted.
	ScheduleHorizon = time.Minute
	// restoreTimeout is the longest that reading events from the archive may take before restoring them.
	restoreTimeout = 4 * time.Second

	// BacklogThreshold is how many of a subscription's pending deliveries are queued; further ones go to its backlog.
	BacklogThreshold = 2000
	// LowBacklogThreshold replaces it for a failing subscription, and for all when memory is low.
	LowBacklogThreshold = 50
)

// ArchiverOptions is the argument of script.ReadArchiveWork.
type ArchiverOptions struct {
	Token         string
	LeaseDuration time.Duration

	CopyToken string // identifies this call's batch
	MaxEvents int

	// When a tenant's oldest event reaches MaxAge, its events older than MinAge are evicted. If IsMemoryLow,
	// the largest tenants' events older than UrgentAge are too.
	MaxAge, MinAge, UrgentAge time.Duration
	IsMemoryLow               bool

	BacklogThreshold int
}

func (o *ArchiverOptions) fields(c *codec) {
	c.fixed("token", TokenSize, &o.Token)
	c.millis("leaseDuration", 4, &o.LeaseDuration)
	c.fixed("copyToken", TokenSize, &o.CopyToken)
	c.int("maxEvents", 2, &o.MaxEvents)
	c.millis("maxAge", 6, &o.MaxAge)
	c.millis("minAge", 6, &o.MinAge)
	c.millis("urgentAge", 6, &o.UrgentAge)
	c.bool("isMemoryLow", &o.IsMemoryLow)
	c.int("backlogThreshold", 4, &o.BacklogThreshold)
}

// Encode returns the script argument.
func (o *ArchiverOptions) Encode() []byte {
	c := newEncodingCodec(48)
	o.fields(&c)
	return c.encoder
}

// ArchivedEvent holds the Redis records of an event, as an archive block stores them.
type ArchivedEvent struct {
	Event      string   // with all its targets
	IDEntry    string   // its sequence number and receipt; may be empty
	Deliveries []string // one for each target
}

// Encode returns the record for the archive.
func (a *ArchivedEvent) Encode() []byte {
	e := make(Encoder, 0, 2*len(a.Event)+128).VarText(a.Event).VarText(a.IDEntry)
	for _, delivery := range a.Deliveries {
		e = e.VarText(delivery)
	}
	return e
}

// DecodeArchivedEvent reverses Encode. The result does not share the memory of encoded.
func DecodeArchivedEvent(encoded []byte) ArchivedEvent {
	d := Decoder(encoded)
	a := ArchivedEvent{Event: d.VarText(), IDEntry: d.VarText()}
	for d.More() {
		a.Deliveries = append(a.Deliveries, d.VarText())
	}
	return a
}

// EncodePayload returns data in the form that Redis stores: compressed, if that saves more than 1/16.
func EncodePayload(data []byte) []byte {
	if len(data) >= minCompressedSize {
		if compressed := s2.Encode(nil, data); len(compressed) < len(data)-len(data)/16 {
			return compressed
		}
	}
	return data
}

// BacklogPosition returns the delivery's position in its subscription's backlog, or 0 if it is not there.
// The backlog is the ordering queue of the empty key.
func (d *Delivery) BacklogPosition() int64 {
	if !strings.HasPrefix(d.OrderingEntry, "\x00\x00") {
		return 0
	}
	orderIndex, _ := d.OrderingPosition()
	return DecodeSeq(orderIndex)
}
