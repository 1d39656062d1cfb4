package egress

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// MaxRetryAfter is the longest delay that a Retry-After header can cause.
const MaxRetryAfter = time.Hour

const maxLocationLength = 200

// DescribeRedirect returns the text that follows the status in the error of a redirect, or "" for another status.
// Like Attempt.URL, the Location is shown without credentials and query, which often repeat the request's.
func DescribeRedirect(response *http.Response) string {
	if response.StatusCode/100 != 3 {
		return ""
	}
	const remedy = "; redirects are not followed, so use the final URL"
	location, err := response.Location()
	if err != nil || location.Host == "" {
		return remedy
	}
	text := (&url.URL{Scheme: location.Scheme, Host: location.Host, Path: location.Path, RawPath: location.RawPath}).String() // ASCII
	if len(text) > maxLocationLength {
		text = text[:maxLocationLength] + "…"
	} else if location.RawQuery != "" {
		text += "?…"
	}
	return " with Location " + text + remedy
}

// ParseRetryAfter parses Retry-After as seconds or as an HTTP date. A date is relative to the response's Date header,
// if present, which cancels clock skew.
func ParseRetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		if seconds > 0 {
			return time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
		}
		return 0
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if serverTime, err := http.ParseTime(header.Get("Date")); err == nil {
		now = serverTime
	}
	return max(until.Sub(now), 0)
}
