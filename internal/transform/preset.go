package transform

import (
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Preset names a built-in transformation.
type Preset string

// The presets.
const (
	Slack       Preset = "slack"
	Discord     Preset = "discord"
	Teams       Preset = "teams"
	CloudEvents Preset = "cloudevents"
)

// The media types of the CloudEvents preset: one event in structured mode, and an array of them.
const (
	CloudEventsContentType      = "application/cloudevents+json; charset=utf-8"
	CloudEventsBatchContentType = "application/cloudevents-batch+json; charset=utf-8"
)

// ListPresets returns all presets.
func ListPresets() []Preset { return []Preset{Slack, Discord, Teams, CloudEvents} }

// Encode returns the JSON body for an event of tenant. Its error is an *Error.
func (p Preset) Encode(tenant string, event *Event) ([]byte, error) {
	var message jsonObject
	switch p {
	case CloudEvents:
		return encodeCloudEvent(tenant, event), nil
	case Slack:
		message = buildSlackMessage(event)
	case Discord:
		message = buildDiscordMessage(event)
	case Teams:
		message = buildTeamsMessage(event)
	default:
		return nil, &Error{Message: fmt.Sprintf("transform.preset is %.40q; expected one of %v", p, ListPresets())}
	}
	body, err := json.Marshal(message, json.Deterministic(true))
	if err != nil {
		return nil, &Error{Message: err.Error()}
	}
	return body, nil
}

type jsonObject = map[string]any

// encodeCloudEvent returns event in the JSON format of CloudEvents 1.0, with the published bytes as its data.
func encodeCloudEvent(tenant string, event *Event) []byte {
	body := append(make([]byte, 0, len(event.Data)+initialBufferSize), `{"specversion":"1.0"`...)
	for _, attribute := range [...][2]string{
		{`,"id":`, event.ID}, {`,"source":`, "/tenants/" + url.PathEscape(tenant)}, {`,"type":`, event.Type}, {`,"time":`, event.Timestamp},
	} {
		body, _ = jsontext.AppendQuote(append(body, attribute[0]...), attribute[1]) // fails only on invalid UTF-8; validated values are ASCII
	}
	return append(append(append(body, `,"datacontenttype":"application/json","data":`...), event.Data...), '}')
}
