// Package console serves Recapito's web pages: /console for operators, /portal for their customers,
// and the API reference at /docs. Pages are rendered on the server from embedded templates.
// Handlers call package service for every operation; it performs all authorization and validation.
package console

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/service"
)

// An area is the first path segment. Each area serves its own assets, so a reverse proxy can expose only one.
const (
	consoleArea = "/console"
	portalArea  = "/portal"
	docsArea    = "/docs"
)

// Config holds the dependencies and settings of the handler.
type Config struct {
	Service *service.Service
	// Keyring encrypts the session cookies, so that any node can serve any session.
	Keyring   *keyring.Keyring
	PublicURL string
	Logger    zerolog.Logger
}

// handlerFunc serves a page or a form submission, or runs a check before one.
// If it returns an error, it must not have written a response.
type handlerFunc func(*requestContext) error

// route binds a method and a chi path pattern to a handler. section is the navigation item to highlight.
type route struct {
	method, pattern, section string
	handler                  handlerFunc
}

var globalRoutes = []route{
	{http.MethodGet, "", "overview", showOverview},
	{http.MethodGet, "/unhealthy-endpoints", "overview", listUnhealthyEndpoints},
	{http.MethodGet, "/tenants", "tenants", listTenants},
	{http.MethodGet, "/events", "all-events", listEvents},
	{http.MethodGet, "/open-tenant", "tenants", openTenant},
	{http.MethodGet, "/dead-letters", "all-dead-letters", listDeadLetters},
	{http.MethodGet, "/dead-letters/redrive", "all-dead-letters", redriveJob.serveCount},
	{http.MethodPost, "/dead-letters/redrive", "all-dead-letters", redriveJob.serveRun},
	{http.MethodGet, "/invalid-messages", "overview", listInvalidMessages},
	{http.MethodGet, "/invalid-messages/{id}", "overview", showInvalidMessage},
	{http.MethodPost, "/invalid-messages/{id}/retry", "overview", retryInvalidMessage},
	{http.MethodPost, "/invalid-messages/{id}/discard", "overview", discardInvalidMessage},
	{http.MethodGet, "/broadcasts", "broadcasts", listBroadcasts},
	{http.MethodPost, "/broadcasts", "broadcasts", createBroadcast},
	{http.MethodPost, "/broadcasts/{id}/cancel", "broadcasts", cancelBroadcast},
	{http.MethodGet, "/usage", "all-usage", listUsage},
	{http.MethodGet, "/event-types", "event-types", listEventTypes},
	{http.MethodGet, "/event-types/edit", "event-types", showEventType},
	{http.MethodPost, "/event-types/edit", "event-types", saveEventType},
	{http.MethodPost, "/event-types/delete", "event-types", deleteEventType},
	{http.MethodGet, "/audit", "audit", listAuditEntries},
	{http.MethodGet, "/keys", "keys", listKeys},
	{http.MethodPost, "/keys", "keys", createKey},
	{http.MethodPost, "/keys/{id}/revoke", "keys", revokeKey},
	{http.MethodGet, "/subscription-defaults", "subscription-defaults", showSubscriptionDefaults},
	{http.MethodPost, "/subscription-defaults", "subscription-defaults", saveSubscriptionDefaults},
	{http.MethodGet, "/branding", "branding", showBranding},
	{http.MethodPost, "/branding", "branding", saveBranding},
}

