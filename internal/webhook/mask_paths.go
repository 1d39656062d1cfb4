package webhook

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// urlInText matches an absolute URL, or a path or query that starts a word, as in a relative redirect.
var urlInText = regexp.MustCompile(`(?i)https?://\S+|(^|[\s"(])[/?]\S+`)

// MaskURLPath returns raw with a Mask for its user information and one for its path and query.
// For many receivers, such as Slack's, knowing the path is enough to send to them.
func MaskURLPath(raw string) string {
	scheme, authority, found := strings.Cut(raw, "://")
	if !found {
		return maskUnlessEmpty(raw)
	}
	var path string
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority, path = authority[:end], authority[end:]
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		authority = Mask + authority[at:]
	}
	if path != "" && path != "/" {
		path = "/" + Mask
	}
	return scheme + "://" + authority + path
}

func maskUnlessEmpty(text string) string {
	if text == "" {
		return ""
	}
	return Mask
}

// MaskURLPathsInText applies MaskURLPath to each URL in an error message.
func MaskURLPathsInText(text string) string {
	return urlInText.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == 'h' || match[0] == 'H' {
			return MaskURLPath(match)
		}
		return match[:strings.IndexAny(match, "/?")+1] + Mask
	})
}

// MaskURLPaths applies MaskURLPath to each URL in the settings. It also masks all OAuth2 parameters, whose names
// do not always show that they are credentials.
func (s *Settings) MaskURLPaths() {
	s.URL = MaskURLPath(s.URL)
	if s.OAuth2 != nil {
		s.OAuth2 = new(*s.OAuth2)
		s.OAuth2.TokenURL = MaskURLPath(s.OAuth2.TokenURL)
		s.OAuth2.Params = maps.Clone(s.OAuth2.Params)
		for name := range s.OAuth2.Params {
			s.OAuth2.Params[name] = Mask
		}
	}
}

// MaskURLPaths applies MaskURLPath to the delivery's attempts and errors. It masks response bodies entirely,
// because error pages repeat the requested path in any encoding.
func (d *Delivery) MaskURLPaths() {
	d.LastError, d.Attempts = MaskURLPathsInText(d.LastError), slices.Clone(d.Attempts)
	for i := range d.Attempts {
		attempt := &d.Attempts[i]
		attempt.URL, attempt.Error, attempt.Response = MaskURLPath(attempt.URL), MaskURLPathsInText(attempt.Error), maskUnlessEmpty(attempt.Response)
	}
}
