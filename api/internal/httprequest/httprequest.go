// Package httprequest has the request handling that the REST API and the Svix-compatible API share.
package httprequest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

// MaxBodyBytes limits request bodies that contain no events.
const MaxBodyBytes = 1 << 20

// ErrBodyTimeout is returned by ReadBody after the server's ReadTimeout. Its status code is 408.
var ErrBodyTimeout = errors.New("reading the request body timed out; check Content-Length, or send a smaller body")

// GetHeader is Header.Get for a name that is already canonical.
func GetHeader(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// ParseBearerToken returns the token in the Authorization header.
func ParseBearerToken(r *http.Request) (string, error) {
	scheme, token, _ := strings.Cut(GetHeader(r, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", apperr.New(apperr.Unauthenticated, "missing_key", `send an API key in the header "Authorization: Bearer KEY"`)
	}
	return strings.TrimSpace(token), nil
}

// GetPathValue returns an unescaped path parameter.
func GetPathValue(r *http.Request, name string) string {
	value := r.PathValue(name)
	// chi matches the escaped path if RawPath is set, which is when it differs from the default encoding of Path.
	if r.URL.RawPath != "" {
		if unescaped, err := url.PathUnescape(value); err == nil {
			return unescaped
		}
	}
	return value
}

// ParseQuery rejects a parameter that is not in known, so that a mistyped filter does not return an unfiltered list,
// and a repeated one that is not in repeatable.
func ParseQuery(raw string, known []string, repeatable ...string) (url.Values, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, apperr.New(apperr.Malformed, "malformed_query", "the query string is malformed (%.100v); percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			appErr := apperr.InvalidField(name[:min(len(name), 100)], "is not a known query parameter; %s", strictjson.SuggestName(name, known))
			appErr.Code = "unknown_parameter"
			return nil, appErr
		}
		if len(values[name]) > 1 && !slices.Contains(repeatable, name) {
			return nil, apperr.InvalidField(name, "appears twice in the query; expected one value")
		}
	}
	return values, nil
}

// ParseTimeParameter sets target to the time in a query parameter, unless that is empty.
func ParseTimeParameter(values url.Values, name string, target *time.Time) (err error) {
	if text := values.Get(name); text != "" {
		// An unescaped + in a UTC offset such as +02:00 is decoded as a space.
		if sign := len(text) - len("+02:00"); sign > len(time.DateOnly) && text[sign] == ' ' {
			text = text[:sign] + "+" + text[sign+1:]
		}
		if *target, err = strictjson.ParseTime(text); err != nil {
			return apperr.InvalidField(name, "must be %s", strictjson.TimeFormatHint)
		}
	}
	return nil
}

// ReadBody reads at most limit bytes into a buffer sized by Content-Length. reason is appended to the 413 error's detail.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int, reason string) (body []byte, err error) {
	switch length := r.ContentLength; {
	case length > int64(limit):
		return nil, newBodyTooLargeError(limit, reason)
	case length >= 0:
		body = make([]byte, length)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	}
	if err == nil {
		return body, nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, newBodyTooLargeError(limit, reason)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, ErrBodyTimeout
	}
	return nil, apperr.New(apperr.Malformed, "body_cut_off", "the request body is truncated or has invalid chunked encoding; retry the request")
}

// SelectUpsertStatus returns the status code of a successful request that may have created its resource.
func SelectUpsertStatus(isCreated bool) int {
	if isCreated {
		return http.StatusCreated
	}
	return http.StatusOK
}

// SetErrorHeaders sets the headers that an error's status code requires. Retry-After is at least one second.
func SetErrorHeaders(header http.Header, status int, retryAfter time.Duration) {
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", strconv.Itoa(max(int(math.Ceil(retryAfter.Seconds())), 1)))
	}
}

func newBodyTooLargeError(limit int, reason string) error {
	size := fmt.Sprintf("%d KiB", limit>>10)
	if limit%(1<<20) == 0 {
		size = fmt.Sprintf("%d MiB", limit>>20)
	}
	return apperr.New(apperr.TooLarge, "payload_too_large", "the request body exceeds the limit of %s %s", size, reason)
}
