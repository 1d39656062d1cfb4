package webhook

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

// Limits on secrets and their rotation.
const (
	// MinSecretLength is enforced by the service, not by Validate, because an admin may import a shorter secret.
	MinSecretLength = 16
	MaxSecretLength = 256

	DefaultOverlap = 24 * time.Hour
	MaxOverlap     = 90 * 24 * time.Hour
)

// Secrets is the key material of a subscription.
type Secrets struct {
	Current Secret `json:"current"`
	// Previous still signs until OverlapEndsAt.
	Previous      Secret    `json:"previous,omitzero"`
	OverlapEndsAt time.Time `json:"overlap_ends_at,omitzero"`
}

// Secret is one generation of key material.
type Secret struct {
	Text string `json:"text"`
	// Seed is the private key of the ed25519 scheme. It is not derived from Text, which receivers know.
	Seed []byte `json:"seed"`
}

// NewSecret returns a secret with a fresh ed25519 seed. An empty text is replaced by whsec_ and 32 random bytes in base64.
func NewSecret(text string) Secret {
	if text == "" {
		text = signer.SecretPrefix + base64.StdEncoding.EncodeToString(generateKey())
	}
	return Secret{Text: text, Seed: generateKey()}
}

// NewSecret is like the function NewSecret, but generates text in s.SecretEncoding.
func (s *Settings) NewSecret(text string) Secret {
	switch {
	case text == "" && signer.Encoding(s.SecretEncoding) == signer.HexSecret:
		text = hex.EncodeToString(generateKey())
	case text == "" && signer.Encoding(s.SecretEncoding) == signer.Base64Secret:
		text = base64.StdEncoding.EncodeToString(generateKey())
	}
	return NewSecret(text)
}

func generateKey() []byte {
	key := make([]byte, 32)
	rand.Read(key)
	return key
}

// Overlapping reports whether the previous secret still signs.
func (s *Secrets) Overlapping(now time.Time) bool { return now.Before(s.OverlapEndsAt) }

// EndOverlap deletes the previous secret.
func (s *Secrets) EndOverlap() { s.Previous, s.OverlapEndsAt = Secret{}, time.Time{} }

// Rotate makes next the current secret, and keeps signing with the previous one for overlap.
// During an overlap only overlap 0 is allowed: a third secret would break receivers that still use the first.
func (s *Secrets) Rotate(next Secret, overlap time.Duration, now time.Time) error {
	switch {
	case overlap < 0 || overlap > MaxOverlap:
		return apperr.InvalidField("overlap", "must be from 0s to %v", Duration(MaxOverlap))
	case overlap == 0:
		*s = Secrets{Current: next}
	case s.Overlapping(now):
		return apperr.New(apperr.Conflict, "rotation_in_progress",
			`the last rotation's overlap lasts until %s; wait for it, end it by deleting the previous secret, or switch immediately with an overlap of "0s"`,
			s.OverlapEndsAt.UTC().Format(time.RFC3339))
	default:
		*s = Secrets{Current: next, Previous: s.Current, OverlapEndsAt: now.Add(overlap).UTC()}
	}
	return nil
}

// PublicKey returns the key that verifies the subscription's ed25519 signatures, or "" if it sends none.
func (s *Subscription) PublicKey() string {
	if !slices.Contains(s.Signatures, string(signer.Ed25519)) {
		return ""
	}
	return signer.PublicKey(ed25519.NewKeyFromSeed(s.Secrets.Current.Seed))
}

// deriveSigningKey returns the key with which the secret signs in a scheme.
func (s Secret) deriveSigningKey(scheme signer.Scheme, encoding string) ([]byte, error) {
	if scheme == signer.Ed25519 && len(s.Seed) == ed25519.SeedSize {
		return ed25519.NewKeyFromSeed(s.Seed), nil
	}
	return scheme.Key(s.Text, signer.Encoding(encoding))
}

func (s *Subscription) checkSecrets() error {
	text := s.Secrets.Current.Text
	if text == "" || utf8.RuneCountInString(text) > MaxSecretLength {
		return apperr.InvalidField("secret", "must have %d to %d characters", MinSecretLength, MaxSecretLength)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return apperr.InvalidField("secret", "contains a line break or another control character; encode raw bytes in hex or base64, with secret_encoding")
	}
	for _, name := range s.Signatures {
		if _, err := s.Secrets.Current.deriveSigningKey(signer.Scheme(name), s.SecretEncoding); err != nil {
			return apperr.InvalidField("secret", "is invalid for the %s scheme with secret_encoding %s: %v", name, s.SecretEncoding, err)
		}
		if !s.Secrets.Overlapping(time.Now()) {
			continue
		}
		if _, err := s.Secrets.Previous.deriveSigningKey(signer.Scheme(name), s.SecretEncoding); err != nil {
			return apperr.InvalidField("signatures", "cannot include %s while the previous secret still signs, because it is invalid for that scheme: %v; end the overlap first", name, err)
		}
	}
	return nil
}
