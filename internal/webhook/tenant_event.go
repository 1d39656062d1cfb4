package webhook

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/strictjson"
)

// TenantEvent is an event that names its tenant: an item of a cross-tenant batch, or a source's message.
type TenantEvent struct {
	PublishRequest
	Tenant string
	// ParseErr is the reason why the event could not be decoded. Publishing reports it as the event's result.
	ParseErr error
}

// PublishResult is the outcome of one TenantEvent. Receipt is valid if Err is nil.
type PublishResult struct {
	Receipt Receipt
	Err     error
}

// ParseTenantEvent parses the JSON of one event with a tenant field. The result's Data aliases body.
func ParseTenantEvent(body []byte) TenantEvent {
	var event tenantEventJSON
	err := strictjson.DecodeSinglePass(body, &event)
	return TenantEvent{PublishRequest: event.toRequest(), Tenant: string(event.Tenant.Value), ParseErr: err}
}

// ParseTenantBatch parses {"events": [...]}. An item that is valid JSON but not a valid event gets a ParseErr, and
// does not fail the batch. Each result's Data aliases body.
func ParseTenantBatch(body []byte) ([]TenantEvent, error) {
	var batch struct {
		Events tenantEventList `json:"events"`
	}
	err := strictjson.DecodeSinglePass(body, &batch)
	if err == nil || errors.Is(err, ErrBatchTooLong) {
		return batch.Events, err
	}
	// The decoder cannot continue after an error, so a batch with an invalid item takes a second pass.
	var items struct {
		Events rawEventList `json:"events"`
	}
	if err := strictjson.DecodeSinglePass(body, &items); err != nil {
		return nil, err
	}
	events := make([]TenantEvent, len(items.Events))
	for i, item := range items.Events {
		events[i] = ParseTenantEvent(item.Bytes())
	}
	return events, nil
}

type tenantEventJSON struct {
	Tenant strictjson.NotNull[strictjson.NonEmpty] `json:"tenant"`
	publishJSON
}

type tenantEventList []TenantEvent

func (l *tenantEventList) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return decodeBatchItems(in, func() error {
		var event tenantEventJSON
		err := strictjson.DecodeObject(in, &event)
		*l = append(*l, TenantEvent{PublishRequest: event.toRequest(), Tenant: string(event.Tenant.Value)})
		return err
	})
}

type rawEventList []strictjson.Raw

func (l *rawEventList) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return decodeBatchItems(in, func() error {
		item, err := strictjson.DecodeRaw(in)
		*l = append(*l, item)
		return err
	})
}

// decodeBatchItems calls decodeItem for each element of an array, and returns ErrBatchTooLong at the first one
// beyond MaxBatchEvents.
func decodeBatchItems(in *jsontext.Decoder, decodeItem func() error) error {
	itemCount := 0
	return strictjson.DecodeArray(in, func() error {
		if itemCount++; itemCount > MaxBatchEvents {
			return ErrBatchTooLong
		}
		return decodeItem()
	})
}
