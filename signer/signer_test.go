package signer_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/signer"
)

var signingTime = time.Unix(1798891200, 0)

// keyPair holds the sender's signing key and the receiver's secret.
type keyPair struct {
	key    []byte
	secret string
}

func newKeyPair(t testing.TB, scheme signer.Scheme, random *rand.Rand) keyPair {
	t.Helper()
	raw := randomBytes(random, 32)
	if scheme == signer.Ed25519 {
		private := ed25519.NewKeyFromSeed(raw)
		return keyPair{private, signer.PublicKey(private)}
	}
	secret := signer.SecretPrefix + base64.StdEncoding.EncodeToString(raw)
	key, err := scheme.Key(secret, signer.TextSecret)
	if err != nil {
		t.Fatal(err)
	}
	return keyPair{key, secret}
}

func randomBytes(random *rand.Rand, size int) []byte {
	raw := make([]byte, size)
	for i := range raw {
		raw[i] = byte(random.Uint32())
	}
	return raw
}

func newSeededRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func getHeaderNames(scheme signer.Scheme) signer.Headers {
	return scheme.Headers().Or(signer.Timestamped.Headers())
}

func buildSignedHeader(scheme signer.Scheme, message signer.Message, keys ...[]byte) http.Header {
	header, names := http.Header{}, getHeaderNames(scheme)
	header.Set(names.ID, message.ID)
	header.Set(names.Timestamp, strconv.FormatInt(message.Timestamp.Unix(), 10))
	header.Set(names.Signature, signer.Sign(scheme, message, keys...))
	return header
}

func newVerifierAt(now time.Time, scheme signer.Scheme, secrets ...string) signer.Verifier {
	return signer.Verifier{Scheme: scheme, Secrets: secrets, Now: func() time.Time { return now }}
}

func TestPublishedVectors(t *testing.T) {
	t.Parallel()
	for _, vector := range []struct {
		scheme           signer.Scheme
		secret, expected string
		message          signer.Message
	}{
		{
			signer.GitHub, "It's a Secret to Everybody", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
			signer.Message{Body: []byte("Hello, World!")},
		},
		{
			signer.Standard, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
			signer.Message{ID: "msg_p5jXN8AQM9LWM0D4loKWxJek", Timestamp: time.Unix(1614265330, 0), Body: []byte(`{"test": 2432232314}`)},
		},
	} {
		key, err := vector.scheme.Key(vector.secret, signer.TextSecret)
		if err != nil {
			t.Fatal(err)
		}
		if got := signer.Sign(vector.scheme, vector.message, key); got != vector.expected {
			t.Errorf("%s: got %s, expected %s", vector.scheme, got, vector.expected)
		}
	}
}

func TestVerifyAcceptsOriginalAndRejectsTampering(t *testing.T) {
	t.Parallel()
	for _, scheme := range signer.Schemes() {
		t.Run(string(scheme), func(t *testing.T) {
			t.Parallel()
			random := newSeededRand()
			for range 25 {
				message := signer.Message{
					ID:        base64.RawURLEncoding.EncodeToString(randomBytes(random, 1+random.IntN(96))),
					Timestamp: time.Unix(1e9+random.Int64N(8e9), 0),
					Body:      randomBytes(random, 1+random.IntN(300)),
				}
				checkTamperingIsDetected(t, scheme, message, random)
			}
		})
	}
}

func checkTamperingIsDetected(t *testing.T, scheme signer.Scheme, message signer.Message, random *rand.Rand) {
	t.Helper()
	pair, otherPair := newKeyPair(t, scheme, random), newKeyPair(t, scheme, random)
	header, names := buildSignedHeader(scheme, message, pair.key), getHeaderNames(scheme)
	expect := func(description string, expected error, verifier signer.Verifier, header http.Header, body []byte) {
		t.Helper()
		if _, err := verifier.Verify(header, body); !errors.Is(err, expected) {
			t.Fatalf("%s: got %v, expected %v", description, err, expected)
		}
	}
	verifier := newVerifierAt(message.Timestamp, scheme, pair.secret)
	expect("the original", nil, verifier, header, message.Body)
	expect("one of two secrets", nil, newVerifierAt(message.Timestamp, scheme, otherPair.secret, pair.secret), header, message.Body)
	expect("one of two signatures", nil, verifier, buildSignedHeader(scheme, message, otherPair.key, pair.key), message.Body)
	expect("another secret", signer.ErrMismatch, newVerifierAt(message.Timestamp, scheme, otherPair.secret), header, message.Body)

	body := bytes.Clone(message.Body)
	body[random.IntN(len(body))] ^= 1 << random.IntN(8)
	expect("a changed body", signer.ErrMismatch, verifier, header, body)
	expect("a truncated body", signer.ErrMismatch, verifier, header, message.Body[:len(body)-1])

	if scheme == signer.IDBound || scheme == signer.Standard || scheme == signer.Ed25519 {
		changed := header.Clone()
		changed.Set(names.ID, message.ID+"x")
		expect("a changed id", signer.ErrMismatch, verifier, changed, message.Body)
	}
	if scheme == signer.GitHub {
		return
	}
	changed, seconds := header.Clone(), message.Timestamp.Unix()
	for _, name := range []string{names.Timestamp, names.Signature} {
		changed.Set(name, strings.Replace(header.Get(name), strconv.FormatInt(seconds, 10), strconv.FormatInt(seconds+1, 10), 1))
	}
	expect("a changed timestamp", signer.ErrMismatch, verifier, changed, message.Body)
	for _, window := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		edge := message.Timestamp.Add(window)
		expect("at the tolerance", nil, newVerifierAt(edge, scheme, pair.secret), header, message.Body)
		beyond := edge.Add(window / 300)
		expect("1 s beyond the tolerance", signer.ErrStale, newVerifierAt(beyond, scheme, pair.secret), header, message.Body)
	}
}

