package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/signer"
)

// A verifyResult reports whether a signature is valid and, if not, the likely reason.
type verifyResult struct {
	Valid    bool          `json:"valid"`
	Reason   string        `json:"reason,omitzero"` // a stable, machine-readable code
	Detail   string        `json:"detail"`
	Scheme   signer.Scheme `json:"scheme,omitzero"` // the scheme in which the signature matched
	EventID  string        `json:"event_id,omitzero"`
	SignedAt time.Time     `json:"signed_at,omitzero"`
}

func (v verifyResult) withFailure(reason, format string, args ...any) verifyResult {
	v.Valid, v.Reason, v.Detail = false, reason, "The signature is invalid: "+fmt.Sprintf(format, args...)
	return v
}

// diagnoseSignature verifies request. On failure it retries with common mistakes reverted; a match identifies the
// mistake. If verifier.Scheme is empty, every scheme is accepted.
func diagnoseSignature(verifier signer.Verifier, request capturedRequest, ignoreAge bool) verifyResult {
	v, err := verifyAny(verifier, request)
	switch {
	case !isSignatureValid(err):
		if mistake, found := findMistake(verifier, request); found {
			return mistake
		}
		return explainFailure(verifier, request, err)
	case verifier.Scheme != "" && v.Scheme != verifier.Scheme:
		return v.withFailure("wrong_scheme", "the request is signed as %s, expected %s. Use the same scheme in the receiver and in the subscription's signatures.", v.Scheme, verifier.Scheme)
	case err != nil && !ignoreAge:
		return v.withFailure("stale_timestamp", "it matches, but %v. Check the clocks, or run verify with --ignore-age for an old capture.", err)
	}
	v.Valid, v.Detail = true, "The signature is valid."
	return v
}

// isSignatureValid reports whether the signature matched, regardless of the timestamp's age.
func isSignatureValid(err error) bool { return err == nil || errors.Is(err, signer.ErrStale) }

// failureOrder lists verification errors from the least to the most specific.
var failureOrder = []error{signer.ErrMissingHeader, signer.ErrMalformedHeader, signer.ErrMisconfigured, signer.ErrMismatch}

// verifyAny tries each secret in each scheme, verifier.Scheme first. If none matches, it returns the most specific error.
func verifyAny(verifier signer.Verifier, request capturedRequest) (verifyResult, error) {
	schemes, names, secrets := signer.Schemes(), verifier.Headers, verifier.Secrets
	if verifier.Scheme != "" {
		schemes = slices.Insert(schemes, 0, verifier.Scheme)
	}
	var mostSpecificErr error
	rank := -1
	for _, scheme := range schemes {
		// header_names renames the X-Webhook-* headers, or else the Standard Webhooks ones.
		defaults := scheme.Headers()
		isRenamed := defaults == signer.Timestamped.Headers() || defaults == signer.Standard.Headers() && request.header.Get(defaults.Signature) == ""
		if verifier.Scheme, verifier.Headers = scheme, names; !isRenamed {
			verifier.Headers = signer.Headers{}
		}
		if request.header.Get(verifier.Headers.Or(scheme.Headers()).Signature) == "" {
			continue
		}
		for _, secret := range secrets {
			verifier.Secrets = []string{secret}
			message, err := verifier.Verify(request.header, request.body)
			if isSignatureValid(err) {
				return verifyResult{Scheme: scheme, EventID: message.ID, SignedAt: message.Timestamp.UTC()}, err
			}
			if r := slices.IndexFunc(failureOrder, func(kind error) bool { return errors.Is(err, kind) }); r > rank {
				mostSpecificErr, rank = err, r
			}
		}
	}
	if mostSpecificErr == nil {
		return verifyResult{}, errUnsigned
	}
	return verifyResult{}, mostSpecificErr
}

var errUnsigned = errors.New("the request has no known signature header")

// findMistake verifies every combination of a body candidate and a key candidate, and reports the first that matches.
func findMistake(verifier signer.Verifier, request capturedRequest) (verifyResult, bool) {
	for _, body := range buildBodyCandidates(request.body) {
		for _, key := range buildKeyCandidates(verifier) {
			v, err := verifyAny(key.value, capturedRequest{request.header, body.value})
			switch {
			case !isSignatureValid(err):
			case body.mistake == "":
				return v.withFailure("wrong_secret", "%s.", key.mistake), true
			case key.mistake == "":
				return v.withFailure("altered_body", "%s. Verify the raw bytes of the body.", body.mistake), true
			default:
				return v.withFailure("altered_body", "%s, and %s.", body.mistake, key.mistake), true
			}
		}
	}
	return verifyResult{}, false
}

// explainFailure infers the reason from err and the request when no candidate matches.
func explainFailure(verifier signer.Verifier, request capturedRequest, err error) (v verifyResult) {
	length, hasLength := request.contentLength()
	envelope, isEnvelope := rewriteEnvelope(request.body, jsonStyles[0])
	switch {
	case errors.Is(err, errUnsigned):
		for _, name := range slices.Sorted(maps.Keys(request.header)) {
			if strings.Contains(strings.ToLower(name), "sig") {
				return v.withFailure("missing_header", "%v. If it was renamed, add --header-name signature=%s.", err, name)
			}
		}
		return v.withFailure("missing_header", "%v, such as %s.", err, cmp.Or(verifier.Scheme, signer.Timestamped).Headers().Signature)
	case errors.Is(err, signer.ErrMissingHeader):
		return v.withFailure("missing_header", "%v. If it was renamed, add --header-name.", err)
	case errors.Is(err, signer.ErrMalformedHeader):
		return v.withFailure("malformed_header", "%v.", err)
	case errors.Is(err, signer.ErrMisconfigured):
		return v.withFailure("wrong_secret", "the secret is not valid for the request's scheme (%v).", err)
	case hasLength && length != len(request.body):
		return v.withFailure("altered_body", "the body has %d bytes, but Content-Length is %d. Verify the raw bytes of the body.", len(request.body), length)
	case !isJSON(request.body):
		return v.withFailure("altered_body", "the body is not valid JSON, and Recapito sends only JSON. It was truncated, or text was added to it.")
	case isEnvelope && !hasSameEnvelopePrefix(envelope, bytes.TrimSpace(request.body)):
		return v.withFailure("altered_body", "the envelope's formatting differs from Recapito's, so the body was likely parsed and re-serialized. Verify the raw bytes of the body.")
	default:
		return v.withFailure("mismatch", "the secret is most likely another endpoint's, or from before or after a rotation. If it is correct, the body or a signed header was changed.")
	}
}

// hasSameEnvelopePrefix reports whether two envelopes are byte-identical up to the value of data.
func hasSameEnvelopePrefix(a, b []byte) bool {
	before, _, _ := bytes.Cut(a, []byte(`"data":`))
	return bytes.HasPrefix(b, append(slices.Clip(before), `"data":`...)) && !bytes.HasPrefix(b[len(before):], []byte(`"data": `))
}
