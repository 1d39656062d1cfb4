package webhook

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/signer"
)

const (
	maxBatchEvents = 1000
	maxBatchWait   = 5 * time.Minute
	minBatchBytes  = 256
	maxBatchBytes  = 4 << 20
)

// Batch makes each request a JSON array with the bodies of several events.
type Batch struct {
	MaxEvents int      `json:"max_events"`
	MaxWait   Duration `json:"max_wait"`  // how long a new event waits for its batch to fill
	MaxBytes  int      `json:"max_bytes"` // of the request body; a larger event is sent alone
}

// DefaultBatch returns the value of each field of Batch that a caller omits.
func DefaultBatch() Batch {
	return Batch{MaxEvents: 100, MaxWait: Duration(time.Second), MaxBytes: 1 << 20}
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom. Absent fields get their defaults.
func (b *Batch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type batchFields Batch
	*b = DefaultBatch()
	return json.UnmarshalDecode(decoder, (*batchFields)(b))
}

func (s *Settings) checkBatch() error {
	if s.Batch == nil {
		return nil
	}
	return cmp.Or(
		checkRange("batch.max_events", s.Batch.MaxEvents, 1, maxBatchEvents),
		checkRange("batch.max_wait", s.Batch.MaxWait, 0, Duration(maxBatchWait)),
		checkRange("batch.max_bytes", s.Batch.MaxBytes, minBatchBytes, maxBatchBytes),
	)
}

// BatchBuilder builds the body of one batched request.
type BatchBuilder struct {
	sub      *Subscription
	eventIDs []string
	body     []byte
	isFull   bool
}

// NewBatchBuilder returns an empty builder, with capacity for eventCount events whose data totals dataSize bytes.
// s.Batch must not be nil.
func (s *Subscription) NewBatchBuilder(eventCount, dataSize int) *BatchBuilder {
	const typicalEnvelopeSize = 128
	return &BatchBuilder{sub: s, eventIDs: make([]string, 0, eventCount), body: make([]byte, 0, dataSize+eventCount*typicalEnvelopeSize)}
}

// Add appends the event's body and reports whether it fits. The first event always fits. After one that does not,
// no other does, so that no event overtakes another. An error concerns only this event.
func (b *BatchBuilder) Add(event *Event) (bool, error) {
	if b.isFull = b.isFull || len(b.eventIDs) == b.sub.Batch.MaxEvents; b.isFull {
		return false, nil
	}
	element, err := b.sub.EncodeBody(event)
	if err != nil {
		return false, err
	}
	separator := byte('[')
	if len(b.eventIDs) > 0 {
		if b.isFull = len(b.body)+len(element)+len(",]") > b.sub.Batch.MaxBytes; b.isFull {
			return false, nil
		}
		separator = ','
	}
	b.eventIDs, b.body = append(b.eventIDs, event.ID), append(append(b.body, separator), element...)
	return true, nil
}

// Build returns the value that NewRequest takes in place of an event. Call it once, after at least one event was added.
func (b *BatchBuilder) Build() *Event {
	return &Event{ID: signer.BatchID(b.eventIDs), Type: signer.BatchType, Data: append(b.body, ']'), isEncoded: true}
}

// encodeRequestBody returns the body of a request, and the event that its headers describe.
// A batched subscription gets an array even for a single event, such as a test event.
func (s *Subscription) encodeRequestBody(event *Event) ([]byte, *Event, error) {
	if !event.isEncoded {
		if s.Batch == nil {
			body, err := s.EncodeBody(event)
			return body, event, err
		}
		builder := s.NewBatchBuilder(1, len(event.Data))
		if _, err := builder.Add(event); err != nil {
			return nil, event, err
		}
		event = builder.Build()
	}
	return event.Data, event, nil
}
