// Package encryption encrypts subscriptions at rest, and detects stored data that needs a key that is not configured.
package encryption

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/keyring"
	"github.com/recapito/recapito/internal/webhook"
)

// Cipher encrypts with the keyring's first key, and decrypts with any of its keys.
type Cipher struct{ Keyring *keyring.Keyring }

// EncryptSubscription encrypts all of sub, since a URL or a description can be as sensitive as a secret.
// The ciphertext is bound to uid, so it cannot be substituted for another subscription's.
func (c Cipher) EncryptSubscription(uid string, sub *webhook.Subscription) ([]byte, error) {
	plaintext, err := json.Marshal(sub)
	if err != nil {
		return nil, fmt.Errorf("encode subscription %s: %w", sub.ID, err)
	}
	return c.Keyring.Seal(plaintext, []byte(uid)), nil
}

// DecryptSubscription reverses EncryptSubscription.
func (c Cipher) DecryptSubscription(uid string, ciphertext []byte) (*webhook.Subscription, error) {
	plaintext, err := c.Keyring.Open(ciphertext, []byte(uid))
	if err != nil {
		return nil, fmt.Errorf("decrypt a subscription (is its key in --encryption-key?): %w", err)
	}
	sub := new(webhook.Subscription)
	if err := json.Unmarshal(plaintext, sub); err != nil {
		return nil, fmt.Errorf("decode a subscription: %w", err)
	}
	return sub, nil
}

// NewKeyCheck returns a constant encrypted with the current key. The store records one for each key that may
// have encrypted data.
func (c Cipher) NewKeyCheck() string {
	return base64.StdEncoding.EncodeToString(c.Keyring.Seal([]byte("recapito"), nil))
}

// VerifyKeyCheck returns an error unless the keyring has the key of check, and reports whether that is the current key.
func (c Cipher) VerifyKeyCheck(check string) (isCurrent bool, err error) {
	ciphertext, _ := base64.StdEncoding.DecodeString(check) // invalid base64 fails to decrypt
	if _, err := c.Keyring.Open(ciphertext, nil); err != nil {
		return false, errors.New("this Redis holds secrets encrypted with another key: give that key in --encryption-key. " +
			"To change keys, list both, the new one first, and run recapito reencrypt")
	}
	return c.Keyring.IsCurrent(ciphertext), nil
}
