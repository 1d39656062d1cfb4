package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/strictjson"
)

// SubscriptionDefaults holds the settings that new subscriptions start with. Each field has the JSON name and the
// type of a field of Settings, and values are copied by JSON name, so a field added here needs no other code.
type SubscriptionDefaults struct {
	Signatures  []string          `json:"signatures"`
	HeaderNames HeaderNames       `json:"header_names"`
	Body        BodyFormat        `json:"body"`
	ContentType string            `json:"content_type,omitempty"`
	Headers     map[string]string `json:"headers"`
	Timeout     Duration          `json:"timeout,omitzero"`
	Retry       RetryPolicy       `json:"retry,omitzero"`
}

// ExtractDefaults returns the fields of s that SubscriptionDefaults has.
func (s *Settings) ExtractDefaults() (defaults SubscriptionDefaults, err error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return defaults, fmt.Errorf("encode the settings: %w", err)
	}
	err = json.Unmarshal(encoded, &defaults)
	return defaults, err
}

// ParseSubscriptionDefaults parses the JSON of SubscriptionDefaults, and returns DefaultSettings with it applied.
func ParseSubscriptionDefaults(body []byte) (Settings, error) {
	var fields struct {
		SubscriptionDefaults
		Timeout *Duration  `json:"timeout"`
		Retry   retryInput `json:"retry"`
	}
	if err := strictjson.Decode(body, &fields); err != nil {
		return Settings{}, err
	}
	settings := DefaultSettings()
	err := cmp.Or(checkNotZero("timeout", fields.Timeout), fields.Retry.checkZeros(), mergeSettings(&settings, body))
	return settings, err
}

// ValidateAsDefaults returns the error that a subscription with these settings, a URL and a generated secret would get.
func (s Settings) ValidateAsDefaults() error {
	s.URL = "https://example.com"
	sample := Subscription{Settings: s, Secrets: Secrets{Current: s.NewSecret("")}}
	return sample.Validate()
}

// UnmaskDefaultHeaders unmasks each header whose stored value equals its value in defaults. Every new endpoint
// receives such a value, so CheckMaskedDestinations need not protect it.
func (s *Settings) UnmaskDefaultHeaders(stored, defaults Settings) {
	for name, value := range defaults.Headers {
		if s.Headers[name] == Mask && stored.Headers[name] == value {
			s.Headers[name] = value
		}
	}
}

// DropInheritedContentType clears a content_type that equals the one in defaults if s has a preset or another
// body.encoding, because that value describes a different body.
func (s *Settings) DropInheritedContentType(defaults Settings) {
	hasPreset := s.Transform != nil && s.Transform.Preset != ""
	if s.ContentType == defaults.ContentType && (hasPreset || s.getImpliedContentType() != defaults.getImpliedContentType()) {
		s.ContentType = ""
	}
}

// omitOverriddenHeaders returns a copy of headers without the names that overrides has in any letter case.
func omitOverriddenHeaders(headers, overrides map[string]string) map[string]string {
	headers = maps.Clone(headers)
	for override := range overrides {
		maps.DeleteFunc(headers, func(name, _ string) bool { return strings.EqualFold(name, override) })
	}
	return headers
}
