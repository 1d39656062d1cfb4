// Package api implements the REST API that openapi.yaml specifies. It decodes requests, calls
// package service, which has the business rules, and encodes the results as JSON.
package api

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
)

// Config holds the API's dependencies. The http.Server's ReadTimeout bounds slow request bodies.
type Config struct {
	Service *service.Service
	Logger  zerolog.Logger
	// Metrics serves /metrics to authorized callers.
	Metrics http.Handler
	// Ready is the readiness check of /readyz.
	Ready func(context.Context) error
	// Draining, once closed, ends the feed's long polls early.
	Draining <-chan struct{}
}

type api struct {
	Config
	router *chi.Mux
}

// New returns a router with the API's routes, to which the caller can add others.
// Requests that match no route get a 404 or 405 problem document.
func New(config Config) chi.Router {
	a := &api{Config: config, router: chi.NewRouter()}
	for _, route := range a.listRoutes() {
		a.router.Method(route.method, route.pattern, a.newRouteHandler(route))
	}
	for pattern, handle := range a.listPublicRoutes() {
		a.router.Get(pattern, a.wrapHandler(handle))
		a.router.Head(pattern, a.wrapHandler(handle))
	}
	a.router.NotFound(a.wrapHandler(handleNotFound))
	a.router.MethodNotAllowed(a.wrapHandler(a.handleMethodNotAllowed))
	return a.router
}

// newRouteHandler authenticates and authorizes a request before reading its body,
// so that an unauthorized request is cheap and gets no validation details.
func (a *api) newRouteHandler(route route) http.HandlerFunc {
	parameters := strings.Fields(route.query)
	return a.wrapHandler(func(c *requestContext) error {
		token, err := httprequest.ParseBearerToken(c.request)
		if err != nil {
			return err
		}
		if c.principal, err = a.Service.Authenticate(c.ctx, token); err != nil {
			return err
		}
		if route.action != auth.PublishEvents { // a publish has no audit entry, so it saves the allocations
			c.ctx = audit.NewRequestContext(c.request, c.requestID[0])
		}
		c.tenant = c.getPathValue("tenant")
		if err := c.principal.Authorize(route.action, c.tenant); err != nil {
			return err
		}
		if err := c.query.parse(c.request.URL.RawQuery, parameters); err != nil {
			return err
		}
		if !route.takesBody {
			if err := c.decodeOptionalBody(&struct{}{}); err != nil {
				return err
			}
		}
		return route.handle(c)
	})
}

// wrapHandler assigns the request ID, and converts an error or a panic into a problem document.
func (a *api) wrapHandler(handle func(*requestContext) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := newRequestContext(w, r)
		defer func() {
			if cause := recover(); cause != nil {
				a.writeError(c, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		if err := handle(c); err != nil {
			a.writeError(c, err)
		}
	}
}

func handleNotFound(c *requestContext) error {
	return apperr.New(apperr.NotFound, "no_such_route", "there is no route %.200q; /openapi.yaml lists them all", c.request.URL.Path)
}

func (a *api) handleMethodNotAllowed(c *requestContext) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if a.router.Match(chi.NewRouteContext(), method, c.request.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return handleNotFound(c)
	}
	list := strings.Join(allowed, ", ")
	c.writer.Header().Set("Allow", list)
	return &problem{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Detail: "this path allows only " + list}
}
