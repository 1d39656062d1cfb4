package client

import (
	"context"
	"iter"
	"time"
)

// Role determines the permissions of an API key.
type Role string

// The roles.
const (
	RoleAdmin      Role = "admin"      // all operations
	RolePublish    Role = "publish"    // publish events
	RoleRead       Role = "read"       // read everything except secrets and the paths of endpoint URLs
	RoleSubscriber Role = "subscriber" // manage one tenant's endpoints
	RoleMetrics    Role = "metrics"    // read only /metrics
)

// NewAPIKey is a key to create.
type NewAPIKey struct {
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	Tenant    string    `json:"tenant,omitzero"` // restricts the key to one tenant; required for RoleSubscriber
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// APIKey is an active API key.
type APIKey struct {
	ID string `json:"id"`
	NewAPIKey
	Key       string    `json:"key,omitzero"` // only from CreateAPIKey
	Hint      string    `json:"hint"`         // the key's last four characters
	CreatedAt time.Time `json:"created_at"`
}

// CreateAPIKey creates a key. Only this response contains [APIKey.Key].
func (c *Client) CreateAPIKey(ctx context.Context, key NewAPIKey) (APIKey, error) {
	return call[APIKey](ctx, c, newPostRequest(path{"v1", "api-keys"}, key))
}

// APIKeys lists the active keys, excluding the root key.
func (c *Client) APIKeys(ctx context.Context) iter.Seq2[APIKey, error] {
	return list[APIKey](ctx, c, path{"v1", "api-keys"}, nil)
}

// RevokeAPIKey revokes the key with this id. It takes effect on every node within five seconds.
func (c *Client) RevokeAPIKey(ctx context.Context, id string) error {
	return c.do(ctx, newDeleteRequest(path{"v1", "api-keys", id}))
}

// PortalLink is a URL that grants the subscriber role in one tenant.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreatePortalLink creates a link to the tenant's portal. A lifetime of zero means one hour.
func (t Tenant) CreatePortalLink(ctx context.Context, lifetime time.Duration) (PortalLink, error) {
	return t.CreatePortalLinkFor(ctx, "", lifetime)
}

// CreatePortalLinkFor is [Tenant.CreatePortalLink] for one person, whom the audit log names as actor.
func (t Tenant) CreatePortalLinkFor(ctx context.Context, actor string, lifetime time.Duration) (PortalLink, error) {
	body := struct {
		Actor     string   `json:"actor,omitzero"`
		ExpiresIn Duration `json:"expires_in,omitzero"`
	}{actor, Duration(lifetime)}
	return call[PortalLink](ctx, t.client, newPostRequest(t.buildPath("portal-links"), body))
}

// RevokePortalLinks revokes all of the tenant's portal links.
func (t Tenant) RevokePortalLinks(ctx context.Context) error {
	return t.client.do(ctx, newDeleteRequest(t.buildPath("portal-links")))
}

// PortalSettings is the portal's branding, which all tenants share.
type PortalSettings struct {
	Name         string   `json:"name,omitzero"`
	Logo         string   `json:"logo,omitzero"`          // an image as a base64 data: URL
	Color        string   `json:"color,omitzero"`         // such as "#0b6e4f"
	FrameOrigins []string `json:"frame_origins,omitzero"` // origins that may embed the portal in an iframe
}

// PortalSettings returns the portal's settings.
func (c *Client) PortalSettings(ctx context.Context) (PortalSettings, error) {
	return call[PortalSettings](ctx, c, newGetRequest(path{"v1", "portal-settings"}))
}

// PutPortalSettings replaces the portal's settings. A zero field is reset to its default.
func (c *Client) PutPortalSettings(ctx context.Context, settings PortalSettings) (PortalSettings, error) {
	return call[PortalSettings](ctx, c, newPutRequest(path{"v1", "portal-settings"}, settings))
}
