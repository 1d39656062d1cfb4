package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

type endpointForm struct {
	endpointPage
	Catalog []service.EventType
	Schemes []signer.Scheme
}

func showNewEndpoint(c *requestContext) error {
	settings, err := c.Service.GetTenantInitialSettings(c.ctx, c.Principal, c.Tenant)
	if err != nil {
		return err
	}
	return c.showEndpointForm("endpoint-new", endpointPage{Endpoint: service.Subscription{Settings: settings}})
}

func showEndpointSettings(c *requestContext) error {
	page, err := c.loadEndpoint("settings", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	return c.showEndpointForm("endpoint-settings", page)
}

func (c *requestContext) showEndpointForm(name string, page endpointPage) error {
	catalog, err := c.loadCatalog()
	if err != nil {
		return err
	}
	c.Form.prefillForEdit(encodeSettings(page.Endpoint.Settings, catalog))
	return c.writePage(name, endpointForm{page, catalog, signer.Schemes()})
}

func createEndpoint(c *requestContext) error {
	settings, err := c.Service.GetTenantInitialSettings(c.ctx, c.Principal, c.Tenant)
	if err != nil {
		return err
	}
	request := webhook.SubscriptionRequest{ID: c.Form.getText("id"), Secret: c.Form.getText("secret"), Settings: settings}
	request.Transform = c.Form.getPreset("transform.preset")
	if err := c.decodeSettings(&request.Settings); err != nil {
		return c.redisplayForm(err, showNewEndpoint)
	}
	// A creation that timed out may have succeeded. Its retry has the same id, and finds that endpoint.
	request.ID = cmp.Or(request.ID, c.submissionID)
	_, err = c.Service.CreateSubscription(c.ctx, c.Principal, c.Tenant, request)
	if request.ID == c.submissionID && apperr.HasKind(err, apperr.Conflict) {
		if _, readErr := c.Service.GetSubscription(c.ctx, c.Principal, c.Tenant, c.submissionID); readErr == nil {
			err = nil
		}
	}
	if err != nil {
		return c.redisplayForm(err, showNewEndpoint)
	}
	c.id = request.ID
	return c.redirect(c.endpointPath(), "endpoint-added")
}

func saveEndpoint(c *requestContext) error {
	catalog, err := c.loadCatalog()
	if err != nil {
		return err
	}
	encode := func(s webhook.Settings) url.Values { return encodeSettings(s, catalog) }
	if err := c.editEndpoint(encode, c.decodeSettings); err != nil {
		return c.redisplayForm(err, showEndpointSettings)
	}
	return c.redirect(c.endpointPath(), "saved")
}

// editEndpoint saves the form without overwriting an edit that was made after it was opened. encode is the inverse of decode.
func (c *requestContext) editEndpoint(encode func(webhook.Settings) url.Values, decode func(*webhook.Settings) error) error {
	page, err := c.loadEndpoint("", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	if err := c.Form.mergeConcurrentEdits(encode(page.Endpoint.Settings)); err != nil {
		return err
	}
	_, err = c.Service.EditSubscriptionIfMatch(c.ctx, c.Principal, c.Tenant, c.id, page.Endpoint.ETag, decode)
	if apperr.HasKind(err, apperr.PreconditionFailed) {
		return apperr.New(apperr.Conflict, "edit_conflict", "another edit was saved at the same moment, so yours was not; save again to apply both")
	}
	return err
}

// encodeSettings is the inverse of decodeSettings.
func encodeSettings(s webhook.Settings, catalog []service.EventType) url.Values {
	values := url.Values{
		"url": {s.URL}, "events": {"some"}, "description": {s.Description}, "filter": {s.Filter}, "signatures": s.Signatures,
		"ordered": {encodeCheckbox(s.Ordered)}, "circuit_breaker": {encodeCheckbox(s.CircuitBreaker)}, "max_in_flight": {strconv.Itoa(s.MaxInFlight)},
	}
	var patterns []string
	for _, pattern := range s.EventTypes {
		switch {
		case slices.Equal(s.EventTypes, []string{"*"}):
			values.Set("events", "all")
		case slices.ContainsFunc(catalog, func(entry service.EventType) bool { return entry.Type == pattern }):
			values.Add("catalog_types", pattern)
		default:
			patterns = append(patterns, pattern)
		}
	}
	values.Set("event_types", strings.Join(patterns, ", "))
	values.Set("contact_emails", formatList(s.ContactEmails))
	encodeFormat(values, &s)
	encodeRetries(values, &s)
	encodeRateLimit(values, "rate_limit", s.RateLimit)
	encodeBatch(values, s.Batch)
	if oauth := s.OAuth2; oauth != nil {
		values.Set("oauth2.token_url", oauth.TokenURL)
		values.Set("oauth2.client_id", oauth.ClientID)
		values.Set("oauth2.client_secret", oauth.ClientSecret)
		values.Set("oauth2.scopes", strings.Join(oauth.Scopes, " "))
		values.Set("oauth2.params", formatPairs(oauth.Params, "="))
	}
	if tls := s.TLS; tls != nil {
		values.Set("tls.ca", tls.CA)
		values.Set("tls.client_cert", tls.ClientCert)
		values.Set("tls.client_key", tls.ClientKey)
	}
	return values
}

func encodeCheckbox(checked bool) string {
	if checked {
		return "yes"
	}
	return ""
}

// decodeSettings applies the form to s. Settings that the form has no input for are unchanged.
func (c *requestContext) decodeSettings(s *webhook.Settings) error {
	f := &c.Form
	s.URL, s.Description, s.Filter = f.getText("url"), f.getText("description"), f.getText("filter")
	s.EventTypes = slices.Concat(f.Values["catalog_types"], f.getList("event_types"))
	if f.Get("events") == "all" {
		s.EventTypes = []string{"*"}
	}
	if f.Has("contact_emails") {
		s.ContactEmails = f.getList("contact_emails")
	}
	s.Ordered = f.isSet("ordered")
	f.decodeFormat(s)
	s.Batch = f.parseBatch()

	s.RateLimit, s.OAuth2, s.TLS = f.parseRateLimit("rate_limit"), nil, nil
	oauth := webhook.OAuth2{
		TokenURL: f.getText("oauth2.token_url"), ClientID: f.getText("oauth2.client_id"),
		ClientSecret: f.getText("oauth2.client_secret"), Scopes: strings.Fields(f.Get("oauth2.scopes")),
		Params: f.parsePairs("oauth2.params", "parameter", "=", "audience=https://api.example.com"),
	}
	if oauth.TokenURL+oauth.ClientID+oauth.ClientSecret != "" {
		s.OAuth2 = &oauth
	}
	if tls := (webhook.TLS{CA: f.getText("tls.ca"), ClientCert: f.getText("tls.client_cert"), ClientKey: f.getText("tls.client_key")}); tls != (webhook.TLS{}) {
		s.TLS = &tls
	}

	if f.isSet("tuning") {
		s.MaxInFlight, s.CircuitBreaker = f.parseInt("max_in_flight"), f.isSet("circuit_breaker")
		f.decodeSignaturesAndRetries(s)
	}
	return f.parseErr
}

// rejectZero rejects an explicit zero, which would be stored like an empty input and mean the server's default.
func (f *form) rejectZero(name string, isZero bool) {
	if isZero && f.getText(name) != "" {
		f.recordError(apperr.InvalidField(name, "must be greater than zero; leave it empty for the server's default"))
	}
}
