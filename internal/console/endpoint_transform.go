package console

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/transform"
	"github.com/recapito/recapito/internal/webhook"
)

const (
	// expressionFormat is the value of the "format" input that selects the expression. Any other is a preset, or "" for none.
	expressionFormat  = "expression"
	exampleExpression = "{\n  \"id\": id,\n  \"text\": \"New event: %s\".format([type]),\n  \"details\": data\n}"
)

var presetOptions = []option{
	{string(transform.Slack), "Slack message"}, {string(transform.Discord), "Discord message"},
	{string(transform.Teams), "Microsoft Teams card"}, {string(transform.CloudEvents), "CloudEvents"},
}

type transformPage struct {
	endpointPage
	Types        []option
	Preview      *webhook.Preview
	PreviewJSON  *highlightedJSON // nil if the body is not JSON
	PreviewError string
}

func showTransform(c *requestContext) error {
	page, err := c.loadEndpoint("transform", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	eventID := c.Form.getText("event_id")
	c.Form.prefillForEdit(encodeTransform(page.Endpoint.Settings))
	c.Form.Set("event_id", eventID)
	return c.renderTransformPage(page)
}

func previewTransform(c *requestContext) error {
	page, err := c.loadEndpoint("transform", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	return c.renderTransformPage(page)
}

func saveTransform(c *requestContext) error {
	if err := c.editEndpoint(encodeTransform, c.Form.decodeTransform); err != nil {
		return c.redisplayForm(err, previewTransform)
	}
	return c.redirect(c.endpointPath()+"/transform", "saved")
}

func (c *requestContext) renderTransformPage(endpoint endpointPage) error {
	types, err := c.loadTypeOptions()
	if err != nil {
		return err
	}
	page := transformPage{endpointPage: endpoint, Types: types}
	preview, err := c.loadPreview()
	appErr, isAppErr := errors.AsType[*apperr.Error](err)
	switch {
	case isAppErr:
		page.PreviewError = appErr.Detail
	case err != nil:
		return err
	default:
		page.Preview = &preview
		if body := jsontext.Value(preview.Body); strings.Contains(preview.Headers["Content-Type"], "json") {
			page.PreviewJSON = new(highlightJSON(body))
		}
	}
	return c.writePage("endpoint-transform", page)
}

// loadPreview previews the form's unsaved settings. A stored event takes precedence over the sample.
func (c *requestContext) loadPreview() (webhook.Preview, error) {
	f := &c.Form
	request := webhook.PreviewRequest{EventID: f.getText("event_id"), Edit: f.decodeTransform}
	if request.EventID == "" {
		request.Type, request.Data, request.Tags = f.getText("type"), f.parseEventData(), f.getLines("tags")
	}
	if f.parseErr != nil {
		return webhook.Preview{}, f.parseErr
	}
	return c.Service.PreviewRequest(c.ctx, c.Principal, c.Tenant, c.id, request)
}

// encodeTransform is the inverse of decodeTransform.
func encodeTransform(s webhook.Settings) url.Values {
	format, expression := "", exampleExpression
	if s.Transform != nil {
		format, expression = cmp.Or(string(s.Transform.Preset), expressionFormat), cmp.Or(s.Transform.Expression, expression)
	}
	return url.Values{"format": {format}, "transform.expression": {expression}, "body.encoding": {s.Body.Encoding}}
}

func (f *form) decodeTransform(s *webhook.Settings) error {
	s.Transform, s.Body.Encoding = f.getPreset("format"), f.getText("body.encoding")
	if f.getText("format") == expressionFormat {
		// Leading white space is kept, so that positions in errors match the text area.
		s.Transform = &webhook.Transform{Expression: strings.TrimRight(f.Get("transform.expression"), " \t\n")}
	}
	return nil
}

// getPreset returns the transformation that the named input selects, or nil if it is blank.
func (f *form) getPreset(name string) *webhook.Transform {
	if !f.isSet(name) {
		return nil
	}
	return &webhook.Transform{Preset: transform.Preset(f.getText(name))}
}

func isTransformError(attemptError string) bool {
	return strings.HasPrefix(attemptError, transform.ErrorPrefix)
}
