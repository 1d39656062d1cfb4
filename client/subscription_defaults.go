package client

import "context"

// SubscriptionDefaults holds the [Settings] that new subscriptions start with, in every tenant.
type SubscriptionDefaults struct {
	Signatures  []string          `json:"signatures,omitzero"`
	HeaderNames HeaderNames       `json:"header_names,omitzero"`
	Body        BodyFormat        `json:"body,omitzero"`
	ContentType string            `json:"content_type,omitzero"`
	Headers     map[string]string `json:"headers,omitzero"` // masked in responses; every new endpoint receives the values
	Timeout     Duration          `json:"timeout,omitzero"`
	Retry       RetryPolicy       `json:"retry,omitzero"`
}

// SubscriptionDefaults returns the settings that new subscriptions start with.
func (c *Client) SubscriptionDefaults(ctx context.Context) (SubscriptionDefaults, error) {
	return call[SubscriptionDefaults](ctx, c, newGetRequest(path{"v1", "subscription-defaults"}))
}

// PutSubscriptionDefaults replaces the subscription defaults. A zero field is reset. Existing subscriptions are not affected.
func (c *Client) PutSubscriptionDefaults(ctx context.Context, defaults SubscriptionDefaults) (SubscriptionDefaults, error) {
	return call[SubscriptionDefaults](ctx, c, newPutRequest(path{"v1", "subscription-defaults"}, defaults))
}
