package service

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/document"
	"github.com/recapito/recapito/internal/lazyregexp"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// DefaultLinkLifetime is the lifetime of a portal link whose request does not set one.
const DefaultLinkLifetime = time.Hour

const (
	maxLinkLifetime  = 30 * 24 * time.Hour
	maxFrameOrigins  = 32
	portalCollection = "portal-settings"
)

// PortalLink is a URL that signs a subscriber in to the portal.
type PortalLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreatePortalLink returns a link whose token authenticates as a subscriber of the tenant.
// actor names the link's user in the audit log, and may be empty.
func (s *Service) CreatePortalLink(ctx context.Context, principal auth.Principal, tenant, actor string, lifetime time.Duration) (PortalLink, error) {
	if err := principal.Authorize(auth.ManagePortalLinks, tenant); err != nil {
		return PortalLink{}, err
	}
	if webhook.IsReservedTenant(tenant) {
		return PortalLink{}, errReservedTenant
	}
	if lifetime < time.Second || lifetime > maxLinkLifetime {
		return PortalLink{}, apperr.InvalidField("expires_in", "must be from 1s to %s", webhook.Duration(maxLinkLifetime))
	}
	if err := checkIfSet(checkLabel, "actor", actor); err != nil {
		return PortalLink{}, err
	}
	entry := audit.Entry{Action: "portal_link.created", Tenant: tenant}
	key, err := runAuditedWithResult(ctx, s, principal, entry, func(ctx context.Context, entry *audit.Entry) (auth.Key, error) {
		key, err := s.authenticator.CreatePortalToken(ctx, principal, tenant, cmp.Or(actor, "portal link"), lifetime)
		entry.ResourceID, entry.Details = key.ID, audit.Details{"actor": actor, "expires_at": key.ExpiresAt}
		return key, err
	})
	if err != nil {
		return PortalLink{}, err
	}
	// Browsers never send the fragment, so the token appears in no access log.
	return PortalLink{URL: s.config.PublicURL + "/portal/enter#" + key.Token, ExpiresAt: key.ExpiresAt}, nil
}

// RevokePortalLinks revokes all of the tenant's links and ends their sessions.
func (s *Service) RevokePortalLinks(ctx context.Context, principal auth.Principal, tenant string) error {
	if err := principal.Authorize(auth.ManagePortalLinks, tenant); err != nil {
		return err
	}
	return s.runAudited(ctx, principal, audit.Entry{Action: "portal_link.revoked", Tenant: tenant}, func(ctx context.Context, _ *audit.Entry) error {
		return s.authenticator.RevokePortalTokens(ctx, tenant)
	})
}

// PortalSettings holds the portal's branding and embedding settings. An empty field selects the default.
type PortalSettings struct {
	Name         string   `json:"name"`
	Logo         string   `json:"logo"`  // data:image/…;base64,…
	Color        string   `json:"color"` // #rrggbb
	FrameOrigins []string `json:"frame_origins"`
}

// GetBranding returns the portal's settings for unauthenticated pages. The result is shared and must not be modified.
func (s *Service) GetBranding(ctx context.Context) (PortalSettings, error) { return s.portal.get(ctx) }

// GetPortalSettings returns the portal's settings.
func (s *Service) GetPortalSettings(ctx context.Context, principal auth.Principal) (PortalSettings, error) {
	if err := principal.Authorize(auth.ViewShared, ""); err != nil {
		return PortalSettings{}, err
	}
	return s.GetBranding(ctx)
}

// PutPortalSettings replaces the portal's settings, and returns them as stored.
func (s *Service) PutPortalSettings(ctx context.Context, principal auth.Principal, settings PortalSettings) (PortalSettings, error) {
	if err := principal.Authorize(auth.Configure, ""); err != nil {
		return PortalSettings{}, err
	}
	origins := make([]string, len(settings.FrameOrigins))
	for i, origin := range settings.FrameOrigins {
		origins[i] = strings.ToLower(strings.TrimSuffix(origin, "/"))
	}
	settings.FrameOrigins = origins
	if err := cmp.Or(checkIfSet(checkLabel, "name", settings.Name), checkLogo(settings.Logo), settings.checkColorAndOrigins()); err != nil {
		return PortalSettings{}, err
	}
	defer s.portal.invalidate()
	return settings, s.runAudited(ctx, principal, audit.Entry{Action: "portal_settings.updated"}, func(ctx context.Context, entry *audit.Entry) error {
		before, err := document.Replace[PortalSettings](ctx, s.store, portalCollection, "default", settings)
		entry.SetChanges(before, settings)
		return err
	})
}

// These values are inserted into a style sheet and a Content-Security-Policy header, so strict patterns prevent injection.
var (
	colorPattern     = regexp.MustCompile(`^(#[0-9A-Fa-f]{6})?$`)
	getOriginPattern = lazyregexp.New(`^https?://(\*\.)?[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63}){0,10}(:[0-9]{1,5})?$`)
)

func (p *PortalSettings) checkColorAndOrigins() error {
	if !colorPattern.MatchString(p.Color) {
		return apperr.InvalidField("color", "must be # and six hex digits, such as #0b6e4f")
	}
	if len(p.FrameOrigins) > maxFrameOrigins {
		return apperr.InvalidField("frame_origins", "must list at most %d origins", maxFrameOrigins)
	}
	for i, origin := range p.FrameOrigins {
		if !getOriginPattern().MatchString(origin) {
			return apperr.InvalidField(fmt.Sprintf("frame_origins[%d]", i), "must be an origin with no path, such as https://app.example.com")
		}
	}
	return nil
}

func buildPortalSettings(documents []store.Document, _ PortalSettings) (PortalSettings, error) {
	if len(documents) == 0 {
		return PortalSettings{}, nil
	}
	return document.Decode[PortalSettings](documents[0])
}
