package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const maxTokenBytes = 16 << 10

var errUnusableToken = errors.New("the token endpoint's response contains no usable access_token")

// oauth2ErrorCode matches the error codes of RFC 6749. Other text from a token endpoint could echo the credentials.
var oauth2ErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|temporarily|server)_[a-z_]{1,20}$`)

// tokenStatusError is an error response from a token endpoint.
type tokenStatusError struct {
	status   int
	code     string    // matches oauth2ErrorCode, or is empty
	redirect string    // the result of DescribeRedirect
	retryAt  time.Time // zero without Retry-After
}

func (e *tokenStatusError) Error() string {
	text := "the token endpoint returned " + FormatStatus(e.status)
	if e.code != "" {
		text += " (" + e.code + ")"
	}
	return text + e.redirect
}

func (e *tokenStatusError) isThrottled() bool {
	return e.status == http.StatusTooManyRequests || !e.retryAt.IsZero()
}

// isFinal reports whether another authStyle cannot change the response.
func (e *tokenStatusError) isFinal() bool {
	return e.code == "invalid_scope" || e.code == "invalid_target" || e.status == http.StatusServiceUnavailable
}

// mayRejectAuthStyle reports whether providers respond like this when they do not find the client's credentials.
func (e *tokenStatusError) mayRejectAuthStyle() bool {
	if e.code != "" {
		return e.code == "invalid_client" || e.code == "invalid_request"
	}
	return e.status == http.StatusBadRequest || e.status == http.StatusUnauthorized
}

// parseTokenResponse ignores token_type, which providers omit or set to values such as BearerToken.
func parseTokenResponse(response *http.Response, body []byte) (token, error) {
	now, fields := time.Now(), parseTokenFields(body)
	accessToken := strings.TrimSpace(fields["access_token"])
	if response.StatusCode/100 != 2 || accessToken == "" && fields["error"] != "" { // some report errors with 200
		err := &tokenStatusError{status: response.StatusCode, redirect: DescribeRedirect(response)}
		if code := strings.ToLower(fields["error"]); oauth2ErrorCode.MatchString(code) {
			err.code = code
		}
		if delay := ParseRetryAfter(response.Header, now); delay > 0 {
			err.retryAt = now.Add(min(delay, MaxRetryAfter))
		}
		return token{}, err
	}
	if accessToken == "" || len(accessToken) > maxTokenBytes || !httpguts.ValidHeaderFieldValue(accessToken) {
		return token{}, errUnusableToken
	}

	issued := token{authorization: "Bearer " + accessToken}
	// Without a valid expires_in, the token is used until the endpoint rejects it.
	if seconds, err := strconv.ParseFloat(strings.TrimSpace(fields["expires_in"]), 64); err == nil && seconds != 0 && !math.IsNaN(seconds) {
		lifetime := time.Duration(min(max(seconds, 0), math.MaxInt32) * float64(time.Second))
		issued.expiresAt = now.Add(lifetime)
		issued.renewAt = issued.expiresAt.Add(-min(renewalMargin, lifetime/2))
	}
	return issued, nil
}

// parseTokenFields returns the strings and numbers of a JSON object or a form. It detects the format from body,
// because providers label either as text/plain, text/html or the other one.
func parseTokenFields(body []byte) map[string]string {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	fields := map[string]string{}
	var members map[string]any
	if json.Unmarshal(body, &members) != nil {
		form, _ := url.ParseQuery(string(body)) // on error it has the valid pairs
		for name := range form {
			fields[name] = form.Get(name)
		}
	}
	for name, member := range members {
		switch value := member.(type) {
		case string:
			fields[name] = value
		case float64:
			fields[name] = strconv.FormatFloat(value, 'g', -1, 64)
		}
	}
	fields["access_token"] = cmp.Or(fields["access_token"], fields["accessToken"])
	fields["expires_in"] = cmp.Or(fields["expires_in"], fields["expiresIn"])
	return fields
}
