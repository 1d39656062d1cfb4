package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/version"
	"github.com/recapito/recapito/signer"
)

// userAgent is shared by all requests and must not be modified.
var userAgent = []string{"Recapito/" + version.String()}

// NewRequest builds the signed request for one attempt. Header names are not canonicalized,
// because some receivers match them case-sensitively. The request's URL is shared and must not be modified.
//
// During a rotation's overlap, a scheme that carries one signature is signed with the previous secret.
func (s *Subscription) NewRequest(ctx context.Context, event *Event, attempt int, now time.Time) (*http.Request, error) {
	return s.newRequest(ctx, event, attempt, now, false)
}

// NewRequestWithCurrentSecret is NewRequest for a receiver that has switched to the current secret within the overlap.
func (s *Subscription) NewRequestWithCurrentSecret(ctx context.Context, event *Event, attempt int, now time.Time) (*http.Request, error) {
	return s.newRequest(ctx, event, attempt, now, true)
}

// OmitsCurrentSecret reports whether NewRequest signs any scheme with the previous secret only, unlike NewRequestWithCurrentSecret.
func (s *Subscription) OmitsCurrentSecret(now time.Time) bool {
	return s.Secrets.Overlapping(now) &&
		slices.ContainsFunc(s.Signatures, func(name string) bool { return !signer.Scheme(name).CarriesSeveral() })
}

// PrefersCurrentSecret reports whether an attempt during the overlap should start with NewRequestWithCurrentSecret.
// It is a per-node hint and is not stored: a wrong value costs one additional request.
func (s *Subscription) PrefersCurrentSecret() bool {
	return s.cache != nil && s.cache.prefersCurrentSecret.Load()
}

// SetPrefersCurrentSecret sets the result of PrefersCurrentSecret. It is safe on a shared subscription.
func (s *Subscription) SetPrefersCurrentSecret(prefersCurrent bool) {
	if s.cache != nil {
		s.cache.prefersCurrentSecret.Store(prefersCurrent)
	}
}

// SafeURL returns the URL without credentials and query, for Attempt.URL.
func (s *Subscription) SafeURL() string {
	template, err := s.getTemplate()
	if err != nil {
		return ""
	}
	return template.safeURL
}

func (s *Subscription) newRequest(ctx context.Context, event *Event, attempt int, now time.Time, useCurrentSecret bool) (*http.Request, error) {
	template, err := s.getTemplate()
	if err != nil {
		return nil, err
	}
	body, event, err := s.encodeRequestBody(event)
	if err != nil {
		return nil, err
	}
	header := newHeaderWriter(len(s.Headers) + 4*len(s.Signatures))
	header.Header["Content-Type"], header.Header["User-Agent"] = template.contentType, userAgent
	header.set("Authorization", template.basicAuth)
	for name, value := range s.Headers {
		header.setCustom(name, value)
	}

	timestamp := strconv.FormatInt(now.Unix(), 10)
	baseNames := s.ResolveHeaderNames(signer.Timestamped)
	header.setEventHeaders(baseNames, event, timestamp)
	header.set(s.resolveAttemptHeader(), strconv.Itoa(attempt))

	message := signer.Message{ID: event.ID, Timestamp: now, Body: body}
	for _, entry := range template.schemes {
		names := s.ResolveHeaderNames(entry.scheme)
		if names != baseNames {
			header.setEventHeaders(names, event, timestamp)
		}
		signature := signer.Sign(entry.scheme, message, entry.selectKeys(s.Secrets.Overlapping(now), useCurrentSecret)...)
		if existing := header.Header[names.Signature]; existing != nil {
			signature = existing[0] + " " + signature
		}
		header.set(names.Signature, signature)
	}

	// net/http sends headers and body in one write only for known in-memory readers, such as a NopCloser of a bytes.Reader.
	getBody := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := http.Request{Method: s.ResolveMethod(), URL: template.url, Header: header.Header, ContentLength: int64(len(body)), GetBody: getBody}
	request.Body, _ = getBody()
	return request.WithContext(ctx), nil
}

// requestTemplate holds the values common to all requests of a subscription.
type requestTemplate struct {
	url         *url.URL
	safeURL     string
	basicAuth   string
	contentType []string
	schemes     []schemeKeys
}

type schemeKeys struct {
	scheme signer.Scheme
	keys   [][]byte // the current key, then the previous key if any
}

func (s schemeKeys) selectKeys(overlapping, useCurrentSecret bool) [][]byte {
	switch {
	case overlapping && s.scheme.CarriesSeveral():
		return s.keys
	case overlapping && !useCurrentSecret:
		return s.keys[len(s.keys)-1:]
	default:
		return s.keys[:1]
	}
}

func (s *Subscription) getTemplate() (*requestTemplate, error) {
	if s.cache == nil {
		return s.newTemplate()
	}
	return loadOrBuild(&s.cache.template, s.newTemplate)
}

func (s *Subscription) newTemplate() (*requestTemplate, error) {
	target, err := ParseURL("url", s.URL)
	if err != nil {
		return nil, err
	}
	template := &requestTemplate{url: target, contentType: []string{s.ResolveContentType()}}
	if password, _ := target.User.Password(); s.urlHasCredentials() {
		template.basicAuth = "Basic " + base64.StdEncoding.EncodeToString([]byte(target.User.Username()+":"+password))
	}
	target.User = nil
	template.safeURL, _, _ = strings.Cut(target.String(), "?")

	for _, name := range s.Signatures {
		scheme := signer.Scheme(name)
		current, err := s.Secrets.Current.deriveSigningKey(scheme, s.SecretEncoding)
		if err != nil {
			return nil, fmt.Errorf("the secret is invalid for the %s scheme: %w", name, err)
		}
		keys := [][]byte{current}
		// Validate accepts an invalid previous secret only after its overlap has ended.
		if previous, err := s.Secrets.Previous.deriveSigningKey(scheme, s.SecretEncoding); err == nil {
			keys = append(keys, previous)
		}
		template.schemes = append(template.schemes, schemeKeys{scheme, keys})
	}
	return template, nil
}

// headerWriter preserves the case of header names, and stores all values in one allocation.
type headerWriter struct {
	http.Header
	values []string
}

func newHeaderWriter(extra int) headerWriter {
	const baseCount = 4 // id, type, timestamp, attempt
	return headerWriter{Header: make(http.Header, baseCount+extra), values: make([]string, 0, baseCount+extra)}
}

// set skips a header whose name or value is empty.
func (w *headerWriter) set(name, value string) {
	if name != "" && value != "" {
		w.values = append(w.values, value)
		w.Header[name] = slices.Clip(w.values[len(w.values)-1:])
	}
}

func (w *headerWriter) setCustom(name, value string) {
	if isUserAgent(name) {
		name = "User-Agent" // in any other case it would be sent in addition to the default
	}
	w.set(name, strings.TrimSpace(value))
}

func (w *headerWriter) setEventHeaders(names signer.Headers, event *Event, timestamp string) {
	w.set(names.ID, event.ID)
	w.set(names.Type, event.Type)
	w.set(names.Timestamp, timestamp)
}
