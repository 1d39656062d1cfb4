// Package keyring encrypts stored values and supports key rotation.
//
// A sealed value is the 4-byte fingerprint of its key, then AES-256-GCM's nonce, ciphertext and tag.
package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const (
	keySize         = 32
	fingerprintSize = 4
)

// Errors returned by Open.
var (
	ErrUnknownKey = errors.New("the value was encrypted with a key that is not among the configured encryption keys")
	ErrCorrupt    = errors.New("the value failed authentication: it was modified, or belongs to another record")
)

// Keyring encrypts with its first key and decrypts with any of its keys. It is safe for concurrent use.
type Keyring struct {
	keys []key
}

type key struct {
	fingerprint []byte
	aead        cipher.AEAD
}

// Generate returns a random key in the base64 format that Parse accepts.
func Generate() string {
	raw := make([]byte, keySize)
	rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// Parse parses a list of base64 keys, separated by commas or white space. Its errors never contain a key.
func Parse(list string) (*Keyring, error) {
	var ring Keyring
	for i, text := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		raw, err := base64.StdEncoding.DecodeString(text)
		if err != nil || len(raw) != keySize {
			return nil, fmt.Errorf("encryption key %d is not %d bytes in base64; generate one with `recapito keygen`", i+1, keySize)
		}
		block, err := aes.NewCipher(raw)
		if err != nil {
			return nil, fmt.Errorf("encryption key %d: %w", i+1, err)
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, fmt.Errorf("encryption key %d: %w", i+1, err)
		}
		digest := sha256.Sum256(append([]byte("recapito key fingerprint\n"), raw...))
		ring.keys = append(ring.keys, key{fingerprint: digest[:fingerprintSize], aead: aead})
	}
	if len(ring.keys) == 0 {
		return nil, errors.New("the encryption key is empty; generate one with `recapito keygen`")
	}
	return &ring, nil
}

// Seal encrypts plaintext with the first key. associatedData identifies the owning record. Open requires the same
// bytes, so a sealed value cannot be copied to another record.
func (k *Keyring) Seal(plaintext, associatedData []byte) []byte {
	first := k.keys[0]
	sealed := make([]byte, 0, fingerprintSize+len(plaintext)+first.aead.Overhead())
	return first.aead.Seal(append(sealed, first.fingerprint...), nil, plaintext, associatedData)
}

// Open decrypts a value that Seal returned for the same associatedData.
func (k *Keyring) Open(sealed, associatedData []byte) ([]byte, error) {
	openErr := ErrUnknownKey
	for _, key := range k.keys {
		if ciphertext, matches := bytes.CutPrefix(sealed, key.fingerprint); matches {
			if plaintext, err := key.aead.Open(nil, nil, ciphertext, associatedData); err == nil {
				return plaintext, nil
			}
			openErr = ErrCorrupt
		}
	}
	return nil, openErr
}

// IsCurrent reports whether the first key sealed the value.
func (k *Keyring) IsCurrent(sealed []byte) bool {
	return bytes.HasPrefix(sealed, k.keys[0].fingerprint)
}