func TestVerifyHeaderErrors(t *testing.T) {
	t.Parallel()
	digest := strings.Repeat("ab", 32)
	for _, test := range []struct {
		scheme      signer.Scheme
		name, value string
		expected    error
	}{
		{signer.Timestamped, "X-Webhook-Signature", "", signer.ErrMissingHeader},
		{signer.Timestamped, "X-Webhook-Signature", "v1=" + digest, signer.ErrMalformedHeader},
		{signer.Timestamped, "X-Webhook-Signature", "t=1798891200", signer.ErrMalformedHeader},
		{signer.Timestamped, "X-Webhook-Signature", "t=1798891200,v1=", signer.ErrMalformedHeader},
		{signer.Timestamped, "X-Webhook-Signature", "t=1798891200,v1=ab", signer.ErrMismatch},
		{signer.Timestamped, "X-Webhook-Signature", "t=1798891200" + strings.Repeat(",v1="+digest, 9), signer.ErrMalformedHeader},
		{signer.Hex, "X-Webhook-Signature", "sha256=" + digest, signer.ErrMalformedHeader},
		{signer.Hex, "X-Webhook-Timestamp", "", signer.ErrMissingHeader},
		{signer.Hex, "X-Webhook-Timestamp", "+1798891200", signer.ErrMalformedHeader},
		{signer.IDBound, "X-Webhook-Id", "", signer.ErrMissingHeader},
		{signer.IDBound, "X-Webhook-Id", "evt.1", signer.ErrMalformedHeader},
		{signer.Ed25519, "Webhook-Signature", "v1,AAAA", signer.ErrMalformedHeader},
	} {
		pair, message := newKeyPair(t, test.scheme, newSeededRand()), signer.Message{ID: "evt", Timestamp: signingTime}
		header := buildSignedHeader(test.scheme, message, pair.key)
		header.Set(test.name, test.value)
		if _, err := newVerifierAt(signingTime, test.scheme, pair.secret).Verify(header, nil); !errors.Is(err, test.expected) {
			t.Errorf("%s with %s: %q: got %v, expected %v", test.scheme, test.name, test.value, err, test.expected)
		}
	}
}

func TestVerifyRejectsEmptySecret(t *testing.T) {
	t.Parallel()
	forged := buildSignedHeader(signer.Timestamped, signer.Message{Timestamp: time.Now()}, []byte(""))
	for _, secrets := range [][]string{nil, {""}, {"a real secret", ""}} {
		if err := signer.Verify(forged, nil, secrets...); !errors.Is(err, signer.ErrMisconfigured) {
			t.Errorf("secrets %q: %v", secrets, err)
		}
	}
}

func TestKey(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		scheme                  signer.Scheme
		secret                  string
		encoding                signer.Encoding
		expected, expectedError string
	}{
		{signer.Stripe, "whsec_a2V5", "", "whsec_a2V5", ""},
		{signer.Standard, "whsec_a2V5", signer.TextSecret, "key", ""},
		{signer.Standard, "6b6579", signer.HexSecret, "key", ""},
		{signer.Hex, "a2V5cw==", signer.Base64Secret, "keys", ""},
		{signer.Hex, "whsec_a2V5cw", signer.Base64Secret, "keys", ""},
		{signer.Standard, "a2V5", signer.TextSecret, "", "whsec_ followed by base64"},
		{signer.Standard, "whsec_", signer.TextSecret, "", "empty"},
		{signer.Hex, "6b657", signer.HexSecret, "", "not valid hex"},
		{signer.Hex, "key", "rot13", "", "not an encoding"},
		{signer.IDBound, strings.Repeat("ab", 31), signer.HexSecret, "", "at least 32"},
		{signer.Ed25519, "whpk_a2V5", signer.HexSecret, "", "needs 32"},
		{"md5", "key", "", "", "not a signature scheme"},
	} {
		key, err := test.scheme.Key(test.secret, test.encoding)
		if string(key) != test.expected || (err != nil) != (test.expectedError != "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%+v: got %q, %v", test, key, err)
		}
	}
}

// FuzzVerify searches for headers that crash the parser or that verify for a body that was never signed.
func FuzzVerify(f *testing.F) {
	var verifiers []signer.Verifier
	for _, scheme := range signer.Schemes() {
		pair := newKeyPair(f, scheme, newSeededRand())
		verifiers = append(verifiers, newVerifierAt(signingTime, scheme, pair.secret))
		f.Add(signer.Sign(scheme, signer.Message{ID: "evt", Timestamp: signingTime, Body: []byte("1.5")}, pair.key), "1798891200", "evt", "1.5")
	}
	f.Fuzz(func(t *testing.T, signature, timestamp, id, body string) {
		for _, verifier := range verifiers {
			header, names := http.Header{}, getHeaderNames(verifier.Scheme)
			header.Set(names.Signature, signature)
			header.Set(names.Timestamp, timestamp)
			header.Set(names.ID, id)
			if _, err := verifier.Verify(header, []byte(body)); err == nil && body != "1.5" {
				t.Errorf("%s accepted %q with %v", verifier.Scheme, body, header)
			}
		}
	})
}
