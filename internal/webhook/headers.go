package webhook

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

const (
	attemptHeader = "X-Webhook-Attempt"

	maxHeaders          = 32
	maxHeaderNameLength = 128
	maxHeaderValueSize  = 16 << 10 // total of all values; servers commonly reject more
)

// protocolHeaders frame, route or describe a request. A subscription cannot set them.
var protocolHeaders = []string{
	"connection", "content-encoding", "content-length", "content-type", "expect", "host", "http2-settings", "keep-alive",
	"proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

// ResolveHeaderNames returns the names of a scheme's headers, with the header_names overrides applied. They apply to
// the X-Webhook-* headers, and to the three Standard Webhooks headers if renamesStandardHeaders.
func (s *Settings) ResolveHeaderNames(scheme signer.Scheme) signer.Headers {
	defaults, names := scheme.Headers(), s.HeaderNames
	overrides := signer.Headers{Signature: names.Signature, Timestamp: names.Timestamp, ID: names.ID}
	switch {
	case defaults == signer.Timestamped.Headers():
		overrides.Type = names.Type
	case defaults != signer.Standard.Headers() || !s.renamesStandardHeaders():
		return defaults
	}
	return overrides.Or(defaults)
}

// renamesStandardHeaders reports whether header_names.signature is set, and no scheme writes X-Webhook-Signature.
func (s *Settings) renamesStandardHeaders() bool {
	return s.HeaderNames.Signature != "" &&
		!slices.ContainsFunc(s.Signatures, func(name string) bool { return signer.Scheme(name).Headers() == signer.Timestamped.Headers() })
}

func (s *Settings) resolveAttemptHeader() string { return cmp.Or(s.HeaderNames.Attempt, attemptHeader) }

// headerOwners maps each lowercase header name that is in use to the reason, so that no header gets two values.
type headerOwners map[string]string

func (o headerOwners) reserve(owner string, names ...string) {
	for _, name := range names {
		o[strings.ToLower(name)] = owner
	}
}

func (o headerOwners) reserveScheme(scheme signer.Scheme) {
	names := scheme.Headers()
	o.reserve("it belongs to the "+string(scheme)+" scheme", names.Signature, names.Timestamp, names.ID, names.Type)
}

func (o headerOwners) claim(field, name string) error {
	if len(name) > maxHeaderNameLength || !httpguts.ValidHeaderFieldName(name) {
		return apperr.InvalidField(field, "contains %.40q, which is not a header name: use up to %d letters, digits and hyphens", name, maxHeaderNameLength)
	}
	if owner, taken := o[strings.ToLower(name)]; taken {
		return apperr.InvalidField(field, "cannot use the name %s: %s", name, owner)
	}
	o.reserve(field+" already uses it", name)
	return nil
}

func (s *Settings) checkHeaders() error {
	owners := headerOwners{}
	owners.reserve("it is reserved", protocolHeaders...)
	if s.OAuth2 != nil || s.urlHasCredentials() {
		owners.reserve("it carries the OAuth2 token or the URL's credentials", "authorization")
	}
	return cmp.Or(s.checkHeaderNames(owners), s.checkCustomHeaders(owners))
}

func (s *Settings) checkHeaderNames(owners headerOwners) error {
	for _, name := range s.Signatures {
		scheme := signer.Scheme(name)
		if scheme.Headers() == signer.Timestamped.Headers() {
			continue
		}
		owners.reserveScheme(scheme)
		if defaults := scheme.Headers(); defaults == signer.Standard.Headers() && s.renamesStandardHeaders() {
			// A header that header_names renames is claimed below, under its new name.
			for defaultName, override := range map[string]string{
				defaults.Signature: s.HeaderNames.Signature, defaults.Timestamp: s.HeaderNames.Timestamp, defaults.ID: s.HeaderNames.ID,
			} {
				if override != "" {
					delete(owners, defaultName)
				}
			}
		}
	}
	owners.reserve("it is reserved", "user-agent")
	defer delete(owners, "user-agent") // a custom header may replace it

	names := s.ResolveHeaderNames(signer.Timestamped)
	return cmp.Or(
		owners.claim("header_names.signature", names.Signature),
		owners.claim("header_names.timestamp", names.Timestamp),
		owners.claim("header_names.id", names.ID),
		owners.claim("header_names.type", names.Type),
		owners.claim("header_names.attempt", s.resolveAttemptHeader()),
	)
}

func (s *Settings) checkCustomHeaders(owners headerOwners) error {
	if len(s.Headers) > maxHeaders {
		return apperr.InvalidField("headers", "has more than %d entries", maxHeaders)
	}
	for _, scheme := range signer.Schemes() {
		owners.reserveScheme(scheme)
	}
	owners.reserve("it is reserved", attemptHeader)

	size := 0
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		if err := owners.claim("headers", name); err != nil {
			return err
		}
		switch value := s.Headers[name]; {
		case value == Mask:
			return newMaskError("headers." + name)
		case !httpguts.ValidHeaderFieldValue(value):
			return apperr.InvalidField("headers."+name, "contains a line break or another control character")
		default:
			size += len(value)
		}
	}
	if size > maxHeaderValueSize {
		return apperr.InvalidField("headers", "has more than 16 KiB of values")
	}
	return nil
}
