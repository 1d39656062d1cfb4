package svix

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	defaultRetentionDays = 90       // Svix's default, which some SDKs always send
	envelopeBytes        = 64 << 10 // allowance for a message's fields other than the payload
	// generatedKeyPrefix starts the idempotency key that an SDK adds to a request that has none.
	generatedKeyPrefix = "auto_"
)

var messageFields = fieldNames{"type": "eventType", "data": "payload", "idempotency_key": idempotencyHeader, "deliver_at": "deliverAt"}

type messageIn struct {
	EventType              string         `json:"eventType"`
	Payload                strictjson.Raw `json:"payload"`
	EventID                *string        `json:"eventId"`
	Channels               []string       `json:"channels"`
	Tags                   []string       `json:"tags"`
	DeliverAt              *time.Time     `json:"deliverAt"`
	Application            *applicationIn `json:"application"`
	PayloadRetentionPeriod *int           `json:"payloadRetentionPeriod"`
	PayloadRetentionHours  unsupported    `json:"payloadRetentionHours"`
	TransformationsParams  rawPayloadIn   `json:"transformationsParams"`
}

// rawPayloadIn is how the SDKs send a payload that is already serialized.
type rawPayloadIn struct {
	RawPayload *string           `json:"rawPayload"`
	Headers    map[string]string `json:"headers"`
}

func createMessage(c *requestContext) (response, error) {
	// Escaping can double the size of a rawPayload.
	body, err := httprequest.ReadBody(c.writer, c.request, 2*c.Service.MaxPayload()+envelopeBytes, "for one message, which is derived from --max-payload")
	if err != nil {
		return response{}, err
	}
	var in messageIn
	if err := strictjson.DecodeSinglePass(body, &in); err != nil {
		return response{}, err
	}
	request, err := in.toPublishRequest(c.getIdempotencyKey())
	if err != nil {
		return response{}, err
	}
	receipt, err := c.Service.Publish(c.ctx, c.principal, c.tenant, request)
	if apperr.HasKind(err, apperr.NotFound) {
		if err = c.createMissingApplication(in.Application); err == nil {
			receipt, err = c.Service.Publish(c.ctx, c.principal, c.tenant, request)
		}
	}
	switch isConflict := apperr.HasKind(err, apperr.Conflict); {
	case in.EventID != nil && (isConflict || receipt.Duplicate && !c.mayBeRetry()):
		return response{}, newExistsError("message with the eventId", *in.EventID)
	case isConflict:
		return response{}, apperr.New(apperr.Conflict, "conflict", "this %s was used for a message with another eventType or payload; use a new key", idempotencyHeader)
	case err != nil:
		return response{}, err
	}
	event := &webhook.Event{ID: receipt.ID, Type: receipt.Type, Timestamp: receipt.Timestamp, Tags: request.Tags, DeliverAt: request.DeliverAt, Data: request.Data.Bytes()}
	return newJSONResponse(http.StatusAccepted, newMessageOut(event, c.query.includesContent()))
}

// mayBeRetry reports whether the request may repeat one whose response was lost. A repeated eventId is otherwise a
// conflict. An event has one idempotency record, which is its eventId, so the key itself cannot be compared.
func (c *requestContext) mayBeRetry() bool {
	key := c.getIdempotencyKey()
	return key != "" && (!strings.HasPrefix(key, generatedKeyPrefix) || httprequest.GetHeader(c.request, "Svix-Retry-Count") != "")
}

func (in *messageIn) toPublishRequest(idempotencyKey string) (request webhook.PublishRequest, err error) {
	request = webhook.PublishRequest{
		Type: in.EventType, IdempotencyKey: idempotencyKey, Tags: joinEventTags(in.Channels, in.Tags),
		DeliverAt: *cmp.Or(in.DeliverAt, new(time.Time)), RequiresTenant: true,
	}
	if in.EventID != nil {
		if err := messageIDs.checkUID("eventId", *in.EventID); err != nil {
			return request, err
		}
		request.ID, request.IdempotencyKey = messageIDs.encodeUID(*in.EventID), ""
	}
	if days := in.PayloadRetentionPeriod; days != nil && *days != defaultRetentionDays {
		return request, apperr.InvalidField("payloadRetentionPeriod", "is %d, but Recapito has no retention period for one message; omit it, and set --retention", *days)
	}
	request.Data, err = in.selectPayload()
	return request, cmp.Or(err, in.checkLabels())
}

func (in *messageIn) checkLabels() error {
	switch count := len(in.Channels) + len(in.Tags); {
	case count > webhook.MaxTags:
		return apperr.InvalidField("channels", "and tags have %d items together; expected at most %d", count, webhook.MaxTags)
	case in.Channels != nil && len(in.Channels) == 0:
		return apperr.InvalidField("channels", "is empty; expected at least one channel, or null")
	case slices.Contains(in.Tags, ""):
		return apperr.InvalidField("tags", "contains an empty tag")
	}
	return checkChannels(in.Channels)
}

func (in *messageIn) selectPayload() (strictjson.Raw, error) {
	params := in.TransformationsParams
	for name, value := range params.Headers {
		if mediaType, _, _ := mime.ParseMediaType(value); !strings.EqualFold(name, "content-type") || mediaType != "application/json" {
			return strictjson.Raw{}, apperr.InvalidField("transformationsParams.headers", "sets %.40q to %.40q; Recapito supports only content-type: application/json", name, value)
		}
	}
	if params.RawPayload == nil {
		if text := in.Payload.Bytes(); text != nil && text[0] != '{' {
			return strictjson.Raw{}, apperr.InvalidField("payload", "must be a JSON object")
		}
		return in.Payload, nil
	}
	payload, err := strictjson.ParseRaw([]byte(*params.RawPayload))
	if err != nil {
		return payload, apperr.InvalidField("transformationsParams.rawPayload", "must be JSON, because Recapito sends no other payloads: %v", err)
	}
	if len(payload.Bytes()) != len(*params.RawPayload) {
		return payload, apperr.InvalidField("transformationsParams.rawPayload", "starts or ends with white space or a byte-order mark, which Recapito would not send; trim it")
	}
	return payload, nil
}
