package signer

import (
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultTolerance is the maximum difference, in either direction, between a timestamp and the receiver's clock.
const DefaultTolerance = 5 * time.Minute

// maxSignatures bounds the work per request: each Ed25519 verification hashes the whole body.
const maxSignatures = 8

// Verification errors. Test for them with [errors.Is].
var (
	ErrMissingHeader   = errors.New("a header is missing")
	ErrMalformedHeader = errors.New("a header is malformed")
	ErrMismatch        = errors.New("the signature does not match")
	// ErrStale means that the signature is valid, but its timestamp is too far in the past or the future.
	ErrStale = errors.New("the timestamp is outside the tolerance")
	// ErrMisconfigured means that the Verifier's settings are invalid, regardless of the request.
	ErrMisconfigured = errors.New("the verifier is misconfigured")
)

// Verifier checks requests. Only Secrets is required; the other defaults match those of a subscription.
type Verifier struct {
	// Secrets are tried in order. List both the old and the new secret during a rotation.
	// For Ed25519 they are public keys.
	Secrets   []string
	Scheme    Scheme           // default: Timestamped
	Encoding  Encoding         // the subscription's secret_encoding
	Headers   Headers          // overrides from the subscription's header_names
	Tolerance time.Duration    // default: DefaultTolerance
	Now       func() time.Time // default: time.Now

	// The following fields apply only to Middleware.
	MaxBodyBytes int64  // default: DefaultMaxBodyBytes
	IDField      string // the subscription's body.id_field; default: "id"
	NoEnvelope   bool   // set it if the subscription's body.envelope is false
}

// Verify checks a request in the default scheme against one or more secrets.
// body must be the unmodified request body.
func Verify(header http.Header, body []byte, secrets ...string) error {
	_, err := Verifier{Secrets: secrets}.Verify(header, body)
	return err
}

// Verify checks the signature in constant time, and then the timestamp. body must be the unmodified request body.
//
// The message's ID comes from a header, which only IDBound, Standard and Ed25519 sign. With the others, trust
// the id in the body's envelope. With ErrStale the message is also returned, so that the caller can read its Timestamp.
func (v Verifier) Verify(header http.Header, body []byte) (Message, error) {
	keys, err := v.decodeKeys()
	if err != nil {
		return Message{}, err
	}
	format := formats[v.getScheme()]
	message, signatures, err := format.parse(header, v.Headers.Or(format.headers).Or(defaultHeaders))
	if err != nil {
		return Message{}, err
	}
	message.Body = body
	if !slices.ContainsFunc(keys, func(key []byte) bool { return format.matches(key, message, signatures) }) {
		return Message{}, ErrMismatch
	}
	if format.signs(timestampPart) {
		return message, v.checkAge(message.Timestamp)
	}
	return message, nil
}

func (v Verifier) getScheme() Scheme { return cmp.Or(v.Scheme, Timestamped) }

func (v Verifier) decodeKeys() ([][]byte, error) {
	if len(v.Secrets) == 0 {
		return nil, fmt.Errorf("%w: it has no secret", ErrMisconfigured)
	}
	keys := make([][]byte, len(v.Secrets))
	for i, secret := range v.Secrets {
		var err error
		if keys[i], err = v.getScheme().Key(secret, v.Encoding); err != nil {
			return nil, fmt.Errorf("%w: secret %d: %w", ErrMisconfigured, i+1, err)
		}
	}
	return keys, nil
}

func (v Verifier) checkAge(signedAt time.Time) error {
	now := time.Now
	if v.Now != nil {
		now = v.Now
	}
	age := now().Truncate(time.Second).Sub(signedAt)
	switch tolerance := cmp.Or(v.Tolerance, DefaultTolerance); {
	case age > tolerance:
		return fmt.Errorf("%w: it is %v old", ErrStale, age)
	case age < -tolerance:
		return fmt.Errorf("%w: it is %v ahead of this clock", ErrStale, age.Abs())
	}
	return nil
}

func (f *format) signs(p part) bool { return slices.Contains(f.signed, p) }

func (f *format) matches(key []byte, message Message, signatures [][]byte) bool {
	preamble := f.appendPreamble(nil, message)
	if f.asymmetric {
		signed := slices.Concat(preamble, message.Body)
		return slices.ContainsFunc(signatures, func(signature []byte) bool { return ed25519.Verify(key, signed, signature) })
	}
	expected := appendHMAC(nil, key, preamble, message.Body)
	return slices.ContainsFunc(signatures, func(signature []byte) bool { return hmac.Equal(signature, expected) })
}

// parse extracts the unverified message, without its body, and the signatures from header.
func (f *format) parse(header http.Header, names Headers) (message Message, signatures [][]byte, err error) {
	value := header.Get(names.Signature)
	if value == "" {
		return message, nil, fmt.Errorf("%w: %s", ErrMissingHeader, names.Signature)
	}
	timestamp, signatures := f.splitHeader(value)
	if len(signatures) == 0 || len(signatures) > maxSignatures {
		return message, nil, fmt.Errorf("%w: %s must contain 1 to %d signatures of this scheme", ErrMalformedHeader, names.Signature, maxSignatures)
	}

	message.ID = header.Get(names.ID)
	if f.signs(idPart) {
		if message.ID == "" {
			return message, nil, fmt.Errorf("%w: %s", ErrMissingHeader, names.ID)
		}
		// The dot is the field separator, so with a dot in the id, two different messages could have the same signed bytes.
		if strings.Contains(message.ID, ".") {
			return message, nil, fmt.Errorf("%w: %s contains a dot", ErrMalformedHeader, names.ID)
		}
	}

	if f.signs(timestampPart) {
		source := names.Signature
		if !f.inlineTimestamp {
			source = names.Timestamp
			if timestamp = header.Get(source); timestamp == "" {
				return message, nil, fmt.Errorf("%w: %s", ErrMissingHeader, source)
			}
		}
		seconds, err := strconv.ParseInt(timestamp, 10, 64)
		if err != nil || strconv.FormatInt(seconds, 10) != timestamp {
			return message, nil, fmt.Errorf("%w: %s contains no timestamp in Unix seconds", ErrMalformedHeader, source)
		}
		message.Timestamp = time.Unix(seconds, 0)
	}
	return message, signatures, nil
}

// splitHeader parses a signature header value. It skips unknown items, because other schemes may share the header.
func (f *format) splitHeader(value string) (timestamp string, signatures [][]byte) {
	for item := range strings.SplitSeq(value, f.separator) {
		item = strings.TrimSpace(item)
		if text, found := strings.CutPrefix(item, timestampLabel); found && f.inlineTimestamp {
			timestamp = text
		} else if text, found := strings.CutPrefix(item, f.label); found && text != "" {
			if signature, err := f.codec.decode(text); err == nil {
				signatures = append(signatures, signature)
			}
		}
	}
	return timestamp, signatures
}
