package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// requestContext is the state of one request, and the root data of every template.
type requestContext struct {
	*server
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	status int
	route  route
	id     string // the {id} path parameter

	session        auth.Session
	submissionID   string
	submissionLock *service.SubmissionLock
	outcome        *outcome // set while submitOnce runs a handler
	formToken      string   // for the response's forms; generated if empty
	pagePath       string   // set if the response is another route's page
	loadTenant     func() (webhook.Tenant, error)

	Area      string
	Section   string
	Tenant    string // empty on global pages
	Brand     service.PortalSettings
	Principal auth.Principal
	Can       permissions
	Form      form
	Page      any
}

// permissions determines which links and buttons are rendered. The service authorizes each action independently.
type permissions struct {
	ViewAllTenants      bool
	ViewAuditLog        bool
	ViewKeys            bool
	ManageKeys          bool
	Configure           bool
	RecoverAllTenants   bool
	PublishAllTenants   bool
	PublishEvents       bool
	ManageSubscriptions bool
	TuneSubscriptions   bool
	RecoverDeliveries   bool
	EraseEvents         bool
	ManagePortalLinks   bool
	ViewTenantMetadata  bool
	ConfigureTenant     bool
	SetTenantLimits     bool
	DeleteTenants       bool
}

func getPermissions(principal auth.Principal, tenant string) permissions {
	isAllowed := func(action auth.Action) bool { return principal.IsAllowed(action, tenant) }
	return permissions{
		ViewAllTenants:      isAllowed(auth.ViewAllTenants),
		ViewAuditLog:        isAllowed(auth.ViewAuditLog),
		ViewKeys:            isAllowed(auth.ViewKeys),
		ManageKeys:          isAllowed(auth.ManageKeys),
		Configure:           isAllowed(auth.Configure),
		RecoverAllTenants:   isAllowed(auth.RecoverAllTenants),
		PublishAllTenants:   isAllowed(auth.PublishAllTenants),
		PublishEvents:       isAllowed(auth.PublishEvents),
		ManageSubscriptions: isAllowed(auth.ManageSubscriptions),
		TuneSubscriptions:   isAllowed(auth.TuneSubscriptions),
		RecoverDeliveries:   isAllowed(auth.RecoverDeliveries),
		EraseEvents:         isAllowed(auth.EraseEvents),
		ManagePortalLinks:   isAllowed(auth.ManagePortalLinks),
		ViewTenantMetadata:  isAllowed(auth.ViewTenantMetadata),
		ConfigureTenant:     isAllowed(auth.ConfigureTenant) && !webhook.IsReservedTenant(tenant),
		SetTenantLimits:     isAllowed(auth.SetTenantLimits),
		DeleteTenants:       isAllowed(auth.DeleteTenants),
	}
}

func (s *server) newRequestContext(w http.ResponseWriter, r *http.Request, route route) *requestContext {
	requestID := audit.ResolveRequestID(r)
	w.Header().Set("X-Request-Id", requestID)
	c := &requestContext{
		server: s, w: w, r: r, ctx: audit.NewRequestContext(r, requestID), status: http.StatusOK, route: route, id: getPathParam(r, "id"),
		Area: consoleArea, Section: route.section, Tenant: getPathParam(r, "tenant"),
	}
	c.loadTenant = sync.OnceValues(func() (webhook.Tenant, error) { return c.Service.GetTenant(c.ctx, c.Principal, c.Tenant) })
	for _, area := range []string{portalArea, docsArea} {
		if strings.HasPrefix(r.URL.Path, area) {
			c.Area = area
		}
	}
	return c
}

// InPortal reports whether the request is for the customer portal.
func (c *requestContext) InPortal() bool { return c.Area == portalArea }

// InFrame reports whether the browser is loading the page in an iframe.
func (c *requestContext) InFrame() bool { return c.r.Header.Get("Sec-Fetch-Dest") == "iframe" }

// Path returns the escaped path of the page.
func (c *requestContext) Path() string { return cmp.Or(c.pagePath, c.r.URL.EscapedPath()) }

// IsRedisplayedForm reports whether the page is the response to a POST, other than an error page that offers a retry.
func (c *requestContext) IsRedisplayedForm() bool {
	return c.r != nil && c.r.Method == http.MethodPost && c.status < http.StatusInternalServerError
}

