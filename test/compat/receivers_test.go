package compat

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	stripe "github.com/stripe/stripe-go/v85/webhook"
)

// A verifyFunc returns nil if the request's signature is valid for secret.
type verifyFunc func(r *http.Request, body []byte, secret string) error

// verifiers is keyed by the headings in docs/migrating.md.
var verifiers = map[string]verifyFunc{
	"Bare hex signature":            verifyBareHex,
	"Custom header names":           verifyCustomHeaders,
	"Bare payload with sorted keys": verifySortedPayload,
	"Signed event id":               verifySignedID,
	"Stripe":                        verifyStripe,
	"GitHub":                        verifyGitHub,
	"Standard Webhooks":             verifyStandardWebhooks,
	"Ed25519":                       verifyEd25519,
}

var errSignature = errors.New("wrong signature")

func checkHMAC(signature string, key []byte, timestamp, signed string) error {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(signed))
	if !hmac.Equal([]byte(signature), []byte(hex.EncodeToString(mac.Sum(nil)))) {
		return errSignature
	}
	return checkTimestamp(timestamp)
}

func checkTimestamp(timestamp string) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || time.Since(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
		return fmt.Errorf("timestamp %q is not within 5 minutes of the current time", timestamp)
	}
	return nil
}

func verifyBareHex(r *http.Request, body []byte, secret string) error {
	timestamp := r.Header.Get("X-Timestamp")
	return checkHMAC(r.Header.Get("X-Signature"), []byte(secret), timestamp, timestamp+"."+string(body))
}

func verifyCustomHeaders(r *http.Request, body []byte, secret string) error {
	var event map[string]any
	if err := json.Unmarshal(body, &event); err != nil || event["eventId"] != r.Header.Get("X-Acme-Event-Id") {
		return fmt.Errorf("eventId in body %s differs from X-Acme-Event-Id", body)
	}
	if attempt, _ := strconv.Atoi(r.Header.Get("X-Acme-Attempt")); attempt < 1 || r.UserAgent() != "Acme-Webhooks/1.0" {
		return fmt.Errorf("attempt is %d and User-Agent is %q; expected at least 1 and Acme-Webhooks/1.0", attempt, r.UserAgent())
	}
	timestamp := r.Header.Get("X-Acme-Timestamp")
	return checkHMAC(r.Header.Get("X-Acme-Signature"), []byte(secret), timestamp, timestamp+"."+string(body))
}

// verifySortedPayload verifies the signature over its own serialization of the payload, as such receivers often do.
func verifySortedPayload(r *http.Request, body []byte, secret string) error {
	parts := regexp.MustCompile(`^t=(\d+),v1=([a-f0-9]{64})$`).FindStringSubmatch(r.Header.Get("X-Webhook-Signature"))
	if parts == nil {
		return errSignature
	}
	var payload map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&payload); err != nil || payload["order"] == nil {
		return fmt.Errorf("%s is not the bare payload", body)
	}
	var sorted strings.Builder
	encoder := json.NewEncoder(&sorted)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload); err != nil {
		return err
	}
	return checkHMAC(parts[2], []byte(secret), parts[1], parts[1]+"."+strings.TrimSpace(sorted.String()))
}

func verifySignedID(r *http.Request, body []byte, secret string) error {
	id, timestamp := r.Header.Get("Acme-Delivery"), r.Header.Get("Acme-Timestamp")
	key, err := hex.DecodeString(secret)
	if err != nil || len(key) != 32 || !regexp.MustCompile(`^[0-9a-f]{32}$`).MatchString(id) {
		return fmt.Errorf("id is %q and the key has %d bytes; expected 32 hex digits and 32 bytes", id, len(key))
	}
	signature, hasPrefix := strings.CutPrefix(r.Header.Get("Acme-Signature"), "sha256=")
	if !hasPrefix {
		return errSignature
	}
	return checkHMAC(signature, key, timestamp, timestamp+"."+id+"."+string(body))
}

func verifyStripe(r *http.Request, body []byte, secret string) error {
	return stripe.ValidatePayload(body, r.Header.Get("Stripe-Signature"), secret)
}

func verifyGitHub(r *http.Request, _ []byte, secret string) error {
	if github.DeliveryID(r) == "" || github.WebHookType(r) != "order.paid" {
		return errors.New("no delivery id or event type")
	}
	_, err := github.ValidatePayload(r, []byte(secret))
	return err
}

func verifyStandardWebhooks(r *http.Request, body []byte, secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(body, r.Header)
}

func verifyEd25519(r *http.Request, body []byte, publicKey string) error {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(publicKey, "whpk_"))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return fmt.Errorf("%q is not a public key", publicKey)
	}
	timestamp := r.Header.Get("webhook-timestamp")
	signed := r.Header.Get("webhook-id") + "." + timestamp + "." + string(body)
	for item := range strings.FieldsSeq(r.Header.Get("webhook-signature")) {
		version, encoded, _ := strings.Cut(item, ",")
		signature, _ := base64.StdEncoding.DecodeString(encoded)
		if version == "v1a" && ed25519.Verify(key, []byte(signed), signature) {
			return checkTimestamp(timestamp)
		}
	}
	return errSignature
}
