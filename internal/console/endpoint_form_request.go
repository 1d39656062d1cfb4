package console

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// mapFormatInputs maps the names of the text inputs for the request's format to their settings.
func mapFormatInputs(s *webhook.Settings) map[string]*string {
	return map[string]*string{
		"method": &s.Method, "http_version": &s.HTTPVersion, "content_type": &s.ContentType,
		"body.id_field": &s.Body.IDField, "body.encoding": &s.Body.Encoding,
		"header_names.signature": &s.HeaderNames.Signature, "header_names.timestamp": &s.HeaderNames.Timestamp,
		"header_names.id": &s.HeaderNames.ID, "header_names.type": &s.HeaderNames.Type, "header_names.attempt": &s.HeaderNames.Attempt,
	}
}

// encodeFormat is the inverse of decodeFormat.
func encodeFormat(values url.Values, s *webhook.Settings) {
	for name, setting := range mapFormatInputs(s) {
		values.Set(name, *setting)
	}
	values.Set("headers", formatPairs(s.Headers, ": "))
	values.Set("success_statuses", formatList(s.SuccessStatuses))
	values.Set("body.envelope", encodeCheckbox(s.Body.Envelope))
	values.Set("body.canonical", encodeCheckbox(s.Body.Canonical))
}

// decodeFormat applies the inputs for the request's format and its expected response, as far as the form has them.
func (f *form) decodeFormat(s *webhook.Settings) {
	for name, setting := range mapFormatInputs(s) {
		if f.Has(name) {
			*setting = f.getText(name)
		}
	}
	if f.Has("headers") {
		s.Headers = f.parsePairs("headers", "header", ":", "X-Team: billing")
	}
	if f.Has("success_statuses") {
		s.SuccessStatuses = parseList(f, "success_statuses", "HTTP status codes such as 200, 302", strconv.Atoi)
	}
	if f.Has("body.id_field") { // an unchecked checkbox is not submitted
		s.Body.Envelope, s.Body.Canonical = f.isSet("body.envelope"), f.isSet("body.canonical")
	}
}

// encodeRetries is the inverse of decodeSignaturesAndRetries for timeout and retry. An empty input selects the server's default.
func encodeRetries(values url.Values, s *webhook.Settings) {
	for name, duration := range map[string]webhook.Duration{"timeout": s.Timeout, "retry.base": s.Retry.Base, "retry.cap": s.Retry.Cap} {
		if duration != 0 {
			values.Set(name, duration.String())
		}
	}
	if s.Retry.MaxAttempts != 0 {
		values.Set("retry.max_attempts", strconv.Itoa(s.Retry.MaxAttempts))
	}
	values.Set("retry.schedule", formatList(s.Retry.Schedule))
}

func (f *form) decodeSignaturesAndRetries(s *webhook.Settings) {
	for _, name := range []string{"timeout", "retry.base", "retry.cap"} {
		f.rejectZero(name, f.parseDuration(name) == 0)
	}
	f.rejectZero("retry.max_attempts", f.parseInt("retry.max_attempts") == 0)
	s.Signatures, s.Timeout = f.Values["signatures"], webhook.Duration(f.parseDuration("timeout"))
	s.Retry = webhook.RetryPolicy{
		Base: webhook.Duration(f.parseDuration("retry.base")), Cap: webhook.Duration(f.parseDuration("retry.cap")), MaxAttempts: f.parseInt("retry.max_attempts"),
		Schedule: parseList(f, "retry.schedule", "durations such as 5s, 5m, 2h", func(text string) (delay webhook.Duration, err error) {
			err = delay.UnmarshalText([]byte(text))
			return delay, err
		}),
	}
}

// parseList parses each item of the named input, or returns nil if it is blank. expected describes the format in the error.
func parseList[T any](f *form, name, expected string, parse func(string) (T, error)) (items []T) {
	for _, text := range f.getList(name) {
		item, err := parse(text)
		if err != nil {
			f.recordError(apperr.InvalidField(name, "contains %.40q; expected %s", text, expected))
		}
		items = append(items, item)
	}
	return items
}

func formatList[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ", ")
}

// parsePairs parses lines of a name, separator and a value. Its errors do not quote the line, which may contain a secret.
func (f *form) parsePairs(name, noun, separator, example string) map[string]string {
	pairs := map[string]string{}
	for i, line := range f.getLines(name) {
		key, value, ok := strings.Cut(line, separator)
		key = strings.TrimSpace(key)
		if _, repeated := pairs[key]; !ok || repeated {
			f.recordError(apperr.InvalidField(name, "must each be a line such as %s, with a unique name; see %s %d", example, noun, i+1))
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return pairs
}

func formatPairs(pairs map[string]string, separator string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, name+separator+pairs[name])
	}
	return strings.Join(lines, "\n")
}