// BasePath returns the path prefix of the current tenant, or of the area if there is no tenant.
func (c *requestContext) BasePath() string {
	if c.Tenant == "" {
		return c.Area
	}
	return c.TenantPath(c.Tenant)
}

// TenantPath returns the path prefix of tenant's pages in the current area.
func (c *requestContext) TenantPath(tenant string) string {
	if c.InPortal() {
		return portalArea + "/" + url.PathEscape(tenant)
	}
	return consoleArea + "/tenants/" + url.PathEscape(tenant)
}

// DeadLetterCount returns the count for the navigation badge, or 0 on error so that the page still renders.
func (c *requestContext) DeadLetterCount() int {
	tenant, _ := c.loadTenant()
	return tenant.Dead
}

// IsTenantMissing reports whether an operator has opened a tenant that does not exist.
func (c *requestContext) IsTenantMissing() bool {
	if c.Tenant == "" || c.InPortal() {
		return false
	}
	_, err := c.loadTenant()
	return apperr.HasKind(err, apperr.NotFound)
}

// redirect responds with 303 See Other. notice is a key of notices for the next page to show, or "".
func (c *requestContext) redirect(path, notice string) error {
	if notice != "" {
		path += "?notice=" + notice
	}
	if c.outcome != nil {
		c.outcome.Location = path // submitOnce records it first
	} else {
		http.Redirect(c.w, c.r, path, http.StatusSeeOther)
	}
	return nil
}

// redirectOnSuccess returns err if it is not nil, and otherwise redirects.
func (c *requestContext) redirectOnSuccess(err error, path, notice string) error {
	if err != nil {
		return err
	}
	return c.redirect(path, notice)
}

// setFormError stores err for display with the submitted form, and sets the response status. It returns err instead
// if the form cannot be shown: for an internal error, NotFound, or Forbidden without a field.
func (c *requestContext) setFormError(err error) error {
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok || appErr.Kind == apperr.NotFound || appErr.Kind == apperr.Forbidden && appErr.Field == "" {
		return err
	}
	c.Form.Error, c.status = appErr, appErr.Kind.HTTPStatus()
	if c.r.Method == http.MethodPost {
		c.keepFormToken()
	}
	return nil
}

// redisplayForm renders page again with the submitted values and err.
func (c *requestContext) redisplayForm(err error, page handlerFunc) error {
	if err := c.setFormError(err); err != nil {
		return err
	}
	return page(c)
}

// writeError responds with the error page for err, or with the sign-in page if the request is unauthenticated.
func (c *requestContext) writeError(err error) {
	appErr, isAppErr := errors.AsType[*apperr.Error](err)
	c.Form.Error = nil
	switch {
	case c.ctx.Err() != nil:
		return
	case !isAppErr:
		c.Logger.Error().Err(err).Str("route", c.route.method+" "+c.route.pattern).Msg("page request failed")
		c.status = http.StatusInternalServerError
		err = c.writeErrorPage("an internal error occurred and has been logged; please try again")
	case appErr.Kind == apperr.Unauthenticated:
		err = c.promptSignIn()
	default:
		c.status = appErr.Kind.HTTPStatus()
		err = c.writeErrorPage(appErr.Detail)
	}
	if err != nil {
		c.Logger.Error().Err(err).Msg("failed to render error page")
		http.Error(c.w, "This page could not be rendered.", http.StatusInternalServerError)
	}
}

type errorPage struct {
	Status int
	Detail string
	// RetryURL and RetryInputs repeat a submission that failed because of the server.
	RetryURL    string
	RetryInputs url.Values
}

func (c *requestContext) writeErrorPage(detail string) error {
	page := errorPage{Status: c.status, Detail: detail}
	if c.status >= http.StatusInternalServerError {
		if page.RetryInputs = c.getInputsForRetry(); page.RetryInputs != nil {
			page.RetryURL = c.r.URL.RequestURI()
		}
	}
	return c.writePage("error", page)
}

// checkFound converts the error of a lookup to an existence flag. NotFound becomes (false, nil).
func checkFound(err error) (bool, error) {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok && appErr.Kind == apperr.NotFound {
		return false, nil
	}
	return err == nil, err
}
