package webhook

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/recapito/recapito/internal/apperr"
)

const maxURLBytes = 4 << 10

// ParseURL parses an endpoint's URL into its wire form: ASCII only, with existing percent-escapes preserved.
// Its errors never include the URL, which may contain credentials.
func ParseURL(field, raw string) (*url.URL, error) {
	switch {
	case raw == "":
		return nil, apperr.InvalidField(field, "is required")
	case len(raw) > maxURLBytes:
		return nil, apperr.InvalidField(field, "is longer than 4 KiB")
	case strings.ContainsFunc(raw, func(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.C) }):
		return nil, apperr.InvalidField(field, "contains a space, a line break or an invisible character; remove it, or write a space as %%20")
	case strings.Contains(raw, "#"):
		return nil, apperr.InvalidField(field, "contains a #, and a URL fragment is never sent; remove it, or write it as %%23")
	}
	parsed, err := url.Parse(raw)
	// Without a scheme, an address such as 127.0.0.1:9000 fails to parse, and the missing scheme is the cause to report.
	if err != nil && strings.Contains(raw, "://") {
		return nil, apperr.InvalidField(field, "is malformed: check its host and port, and percent-encode %% and the punctuation in a password")
	}
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" {
		return nil, apperr.InvalidField(field, "must start with https:// or http:// and a host, such as https://example.com/webhooks")
	}
	host, port := parsed.Hostname(), parsed.Port()
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return nil, apperr.InvalidField(field, "has a port that is not from 1 to 65535")
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil || ascii == "" {
			return nil, apperr.InvalidField(field, "has a host that is not a valid international domain name")
		}
		parsed.Host = strings.Replace(parsed.Host, host, ascii, 1)
	}
	parsed.Host = strings.TrimSuffix(parsed.Host, ":")
	// If RawPath contains a character that needs escaping, net/url re-encodes the whole path, which turns %2F into a slash.
	parsed.RawPath = percentEncode(parsed.RawPath, "\"<>\\^`{|}")
	parsed.RawQuery = percentEncode(parsed.RawQuery, "")
	return parsed, nil
}

// percentEncode escapes non-ASCII bytes and those in extraChars.
func percentEncode(text, extraChars string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c >= utf8.RuneSelf || strings.IndexByte(extraChars, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// cutCredential splits a URL around its password, or around its user name (such as a token) if it has no password.
func cutCredential(raw string) (before, credential, after string) {
	_, authority, _ := strings.Cut(raw, "://")
	start := len(raw) - len(authority)
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return raw, "", ""
	}
	end := start + at
	user, password, _ := strings.Cut(authority[:at], ":")
	if password == "" {
		return raw[:start], user, raw[start+len(user):]
	}
	return raw[:end-len(password)], password, raw[end:]
}
