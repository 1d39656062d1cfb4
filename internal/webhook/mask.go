package webhook

import (
	"maps"
	"slices"
	"strings"

	"github.com/recapito/recapito/internal/apperr"
)

// Mask replaces confidential values in displayed settings.
const Mask = "********"

// Masked returns the settings with a Mask for each header's value, the OAuth2 client secret
// and confidential parameters, the TLS client key and the passwords in URLs.
func (s Settings) Masked() Settings {
	s.URL = maskURL(s.URL)
	s.Headers = maps.Clone(s.Headers)
	for name := range s.Headers {
		s.Headers[name] = Mask
	}
	if s.OAuth2 != nil {
		s.OAuth2 = new(*s.OAuth2)
		s.OAuth2.TokenURL, s.OAuth2.ClientSecret = maskURL(s.OAuth2.TokenURL), Mask
		s.OAuth2.Params = s.OAuth2.maskParams()
	}
	if s.TLS != nil && s.TLS.ClientKey != "" {
		s.TLS = new(*s.TLS)
		s.TLS.ClientKey = Mask
	}
	return s
}

// Unmask replaces each Mask with the stored value. A Mask with no stored value remains, and Validate rejects it.
func (s *Settings) Unmask(stored Settings) {
	s.URL = unmaskURL(s.URL, stored.URL)
	for name, value := range s.Headers {
		for storedName, storedValue := range stored.Headers {
			if value == Mask && strings.EqualFold(name, storedName) {
				s.Headers[name] = storedValue
			}
		}
	}
	if s.OAuth2 != nil && stored.OAuth2 != nil {
		s.OAuth2.TokenURL = unmaskURL(s.OAuth2.TokenURL, stored.OAuth2.TokenURL)
		s.OAuth2.unmaskParams(stored.OAuth2)
		if s.OAuth2.ClientSecret == Mask {
			s.OAuth2.ClientSecret = stored.OAuth2.ClientSecret
		}
	}
	if s.TLS != nil && s.TLS.ClientKey == Mask && stored.TLS != nil && stored.TLS.ClientKey != "" {
		s.TLS.ClientKey = stored.TLS.ClientKey
	}
}

// CheckMaskedDestinations rejects a change that would send a masked value to a new URL, where the caller could
// read it. A different path counts as a new URL, because many receivers can share a host.
func (s Settings) CheckMaskedDestinations(stored Settings) error {
	// The OAuth2 token is sent to the endpoint, so the credentials that obtain it are bound to both url and oauth2.token_url.
	masked := s.OAuth2.listMaskedFields()
	if s.TLS != nil && s.TLS.ClientKey == Mask {
		masked = append(masked, "tls.client_key")
	}

	changedField := "oauth2.token_url"
	if !isSameAddress(s.URL, stored.URL) {
		changedField = "url"
		if hasMaskedCredential(s.URL) {
			masked = append(masked, "url")
		}
	} else if s.OAuth2 == nil || stored.OAuth2 != nil && isSameAddress(s.OAuth2.TokenURL, stored.OAuth2.TokenURL) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		// User-Agent is the only custom header of a token request.
		if s.Headers[name] == Mask && (changedField == "url" || isUserAgent(name)) {
			masked = append(masked, "headers."+name)
		}
	}
	if len(masked) == 0 {
		return nil
	}
	appErr := apperr.New(apperr.Invalid, "masked_value_moved", "%s changed, and stored confidential values are not sent to a new address; replace %s with the real value, or remove it, in: %s",
		changedField, Mask, strings.Join(masked, ", "))
	appErr.Field = masked[0]
	return appErr
}

// isSameAddress reports whether two URLs are equal except for their credentials.
func isSameAddress(a, b string) bool {
	stripCredentials := func(raw string) string {
		parsed, err := ParseURL("url", raw)
		if err != nil {
			return raw
		}
		parsed.User = nil
		return parsed.String()
	}
	return stripCredentials(a) == stripCredentials(b)
}

func hasMaskedCredential(raw string) bool {
	_, credential, _ := cutCredential(raw)
	return credential == Mask
}

func maskURL(raw string) string {
	if before, credential, after := cutCredential(raw); credential != "" {
		return before + Mask + after
	}
	return raw
}

func unmaskURL(raw, stored string) string {
	before, credential, after := cutCredential(raw)
	if _, storedCredential, _ := cutCredential(stored); credential == Mask && storedCredential != "" {
		return before + storedCredential + after
	}
	return raw
}

func newMaskError(field string) error {
	return apperr.InvalidField(field, "contains the mask %s, but has no stored value; send the real value", Mask)
}
