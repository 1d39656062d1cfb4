package webhook

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/strictjson"
)

// PreviewRequest selects the event of a preview, and the settings to try on it.
type PreviewRequest struct {
	// EventID names a stored event. If it is empty, the next three fields describe a sample, and each has a default.
	EventID string
	Type    string
	Data    strictjson.Raw
	Tags    []string
	// Edit, if set, changes the settings for this preview only.
	Edit func(*Settings) error
}

// ParsePreviewRequest parses the JSON of a PreviewRequest. Its fields transform and body are a patch of the settings.
func ParsePreviewRequest(body []byte) (PreviewRequest, error) {
	var fields struct {
		EventID   strictjson.NonEmpty `json:"event_id"`
		Type      string              `json:"type"`
		Data      strictjson.Raw      `json:"data"`
		Tags      tagList             `json:"tags"`
		Transform jsontext.Value      `json:"transform"`
		Body      jsontext.Value      `json:"body"`
	}
	if err := strictjson.DecodeSinglePass(body, &fields); err != nil {
		return PreviewRequest{}, err
	}
	request := PreviewRequest{EventID: string(fields.EventID), Type: fields.Type, Data: fields.Data, Tags: fields.Tags}
	var members []string
	if fields.Transform != nil {
		members = append(members, `"transform":`+string(fields.Transform))
	}
	if fields.Body != nil {
		members = append(members, `"body":`+string(fields.Body))
	}
	if members == nil {
		return request, nil
	}
	patch, err := ParseSubscriptionPatch([]byte("{"+strings.Join(members, ",")+"}"), "", "")
	request.Edit = patch.Apply
	return request, err
}

// Preview is a request as it would be sent, with a Mask for each confidential value.
type Preview struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// NewPreview returns the request of a first attempt for event. The signatures are real.
func (s *Subscription) NewPreview(ctx context.Context, event *Event, now time.Time) (Preview, error) {
	// The request is built from the masked settings, so that it cannot contain a confidential value.
	masked := *s
	masked.Settings, masked.cache = s.Masked(), nil
	request, err := masked.newRequest(ctx, event, 1, now, s.PrefersCurrentSecret())
	if err != nil {
		return Preview{}, err
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return Preview{}, fmt.Errorf("read the request body: %w", err)
	}
	headers := map[string]string{"Content-Length": strconv.Itoa(len(body))}
	for name, values := range request.Header {
		headers[name] = values[0]
	}
	if s.OAuth2 != nil {
		headers["Authorization"] = "Bearer " + Mask
	} else if s.urlHasCredentials() {
		headers["Authorization"] = "Basic " + Mask
	}
	return Preview{Method: request.Method, URL: request.URL.String(), Headers: headers, Body: string(body)}, nil
}
