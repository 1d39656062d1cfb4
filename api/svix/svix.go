// Package svix serves the core routes of Svix's REST API, so that its SDKs work with Recapito. It translates
// requests to calls of package service, which has the business rules, and stores nothing itself.
package svix

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
)

// PathPrefix is the prefix of every route.
const PathPrefix = "/api/v1"

// Config holds the API's dependencies.
type Config struct {
	Service *service.Service
	Logger  zerolog.Logger
}

// requestContext holds the state of one request.
type requestContext struct {
	*Config
	ctx       context.Context
	writer    http.ResponseWriter
	request   *http.Request
	requestID string
	route     Route
	token     string
	principal auth.Principal
	tenant    string // "" if the route has no {app_id} parameter
	query     query
	body      []byte
}

// New returns the handler for all paths that start with PathPrefix.
func New(config Config) http.Handler {
	router := chi.NewRouter()
	for _, suffix := range []string{"", "/"} { // early SDKs end each path with a slash
		for _, route := range ListRoutes() {
			router.Method(route.Method, route.Pattern+suffix, config.wrapHandler(route, (*requestContext).serveRoute))
		}
		router.Get(PathPrefix+"/health"+suffix, getHealth)
		router.Head(PathPrefix+"/health"+suffix, getHealth)
	}
	router.NotFound(config.wrapHandler(Route{}, rejectUnsupportedRoute))
	router.MethodNotAllowed(config.wrapHandler(Route{}, rejectUnsupportedRoute))
	return router
}

// wrapHandler assigns the request ID, and writes the response, the error or the panic of handle.
func (config *Config) wrapHandler(route Route, handle handlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &requestContext{Config: config, writer: w, request: r, requestID: audit.ResolveRequestID(r), route: route}
		c.ctx = audit.NewRequestContext(r, c.requestID)
		w.Header().Set("X-Request-Id", c.requestID)
		defer func() {
			if cause := recover(); cause != nil {
				c.writeResponse(c.newErrorResponse(fmt.Errorf("panic: %v\n%s", cause, debug.Stack())))
			}
		}()
		result, err := handle(c)
		if err != nil {
			result = c.newErrorResponse(err)
		}
		c.writeResponse(result)
	}
}

// serveRoute authenticates and authorizes a request before it reads the body.
func (c *requestContext) serveRoute() (_ response, err error) {
	if c.token, err = httprequest.ParseBearerToken(c.request); err != nil {
		return response{}, err
	}
	if c.principal, err = c.Service.Authenticate(c.ctx, c.token); err != nil {
		return response{}, err
	}
	c.tenant = c.getPathValue("app_id")
	if err := cmp.Or(c.principal.Authorize(c.route.Action, c.tenant), c.query.parse(c.request.URL.RawQuery, strings.Fields(c.route.query))); err != nil {
		return response{}, err
	}
	// A message has its own body limit, and the store checks its idempotency key in the call that stores it.
	if c.route.Action == auth.PublishEvents {
		return c.route.handle(c)
	}
	if c.body, err = httprequest.ReadBody(c.writer, c.request, httprequest.MaxBodyBytes, "for this request"); err != nil {
		return response{}, err
	}
	if key := c.getIdempotencyKey(); key != "" && c.request.Method == http.MethodPost {
		return c.handleOnce(key)
	}
	return c.route.handle(c)
}

func (c *requestContext) getPathValue(name string) string {
	return httprequest.GetPathValue(c.request, name)
}

func getHealth(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

// rejectUnsupportedRoute does not use 404, which a caller would take for a missing resource.
func rejectUnsupportedRoute(c *requestContext) (response, error) {
	detail := fmt.Sprintf("Recapito does not support %.20s %.200q; docs/svix.md lists the supported routes", c.request.Method, c.request.URL.Path)
	if strings.HasPrefix(c.request.URL.Path, "/api/v1/api/v1/") {
		detail = "the path has /api/v1 twice; expected a server URL without a path, because the SDK appends /api/v1"
	}
	return newJSONResponse(http.StatusNotImplemented, errorOut{Code: "not_implemented", Detail: detail})
}
