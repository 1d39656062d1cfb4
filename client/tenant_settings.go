package client

import "context"

// TenantSettings holds the editable fields of a tenant.
type TenantSettings struct {
	DisplayName string            `json:"display_name"`
	Metadata    map[string]string `json:"metadata,omitzero"` // empty for a subscriber's key
	Limits      TenantLimits      `json:"limits"`
	// RequestFormat is "svix" if its new subscriptions are signed and encoded as Svix does, and otherwise empty.
	RequestFormat string `json:"request_format,omitzero"`
}

// TenantLimits holds a tenant's quotas, which apply across all nodes. A zero field means no limit.
type TenantLimits struct {
	// PublishRate allows a burst of Count events, and then Count in each Per. Further events fail with [ErrThrottled].
	PublishRate RateLimit `json:"publish_rate,omitzero"`
	// DeliveryRate spaces the requests to all of the tenant's subscriptions. Further deliveries wait.
	DeliveryRate  RateLimit `json:"delivery_rate,omitzero"`
	Subscriptions *int      `json:"subscriptions,omitzero"`
}

// PutSettings creates the tenant, or replaces all its settings.
func (t Tenant) PutSettings(ctx context.Context, settings TenantSettings) (TenantSummary, error) {
	return call[TenantSummary](ctx, t.client, newPutRequest(t.buildPath(), settings))
}
