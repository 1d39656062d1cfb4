package webhook

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

// Limits on a subscription's settings. The exported ones also apply to the server's defaults.
const (
	MaxTimeout   = 60 * time.Second
	MinRetryBase = 10 * time.Millisecond
	MaxRetryWait = 7 * 24 * time.Hour
	MaxAttempts  = 100
	MaxInFlight  = 1000

	minTimeout             = 10 * time.Millisecond
	maxDescriptionLength   = 1000
	maxMetadataEntries     = 50
	maxMetadataKeyLength   = 100
	maxMetadataValueLength = 500
	maxPatterns            = 500
	maxIDFieldLength       = 64
	maxRateCount           = 1_000_000
	minRateLimitWindow     = time.Millisecond
	maxRateLimitWindow     = 24 * time.Hour
)

// Validate returns an *apperr.Error for the first invalid setting or secret.
// It does not apply the SSRF policy; the egress guard does.
func (s *Subscription) Validate() error {
	for _, check := range []func() error{
		s.checkURL, s.checkLabels, s.checkContactEmails, s.checkEventTypes, s.checkSignatures, s.checkSecrets, s.checkHeaders,
		s.checkOAuth2, s.checkTLS, s.checkHTTPSettings, s.checkBody, s.checkDeliveryLimits, s.checkBatch, s.checkFilter, s.checkTransform,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) checkURL() error { return checkURL("url", s.URL) }

func checkURL(field, raw string) error {
	if _, credential, _ := cutCredential(raw); credential == Mask {
		return newMaskError(field)
	}
	_, err := ParseURL(field, raw)
	return err
}

func (s *Settings) checkLabels() error {
	if utf8.RuneCountInString(s.Description) > maxDescriptionLength {
		return apperr.InvalidField("description", "is longer than %d characters", maxDescriptionLength)
	}
	return checkMetadata(s.Metadata)
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > maxMetadataEntries {
		return apperr.InvalidField("metadata", "has more than %d entries", maxMetadataEntries)
	}
	for key, value := range metadata {
		if key == "" || utf8.RuneCountInString(key) > maxMetadataKeyLength {
			return apperr.InvalidField("metadata", "requires keys of 1 to %d characters", maxMetadataKeyLength)
		}
		if utf8.RuneCountInString(value) > maxMetadataValueLength {
			return apperr.InvalidField("metadata", "has a value of more than %d characters under %q", maxMetadataValueLength, key)
		}
	}
	return nil
}

func (s *Settings) checkEventTypes() error {
	if len(s.EventTypes) == 0 || len(s.EventTypes) > maxPatterns {
		return apperr.InvalidField("event_types", `must list 1 to %d types or patterns; ["*"] is every type`, maxPatterns)
	}
	for _, pattern := range s.EventTypes {
		if err := CheckTypePattern("event_types", pattern); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) checkSignatures() error {
	if !slices.Contains([]signer.Encoding{signer.TextSecret, signer.HexSecret, signer.Base64Secret}, signer.Encoding(s.SecretEncoding)) {
		return apperr.InvalidField("secret_encoding", "must be text, hex or base64")
	}
	for i, name := range s.Signatures {
		scheme := signer.Scheme(name)
		if !slices.Contains(signer.Schemes(), scheme) {
			return apperr.InvalidField("signatures", "contains %.40q; the schemes are %v", name, signer.Schemes())
		}
		for _, earlier := range s.Signatures[:i] {
			if earlier == name {
				return apperr.InvalidField("signatures", "lists %s twice", name)
			}
			// Standard Webhooks labels each signature, so its HMAC and ed25519 schemes can share a header.
			if signer.Scheme(earlier).Headers() == scheme.Headers() && !scheme.CarriesSeveral() {
				return apperr.InvalidField("signatures", "cannot have both %s and %s, as both write %s", earlier, name, s.ResolveHeaderNames(scheme).Signature)
			}
		}
	}
	return nil
}

func (s *Settings) checkBody() error {
	field := s.Body.IDField
	if !isValidIdentifier(field, "_-.$@", maxIDFieldLength) || field == "data" || field == "timestamp" || field == "type" {
		return apperr.InvalidField("body.id_field", "must be 1 to %d of the characters A-Z, a-z, 0-9 and _ - . $ @, and not data, timestamp or type", maxIDFieldLength)
	}
	return nil
}

// checkDeliveryLimits checks timeout, retry, max_in_flight and rate_limit.
func (s *Settings) checkDeliveryLimits() error {
	err := cmp.Or(
		checkRange("timeout", cmp.Or(s.Timeout, Duration(MaxTimeout)), Duration(minTimeout), Duration(MaxTimeout)),
		s.Retry.validate(),
		checkRange("max_in_flight", s.MaxInFlight, 1, MaxInFlight),
	)
	if err != nil || s.RateLimit == nil {
		return err
	}
	return cmp.Or(
		checkRange("rate_limit.count", s.RateLimit.Count, 1, maxRateCount),
		checkRange("rate_limit.per", s.RateLimit.Per, Duration(minRateLimitWindow), Duration(maxRateLimitWindow)),
	)
}

func checkRange[T int | Duration](field string, value, minimum, maximum T) error {
	if value < minimum || value > maximum {
		return apperr.InvalidField(field, "must be from %v to %v", minimum, maximum)
	}
	return nil
}
