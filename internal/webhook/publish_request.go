package webhook

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

// Limits of an event and of a batch.
const (
	MaxTags        = 5
	MaxBatchEvents = 500
	MaxBatchBytes  = 16 << 20
)

// ErrBatchTooLong is returned for a batch of more than MaxBatchEvents events.
var ErrBatchTooLong = &apperr.Error{
	Kind: apperr.TooLarge, Code: "batch_too_large", Field: "events",
	Detail: fmt.Sprintf("events contains more than the limit of %d for a batch; split it", MaxBatchEvents),
}

// PublishRequest is an event as submitted by its publisher. Only Type and Data are required.
type PublishRequest struct {
	Type           string
	Data           strictjson.Raw
	ID             string
	IdempotencyKey string
	Timestamp      time.Time
	Tags           []string
	OrderingKey    string
	DeliverAt      time.Time
	// RequiresTenant rejects the event with NotFound if its tenant does not exist. By default, a publish creates it.
	RequiresTenant bool
	// IgnoresPublishRate stores the event without a token of its tenant's publish rate. No API sets it.
	IgnoresPublishRate bool
}

// ParsePublishRequest parses the JSON of one event. The result's Data aliases body.
func ParsePublishRequest(body []byte) (PublishRequest, error) {
	var event publishJSON
	err := strictjson.DecodeSinglePass(body, &event)
	return event.toRequest(), err
}

// ParseTestEventRequest is like ParsePublishRequest, but accepts only the fields type and data.
func ParseTestEventRequest(body []byte) (PublishRequest, error) {
	var event struct {
		Type string         `json:"type"`
		Data strictjson.Raw `json:"data"`
	}
	err := strictjson.DecodeSinglePass(body, &event)
	return PublishRequest{Type: event.Type, Data: event.Data}, err
}

// ParseBatchRequest parses {"events": [...]}. Each result's Data aliases body.
func ParseBatchRequest(body []byte) ([]PublishRequest, error) {
	var batch struct {
		Events eventList `json:"events"`
	}
	err := strictjson.DecodeSinglePass(body, &batch)
	return batch.Events, err
}

// publishJSON is the wire format of a PublishRequest.
type publishJSON struct {
	Type           string              `json:"type"`
	Data           strictjson.Raw      `json:"data"`
	ID             strictjson.NonEmpty `json:"id"`
	Timestamp      time.Time           `json:"timestamp"`
	Tags           tagList             `json:"tags"`
	OrderingKey    string              `json:"ordering_key"`
	DeliverAt      time.Time           `json:"deliver_at"`
	IdempotencyKey strictjson.NonEmpty `json:"idempotency_key"`
}

func (p *publishJSON) toRequest() PublishRequest {
	return PublishRequest{
		Type: p.Type, Data: p.Data, ID: string(p.ID), IdempotencyKey: string(p.IdempotencyKey),
		Timestamp: p.Timestamp, Tags: p.Tags, OrderingKey: p.OrderingKey, DeliverAt: p.DeliverAt,
	}
}

// eventList stops decoding with ErrBatchTooLong at the first event beyond MaxBatchEvents.
type eventList []PublishRequest

func (l *eventList) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return decodeBatchItems(in, func() error {
		var event publishJSON
		err := strictjson.DecodeObject(in, &event)
		*l = append(*l, event.toRequest())
		return err
	})
}

// tagList keeps at most MaxTags+1 tags, which bounds memory and is enough to fail validation.
type tagList []string

func (l *tagList) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var tag string
	return strictjson.DecodeArray(in, func() error {
		err := json.UnmarshalDecode(in, &tag)
		if len(*l) <= MaxTags {
			*l = append(*l, tag)
		}
		return err
	})
}
