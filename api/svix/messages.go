package svix

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

var filterFields = fieldNames{"until": "before", "type": "event_types", "event_type": "event_types", "subscription_id": "endpoint_id"}

// messageMetadata is a message without its payload.
type messageMetadata struct {
	ID        string    `json:"id"`
	EventID   string    `json:"eventId,omitempty"`
	EventType string    `json:"eventType"`
	Channels  []string  `json:"channels,omitempty"`
	Tags      []string  `json:"tags,omitempty"`
	Timestamp string    `json:"timestamp"`
	DeliverAt time.Time `json:"deliverAt,omitzero"`
}

type messageOut struct {
	messageMetadata
	payload []byte
}

func (m *messageOut) getPayload() []byte { return m.payload }

// newMessageOut always sets an object as the payload, which the typed SDKs require.
func newMessageOut(event *webhook.Event, includesPayload bool) *messageOut {
	out := &messageOut{messageMetadata: messageMetadata{
		ID: event.ID, EventID: messageIDs.decodeUID(event.ID), EventType: event.Type, Timestamp: event.Timestamp, DeliverAt: event.DeliverAt,
	}}
	out.Channels, out.Tags = splitEventTags(event.Tags)
	switch {
	case !includesPayload:
		out.payload = []byte(`{}`)
	case event.Erased:
		out.payload = []byte(`{"expired":true}`)
	case event.Data.Kind() == '{':
		out.payload = event.Data
	default:
		quoted, _ := jsontext.AppendQuote([]byte(`{"raw":`), event.Data) // fails only on invalid UTF-8, which publishing rejects
		out.payload = slices.Concat(quoted, []byte("}"))
	}
	return out
}

// loadEvent returns the event for the id or the eventId in the path.
func (c *requestContext) loadEvent() (*webhook.Event, []webhook.Delivery, error) {
	id := c.getPathValue("msg_id")
	event, deliveries, err := c.Service.GetEvent(c.ctx, c.principal, c.tenant, id)
	if apperr.HasKind(err, apperr.NotFound) {
		event, deliveries, err = c.Service.GetEvent(c.ctx, c.principal, c.tenant, messageIDs.encodeUID(id))
	}
	if apperr.HasKind(err, apperr.NotFound) {
		err = newNotFoundError("message", id)
	}
	return event, deliveries, err
}

func getMessage(c *requestContext) (response, error) {
	event, _, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newMessageOut(event, c.query.includesContent()))
}

func listMessages(c *requestContext) (response, error) {
	if _, err := c.loadTenant(); err != nil {
		return response{}, err
	}
	filter := webhook.EventFilter{Tag: c.query.selectIndexedTag(), Type: c.query.selectIndexedType(), Since: c.query.since, Until: c.query.until}
	return collectPage(c.query.paging,
		func(paging webhook.Paging) (webhook.Page[webhook.Event], error) {
			return c.Service.ListEvents(c.ctx, c.principal, c.tenant, filter, paging)
		},
		func(listed webhook.Event) (_ *messageOut, err error) {
			event := &listed
			if !c.query.matchesEvent(event) {
				return nil, errFilteredOut
			}
			if c.query.includesContent() {
				if event, _, err = c.Service.GetEvent(c.ctx, c.principal, c.tenant, listed.ID); err != nil {
					return nil, err
				}
			}
			return newMessageOut(event, c.query.includesContent()), nil
		})
}

func expungeMessage(c *requestContext) (response, error) {
	event, _, err := c.loadEvent()
	if err != nil {
		return response{}, err
	}
	return noContent, c.Service.EraseEvent(c.ctx, c.principal, c.tenant, event.ID)
}

// The service filters by one tag and one type. matchesEvent applies the remaining conditions.

func (q *query) selectIndexedTag() string {
	if tag := q.Get("tag"); tag != "" {
		return cmp.Or(q.Get("channel"), tagPrefix+tag)
	}
	return q.Get("channel")
}

func (q *query) selectIndexedType() string {
	if len(q.eventTypes) == 1 {
		return q.eventTypes[0]
	}
	return ""
}

func (q *query) matchesEvent(event *webhook.Event) bool {
	return (len(q.eventTypes) < 2 || slices.Contains(q.eventTypes, event.Type)) &&
		(q.Get("tag") == "" || slices.Contains(event.Tags, tagPrefix+q.Get("tag")))
}