// tenantRoutes are served under both /console/tenants/{tenant} and /portal/{tenant}.
var tenantRoutes = []route{
	{http.MethodGet, "", "endpoints", redirectToEndpoints},
	{http.MethodGet, "/endpoints", "endpoints", listEndpoints},
	{http.MethodGet, "/new-endpoint", "endpoints", showNewEndpoint},
	{http.MethodPost, "/new-endpoint", "endpoints", createEndpoint},
	{http.MethodGet, "/endpoints/{id}", "endpoints", showEndpoint},
	{http.MethodGet, "/endpoints/{id}/history", "endpoints", showEndpointHistory},
	{http.MethodGet, "/endpoints/{id}/settings", "endpoints", showEndpointSettings},
	{http.MethodPost, "/endpoints/{id}/settings", "endpoints", saveEndpoint},
	{http.MethodPost, "/endpoints/{id}/pause", "endpoints", pauseEndpoint},
	{http.MethodPost, "/endpoints/{id}/resume", "endpoints", resumeEndpoint},
	{http.MethodPost, "/endpoints/{id}/delete", "endpoints", deleteEndpoint},
	{http.MethodGet, "/endpoints/{id}/test", "endpoints", showTest},
	{http.MethodPost, "/endpoints/{id}/test", "endpoints", sendTest},
	{http.MethodGet, "/endpoints/{id}/transform", "endpoints", showTransform},
	{http.MethodPost, "/endpoints/{id}/transform", "endpoints", previewTransform},
	{http.MethodPost, "/endpoints/{id}/transform/save", "endpoints", saveTransform},
	{http.MethodGet, "/endpoints/{id}/signing", "endpoints", showSigning},
	{http.MethodPost, "/endpoints/{id}/rotate", "endpoints", rotateSecret},
	{http.MethodPost, "/endpoints/{id}/end-overlap", "endpoints", endOverlap},
	{http.MethodGet, "/endpoints/{id}/replay", "endpoints", showReplay},
	{http.MethodGet, "/endpoints/{id}/replay/events", "endpoints", replayJob.serveCount},
	{http.MethodPost, "/endpoints/{id}/replay/events", "endpoints", replayJob.serveRun},
	{http.MethodGet, "/endpoints/{id}/send-now", "endpoints", sendNowJob.serveCount},
	{http.MethodPost, "/endpoints/{id}/send-now", "endpoints", sendNowJob.serveRun},
	{http.MethodGet, "/deliveries", "deliveries", listDeliveries},
	{http.MethodGet, "/deliveries/{id}", "deliveries", showDelivery},
	{http.MethodPost, "/deliveries/{id}/resend", "deliveries", resendDelivery},
	{http.MethodPost, "/deliveries/{id}/send-now", "deliveries", sendDeliveryNow},
	{http.MethodPost, "/deliveries/{id}/redrive", "deliveries", redriveDelivery},
	{http.MethodPost, "/deliveries/{id}/discard", "deliveries", discardDelivery},
	{http.MethodGet, "/dead-letters", "dead-letters", listDeadLetters},
	{http.MethodGet, "/dead-letters/redrive", "dead-letters", redriveJob.serveCount},
	{http.MethodPost, "/dead-letters/redrive", "dead-letters", redriveJob.serveRun},
	{http.MethodGet, "/dead-letters/discard", "dead-letters", discardJob.serveCount},
	{http.MethodPost, "/dead-letters/discard", "dead-letters", discardJob.serveRun},
	{http.MethodGet, "/events", "events", listEvents},
	{http.MethodGet, "/events/{id}", "events", showEvent},
	{http.MethodGet, "/events/{id}/data", "events", downloadEventData},
	{http.MethodPost, "/events/{id}/erase", "events", eraseEvent},
	{http.MethodGet, "/erase-events", "events", eraseJob.serveCount},
	{http.MethodPost, "/erase-events", "events", eraseJob.serveRun},
	{http.MethodGet, "/publish", "events", showPublish},
	{http.MethodPost, "/publish", "events", publishEvent},
	{http.MethodGet, "/usage", "usage", listUsage},
	{http.MethodGet, "/settings", "settings", showTenantSettings},
	{http.MethodPost, "/settings", "settings", saveTenantSettings},
	{http.MethodPost, "/portal-links", "settings", createPortalLink},
	{http.MethodPost, "/portal-links/revoke", "settings", revokePortalLinks},
	{http.MethodPost, "/delete", "settings", deleteTenant},
}

type server struct {
	Config
	router      chi.Router
	crossOrigin *http.CrossOriginProtection
}

