package webhook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/jsonindex"
	"github.com/recapito/recapito/internal/transform"
)

// Transform computes the request body in place of the envelope. Exactly one field is set.
type Transform struct {
	Expression string           `json:"expression,omitempty"`
	Preset     transform.Preset `json:"preset,omitempty"`
}

// TransformError is the error for an event whose body cannot be computed. A retry would fail in the same way.
type TransformError = transform.Error

// The values of BodyFormat.Encoding. The empty string also selects JSON.
const (
	JSONEncoding = "json"
	FormEncoding = "form"
)

// EncodeBody returns the body for one event: the envelope or the result of the transformation, in the selected
// encoding. Its error is a *TransformError.
func (s *Subscription) EncodeBody(event *Event) ([]byte, error) {
	body, err := s.transformEvent(event)
	if err == nil && s.Body.Encoding == FormEncoding {
		return transform.EncodeForm(body)
	}
	return body, err
}

// PrepareEvent computes the request body, and returns the value that NewRequest takes in place of event. The requests
// of one attempt then share the body, and a failure precedes any network access. Its error is a *TransformError.
func (s *Subscription) PrepareEvent(event *Event) (*Event, error) {
	body, described, err := s.encodeRequestBody(event)
	if err != nil {
		return nil, err
	}
	return &Event{ID: described.ID, Type: described.Type, Data: body, isEncoded: true}, nil
}

func (s *Subscription) transformEvent(event *Event) (body []byte, err error) {
	if s.Transform == nil {
		return s.Body.Encode(event), nil
	}
	input := &transform.Event{ID: event.ID, Type: event.Type, Timestamp: event.Timestamp, Tags: event.Tags, Data: event.Data}
	sendsText := s.sendsText()
	if s.Transform.Preset != "" {
		body, err = s.Transform.Preset.Encode(s.Tenant, input)
	} else {
		body, err = transform.Evaluate(s.Transform.Expression, input, sendsText)
	}
	if err == nil && s.Body.Canonical && !sendsText {
		body = jsonindex.AppendCanonical(make([]byte, 0, len(body)), body)
	}
	return body, err
}

// sendsText reports whether an expression's string result is the body itself, and not a JSON string.
func (s *Settings) sendsText() bool {
	return s.ContentType != "" && !strings.Contains(strings.ToLower(s.ContentType), "json") &&
		s.Transform.Expression != "" && s.Body.Encoding != FormEncoding && s.Batch == nil
}

// getImpliedContentType returns the media type that the body's format implies, or "" for plain JSON.
func (s *Settings) getImpliedContentType() string {
	switch {
	case s.Body.Encoding == FormEncoding:
		return transform.FormContentType
	case s.Transform == nil || s.Transform.Preset != transform.CloudEvents:
		return ""
	case s.Batch != nil:
		return transform.CloudEventsBatchContentType
	}
	return transform.CloudEventsContentType
}

func (s *Settings) checkTransform() error {
	return cmp.Or(s.Transform.check(), s.checkEncoding(), s.checkBatchedFormat())
}

func (t *Transform) check() error {
	switch {
	case t == nil:
		return nil
	case t.Expression != "" && t.Preset != "":
		return apperr.InvalidField("transform", "has both expression and preset; expected one of them")
	case t.Preset != "":
		if !slices.Contains(transform.ListPresets(), t.Preset) {
			return apperr.InvalidField("transform.preset", "is %.40q; expected one of %v", t.Preset, transform.ListPresets())
		}
	case t.Expression == "":
		return apperr.InvalidField("transform", "has neither expression nor preset; expected one of them, or null for no transformation")
	default:
		if err := transform.CheckExpression(t.Expression); err != nil {
			return apperr.InvalidField("transform.expression", "%v", err)
		}
	}
	return nil
}

func (s *Settings) checkEncoding() error {
	switch encoding := s.Body.Encoding; {
	case encoding != "" && encoding != JSONEncoding && encoding != FormEncoding:
		return apperr.InvalidField("body.encoding", "is %.40q; expected json or form", encoding)
	case encoding == FormEncoding && s.Transform != nil && s.Transform.Preset != "":
		return apperr.InvalidField("body.encoding", "is form; expected json, which the %s preset requires", s.Transform.Preset)
	}
	return nil
}

func (s *Settings) checkBatchedFormat() error {
	switch {
	case s.Batch == nil:
	case s.Body.Encoding == FormEncoding:
		return apperr.InvalidField("body.encoding", "is form; expected json, because batch sends a JSON array")
	case s.Transform != nil && s.Transform.Preset != "" && s.Transform.Preset != transform.CloudEvents:
		return apperr.InvalidField("transform.preset", "is %s, which sends one message for each request; expected no batch setting", s.Transform.Preset)
	}
	return nil
}
