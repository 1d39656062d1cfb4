// Package service implements the use cases that the API and the console share. Each use case
// authorizes its auth.Principal first. Errors that are safe to show to the caller are *apperr.Error.
package service

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/sso"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Guard rejects URLs that the SSRF policy blocks.
type Guard interface {
	CheckURL(field, rawURL string) error
}

// Tester sends one signed request synchronously.
type Tester interface {
	Test(ctx context.Context, subscription *webhook.Subscription, event *webhook.Event) webhook.Attempt
}

// Config configures a Service. Only TrustedProxies, SingleSignOn, OnPublish and TraceParent are optional.
type Config struct {
	Store  *store.Store
	Guard  Guard
	Tester Tester

	RootKey    string
	PublicURL  string // base URL of portal links
	MaxPayload int    // in bytes
	SendsEmail bool

	// TrustedProxies are the networks whose X-Forwarded-For header gives the source address of an audit entry.
	TrustedProxies []netip.Prefix

	// RequireEventTypes rejects the event types that are not in the catalog.
	RequireEventTypes bool

	// The values reported for a subscription that does not set its own.
	DefaultTimeout time.Duration
	DefaultRetry   webhook.RetryPolicy

	// SingleSignOn is nil without an OpenID Connect provider. With one, OnSingleSignOn is called with each sign-in's outcome.
	SingleSignOn   *sso.Client
	OnSingleSignOn func(user auth.User, err error)

	// OnPublish is called with the result of each publish call, single or batch.
	OnPublish func(receipts []webhook.Receipt, err error)
	// TraceParent returns the W3C trace context of a publish.
	TraceParent func(context.Context) string
}

// Service is safe for concurrent use. It has no background goroutine and needs no Close.
type Service struct {
	config        Config
	store         *store.Store
	authenticator *auth.Authenticator
	auditQuota    auditQuota
	catalog       *collectionCache[catalog]
	portal        *collectionCache[PortalSettings]
}

// New returns a Service.
func New(config Config) *Service {
	config.PublicURL = strings.TrimRight(config.PublicURL, "/")
	return &Service{
		config:        config,
		store:         config.Store,
		authenticator: auth.NewAuthenticator(config.Store, config.RootKey),
		catalog:       &collectionCache[catalog]{store: config.Store, collection: catalogCollection, build: buildCatalog},
		portal:        &collectionCache[PortalSettings]{store: config.Store, collection: portalCollection, build: buildPortalSettings},
	}
}

// MaxPayload returns the maximum size of an event's data, in bytes.
func (s *Service) MaxPayload() int { return s.config.MaxPayload }