// New returns the handler for all paths under /console, /portal and /docs. It routes on the full request path.
func New(config Config) http.Handler {
	s := &server{Config: config, router: chi.NewRouter(), crossOrigin: http.NewCrossOriginProtection()}
	// Without Sec-Fetch-Site, the CSRF check compares Origin with Host, which a reverse proxy may rewrite.
	if public, err := url.Parse(config.PublicURL); err == nil {
		_ = s.crossOrigin.AddTrustedOrigin(public.Scheme + "://" + public.Host) // on error, no additional origin is trusted
	}

	s.router.Use(normalizePath)
	s.registerRoutes(consoleArea, requireSession, withSubmitOnce(globalRoutes))
	s.registerRoutes(consoleArea+"/tenants/{tenant}", requireSession, withSubmitOnce(tenantRoutes))
	s.registerRoutes(portalArea+"/{tenant}", requireSession, withSubmitOnce(tenantRoutes))
	s.registerRoutes("", allowAnonymous, []route{
		{http.MethodGet, "/console/sign-in", "", showSignIn},
		{http.MethodPost, "/console/sign-in", "", signIn},
		{http.MethodGet, singleSignOnPath, "", startSingleSignOn},
		{http.MethodGet, CallbackPath, "", finishSingleSignOn},
		{http.MethodPost, "/console/sign-out", "", signOut},
		{http.MethodGet, "/portal", "", showPortalLogin},
		{http.MethodGet, "/portal/enter", "", showPortalLogin},
		{http.MethodPost, "/portal/enter", "", signInToPortal},
		{http.MethodPost, "/portal/{tenant}/sign-out", "", signOut},
		{http.MethodGet, "/docs", "", showReference},
	})
	// For a tenant named like an asset, these shadow only /portal/{tenant} itself, a redirect that no page links to.
	for _, area := range []string{consoleArea, portalArea, docsArea} {
		s.registerRoutes(area, allowAnonymous, []route{
			{http.MethodGet, "/style.css", "", styleSheet.serve},
			{http.MethodGet, "/script.js", "", script.serve},
			{http.MethodGet, "/icon.svg", "", favicon.serve},
			{http.MethodGet, "/brand.css", "", serveBrandColor},
			{http.MethodGet, "/logo.img", "", serveLogo},
		})
	}
	notFound := s.newHandler(allowAnonymous, route{pattern: "/", handler: serveNotFound})
	s.router.NotFound(notFound)
	s.router.MethodNotAllowed(notFound)
	return s.router
}

// registerRoutes adds routes under prefix. A GET route also serves HEAD.
func (s *server) registerRoutes(prefix string, authenticate handlerFunc, routes []route) {
	for _, route := range routes {
		route.pattern = prefix + route.pattern
		handler := s.newHandler(authenticate, route)
		s.router.Method(route.method, route.pattern, handler)
		if route.method == http.MethodGet {
			s.router.Head(route.pattern, handler)
		}
	}
}

// newHandler chains the security policy, authenticate and route.handler. The first error becomes the response.
func (s *server) newHandler(authenticate handlerFunc, route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := s.newRequestContext(w, r, route)
		for _, handler := range []handlerFunc{applySecurityPolicy, authenticate, route.handler} {
			if err := handler(c); err != nil {
				c.writeError(err)
				return
			}
		}
	}
}

// normalizePath redirects a path with empty or dot segments to its clean form; chi would match an empty {tenant} or {id}.
// It also makes chi route on the full escaped path, regardless of how a parent router mounts the handler.
func normalizePath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped := r.URL.EscapedPath()
		if clean := path.Clean(escaped); escaped != clean && escaped != clean+"/" {
			if r.URL.RawQuery != "" {
				clean += "?" + r.URL.RawQuery
			}
			http.Redirect(w, r, clean, http.StatusTemporaryRedirect)
			return
		}
		chi.RouteContext(r.Context()).RoutePath = escaped
		next.ServeHTTP(w, r)
	})
}

// getPathParam returns the unescaped value of a path parameter, or "" if the route has none with that name.
func getPathParam(r *http.Request, name string) string {
	value, _ := url.PathUnescape(chi.URLParam(r, name)) // cannot fail: the value is a segment of URL.EscapedPath
	return value
}

// serveNotFound redirects a path with a trailing slash to the path without it, and otherwise responds with 404.
func serveNotFound(c *requestContext) error {
	if trimmed, ok := strings.CutSuffix(c.Path(), "/"); ok && strings.HasPrefix(trimmed, c.Area) {
		return c.redirect(trimmed, "")
	}
	return apperr.New(apperr.NotFound, "not_found", "no page exists at this URL")
}
