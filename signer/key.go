package signer

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// Prefixes of base64 keys, as defined by Standard Webhooks.
const (
	SecretPrefix    = "whsec_"
	PublicKeyPrefix = "whpk_"
)

// Encoding specifies how a secret's text is decoded to key bytes.
type Encoding string

// Encoding values. The empty string means TextSecret.
const (
	TextSecret   Encoding = "text"   // the key is the text itself; for Standard, the base64 after whsec_
	HexSecret    Encoding = "hex"    // the key is raw bytes, written in hex
	Base64Secret Encoding = "base64" // the key is raw bytes, written in base64, with or without whsec_ before it
)

// Key decodes secret to the scheme's key, or returns an error if it is not valid for the scheme.
// For Ed25519 the secret is a public key. The error never contains the secret.
func (s Scheme) Key(secret string, encoding Encoding) ([]byte, error) {
	format, known := formats[s]
	if !known {
		return nil, fmt.Errorf("%.40q is not a signature scheme", s)
	}
	if format.asymmetric {
		encoding = TextSecret
	}
	key, err := decodeSecret(secret, encoding, format.keyPrefix)
	switch {
	case err != nil:
		return nil, err
	case len(key) == 0:
		return nil, errors.New("the key is empty")
	case len(key) < format.minKeySize:
		return nil, fmt.Errorf("the key has %d bytes and needs at least %d", len(key), format.minKeySize)
	case format.asymmetric && len(key) != ed25519.PublicKeySize:
		return nil, fmt.Errorf("the public key has %d bytes and needs %d", len(key), ed25519.PublicKeySize)
	}
	return key, nil
}

// PublicKey returns the public key of private in the whpk_ format that receivers use.
func PublicKey(private ed25519.PrivateKey) string {
	return PublicKeyPrefix + base64.StdEncoding.EncodeToString(private[ed25519.SeedSize:])
}

func decodeSecret(secret string, encoding Encoding, prefix string) ([]byte, error) {
	switch encoding {
	case TextSecret, "":
		if prefix == "" {
			return []byte(secret), nil
		}
		encoded, prefixed := strings.CutPrefix(secret, prefix)
		if key, err := decodeBase64(encoded); prefixed && err == nil {
			return key, nil
		}
		return nil, fmt.Errorf("it is not %s followed by base64", prefix)
	case HexSecret:
		if key, err := hex.DecodeString(secret); err == nil {
			return key, nil
		}
	case Base64Secret:
		if key, err := decodeBase64(strings.TrimPrefix(secret, SecretPrefix)); err == nil {
			return key, nil
		}
	default:
		return nil, fmt.Errorf("%.40q is not an encoding; use text, hex or base64", encoding)
	}
	return nil, fmt.Errorf("it is not valid %s", encoding)
}

func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
}
