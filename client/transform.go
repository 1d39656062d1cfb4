package client

import (
	"context"
	"encoding/json"
)

// Transform computes the request body in place of the envelope. Set one field.
type Transform struct {
	Expression string `json:"expression,omitzero"` // CEL over id, type, timestamp, tags and data
	Preset     string `json:"preset,omitzero"`     // "slack", "discord", "teams" or "cloudevents"
}

// PreviewOptions selects the event of a preview: a stored one by EventID, or else a sample, whose fields have defaults.
type PreviewOptions struct {
	EventID string          `json:"event_id,omitzero"`
	Type    string          `json:"type,omitzero"`
	Data    json.RawMessage `json:"data,omitzero"`
	Tags    []string        `json:"tags,omitzero"`

	// Transform and Body override the subscription's settings for this preview only.
	Transform Transform  `json:"transform,omitzero"`
	Body      BodyFormat `json:"body,omitzero"`
}

// Preview is a request as it would be sent. Custom header values and credentials are masked.
type Preview struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// PreviewSubscription returns the request that a subscription would send for an event, without sending it.
// If the transformation fails, the [Error] has the code "transform_failed".
func (t Tenant) PreviewSubscription(ctx context.Context, id string, options PreviewOptions) (Preview, error) {
	data := options.Data
	options.Data = nil
	body, err := appendWithData(nil, options, data)
	if err != nil {
		return Preview{}, err
	}
	return call[Preview](ctx, t.client, newPostRequest(t.buildPath("subscriptions", id, "preview"), body))
}
