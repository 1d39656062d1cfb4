package record

import (
	"fmt"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/recapito/recapito/internal/webhook"
)

// minCompressedSize is the data size in bytes below which compression is not worth its CPU time.
const minCompressedSize = 512

// storedEvent is the record that Lua writes for an event.
type storedEvent struct {
	acceptedAt time.Time
	chunk      int // the number of the hash that has the payload
	erased     bool
	metadata   string // an eventMetadata
	targets    string
}

func (e *storedEvent) fields(c *codec) {
	c.time("acceptedAt", &e.acceptedAt)
	c.int("chunk", 4, &e.chunk)
	c.bool("erased", &e.erased)
	c.text("metadata", 2, &e.metadata)
	c.rest("targets", &e.targets)
}

// eventMetadata is the immutable part of an event. The timestamp and the trace parent, which only Go reads, follow it.
type eventMetadata struct {
	dataSize, payloadSize int    // before and after compression
	options               string // an eventOptions, or "" if all are unset
	hasCallerID           bool
	encodedID, eventType  string
}

func (m *eventMetadata) fields(c *codec) {
	c.int("dataSize", 4, &m.dataSize)
	c.int("payloadSize", 4, &m.payloadSize)
	c.text("options", 2, &m.options)
	c.bool("hasCallerId", &m.hasCallerID)
	c.text("id", 1, &m.encodedID)
	c.text("eventType", 1, &m.eventType)
}

type eventOptions struct {
	deliverAt      time.Time
	orderingKey    string
	tags           string // each with a 2-byte length prefix
	idempotencyKey string
	// originalAcceptedAt is "", or the packed acceptance time of a backdated event; see Event.LoggedAt.
	originalAcceptedAt string
}

func (o *eventOptions) fields(c *codec) {
	c.time("deliverAt", &o.deliverAt)
	c.text("orderingKey", 2, &o.orderingKey)
	c.text("tags", 2, &o.tags)
	c.text("idempotencyKey", 2, &o.idempotencyKey)
	c.rest("originalAcceptedAt", &o.originalAcceptedAt)
}

// EncodedEvent is an event in the form that the scripts take.
type EncodedEvent struct {
	EncodedID, Metadata string
	Payload             []byte
}

// EncodeEvent encodes the event, and compresses its data if that saves more than 1/16.
func EncodeEvent(e *webhook.Publication) EncodedEvent {
	payload := EncodePayload(e.Data)
	metadata := eventMetadata{
		dataSize: len(e.Data), payloadSize: len(payload), options: encodeOptions(e),
		hasCallerID: e.HasCallerID, encodedID: EncodeID(e.ID), eventType: e.Type,
	}
	c := newEncodingCodec(96)
	metadata.fields(&c)
	encoded := c.encoder.timestamp(e.Timestamp).Raw(e.TraceParent)
	return EncodedEvent{EncodedID: metadata.encodedID, Metadata: string(encoded), Payload: payload}
}

func encodeOptions(e *webhook.Publication) string {
	if e.DeliverAt.IsZero() && e.IdempotencyKey == "" && e.OrderingKey == "" && len(e.Tags) == 0 {
		return ""
	}
	var tags Encoder
	for _, tag := range e.Tags {
		tags = tags.Text(2, tag)
	}
	options := eventOptions{deliverAt: e.DeliverAt, orderingKey: e.OrderingKey, tags: string(tags), idempotencyKey: e.IdempotencyKey}
	c := newEncodingCodec(64)
	options.fields(&c)
	return string(c.encoder)
}

// Event is a decoded event from a script's reply.
type Event struct {
	webhook.Publication
	EncodedSeq, EncodedID string
	Chunk                 int // the number of the hash that has the payload
	MetadataSize          int
	// LoggedAt is monotonic in seq within a tenant, and retention counts from it. It equals AcceptedAt unless the event is
	// backdated: imported after a newer event, whose time it then has.
	LoggedAt time.Time
	dataSize int    // uncompressed
	targets  string // the UIDs of the subscriptions that have a delivery of it
}

// DecodeEvent decodes a stored event. SetPayload adds its data.
func DecodeEvent(encoded string) *Event {
	var stored storedEvent
	c := newDecodingCodec(encoded)
	stored.fields(&c)

	var metadata eventMetadata
	c = newDecodingCodec(stored.metadata)
	metadata.fields(&c)

	e := &Event{dataSize: metadata.dataSize, targets: stored.targets, EncodedID: metadata.encodedID, Chunk: stored.chunk, MetadataSize: len(stored.metadata)}
	e.AcceptedAt, e.LoggedAt, e.Erased = stored.acceptedAt, stored.acceptedAt, stored.erased
	e.HasCallerID, e.ID, e.Type = metadata.hasCallerID, decodeID(metadata.encodedID), metadata.eventType
	e.Timestamp, e.TraceParent = c.decoder.timestamp(), c.decoder.Rest()

	if metadata.options != "" {
		var options eventOptions
		c = newDecodingCodec(metadata.options)
		options.fields(&c)
		e.DeliverAt, e.OrderingKey, e.IdempotencyKey = options.deliverAt, options.orderingKey, options.idempotencyKey
		for tags := Decoder(options.tags); tags.More(); {
			e.Tags = append(e.Tags, tags.Text(2))
		}
		if original := Decoder(options.originalAcceptedAt); original.More() {
			e.AcceptedAt = original.Time()
		}
	}
	return e
}

// SetPayload sets Data from the stored payload, which is "" for an erased event.
func (e *Event) SetPayload(payload string) (err error) {
	if payload == "" {
		return nil
	}
	if e.Data = []byte(payload); len(payload) != e.dataSize {
		if e.Data, err = s2.Decode(nil, e.Data); err != nil {
			return fmt.Errorf("decompress event %s: %w", e.ID, err)
		}
	}
	return nil
}

// IsAcceptedBetween reports whether since <= AcceptedAt < until. A zero time means no bound.
func (e *Event) IsAcceptedBetween(since, until time.Time) bool {
	return !e.AcceptedAt.Before(since) && (until.IsZero() || e.AcceptedAt.Before(until))
}

// DataSize returns the uncompressed size of the event's data, even if that has not been read.
func (e *Event) DataSize() int { return e.dataSize }

// Seq returns the event's sequence number in its tenant.
func (e *Event) Seq() int64 { return DecodeSeq(e.EncodedSeq) }

// TargetCount returns the number of subscriptions that have a delivery of the event.
func (e *Event) TargetCount() int { return len(e.targets) / SubscriptionUIDSize }

// Target returns the UID of the subscription at index i.
func (e *Event) Target(i int) string {
	return e.targets[i*SubscriptionUIDSize:][:SubscriptionUIDSize]
}

// DecodeSeq decodes a sequence number.
func DecodeSeq(seq string) int64 {
	d := Decoder(seq)
	return d.Uint(SeqSize)
}
