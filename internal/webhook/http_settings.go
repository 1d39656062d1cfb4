package webhook

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

// The values of Settings.HTTPVersion.
const (
	HTTPVersionAuto = "auto" // HTTP/2 if the endpoint negotiates it
	HTTPVersion11   = "1.1"
)

const (
	maxContentTypeLength = 256
	maxSuccessStatuses   = 32
)

// ResolveMethod returns the request method. Subscriptions stored in format 1 have none.
func (s *Settings) ResolveMethod() string { return cmp.Or(s.Method, http.MethodPost) }

// ResolveContentType returns the Content-Type of requests.
func (s *Settings) ResolveContentType() string {
	switch {
	case s.ContentType != "":
		return s.ContentType
	case s.getImpliedContentType() != "":
		return s.getImpliedContentType()
	case slices.Contains(s.Signatures, string(signer.GitHub)):
		return "application/json" // Prow and Jenkins compare the whole value with GitHub's
	default:
		return "application/json; charset=utf-8"
	}
}

// ResolveUserAgent returns the User-Agent of deliveries and token requests.
func (s *Settings) ResolveUserAgent() string {
	for name, value := range s.Headers {
		if value = strings.TrimSpace(value); isUserAgent(name) && value != "" {
			return value
		}
	}
	return userAgent[0]
}

func isUserAgent(name string) bool { return strings.EqualFold(name, "User-Agent") }

// IsSuccessStatus reports whether a response with this status completes a delivery. Every 2xx does, unless
// SuccessStatuses lists a 2xx: [302] adds to the default, and [200, 302] replaces it.
func (s *Settings) IsSuccessStatus(status int) bool {
	return slices.Contains(s.SuccessStatuses, status) || is2xx(status) && !slices.ContainsFunc(s.SuccessStatuses, is2xx)
}

func is2xx(status int) bool { return status/100 == 2 }

// checkHTTPSettings checks method, http_version, content_type and success_statuses.
func (s *Settings) checkHTTPSettings() error {
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, s.ResolveMethod()) {
		return apperr.InvalidField("method", "is %.40q; expected POST, PUT or PATCH", s.Method)
	}
	if !slices.Contains([]string{"", HTTPVersionAuto, HTTPVersion11}, s.HTTPVersion) {
		return apperr.InvalidField("http_version", `is %.40q; expected "auto" or "1.1"`, s.HTTPVersion)
	}
	if s.ContentType != "" && !isValidContentType(s.ContentType) {
		return apperr.InvalidField("content_type", "is %.60q; expected a media type of at most %d ASCII characters, such as application/json", s.ContentType, maxContentTypeLength)
	}
	return s.checkSuccessStatuses()
}

func isValidContentType(text string) bool {
	mediaType, _, err := mime.ParseMediaType(text)
	return err == nil && strings.Contains(mediaType, "/") && len(text) <= maxContentTypeLength && text == strings.TrimSpace(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

func (s *Settings) checkSuccessStatuses() error {
	if count := len(s.SuccessStatuses); s.SuccessStatuses != nil && (count == 0 || count > maxSuccessStatuses) {
		return apperr.InvalidField("success_statuses", "has %d entries; expected 1 to %d, or null for any 2xx", count, maxSuccessStatuses)
	}
	for i, status := range s.SuccessStatuses {
		if status < 200 || status > 599 {
			return apperr.InvalidField("success_statuses", "contains %d; expected HTTP status codes from 200 to 599", status)
		}
		if slices.Contains(s.SuccessStatuses[:i], status) {
			return apperr.InvalidField("success_statuses", "lists %d twice", status)
		}
	}
	return nil
}
