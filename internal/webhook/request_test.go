package webhook

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/signer"
)

const nonCanonicalData = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é"}`

var (
	signingTime = time.Unix(1798912800, 0)
	paidEvent   = &Event{ID: "evt_1", Type: "order.paid", Timestamp: "2027-01-02T18:00:00.000Z", Data: []byte(nonCanonicalData)}
)

// receivedRequest is a request after serialization and parsing.
type receivedRequest struct {
	*http.Request
	text, body string
}

func newRequestParser(t *testing.T) func(*http.Request, error) receivedRequest {
	return func(request *http.Request, err error) receivedRequest {
		t.Helper()
		var wire bytes.Buffer
		if err == nil {
			err = request.Write(&wire)
		}
		text := wire.String()
		if err == nil {
			request, err = http.ReadRequest(bufio.NewReader(&wire))
		}
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(request.Body)
		return receivedRequest{request, text, string(body)}
	}
}

func receiveWithSettings(t *testing.T, members string) receivedRequest {
	t.Helper()
	subscription := newTestSubscription(t, members)
	if err := subscription.Validate(); err != nil {
		t.Fatal(err)
	}
	return newRequestParser(t)(subscription.NewRequest(t.Context(), paidEvent, 3, signingTime))
}

func (r receivedRequest) isSignatureValid(scheme signer.Scheme, secret string, now time.Time) bool {
	_, err := signer.Verifier{Scheme: scheme, Secrets: []string{secret}, Now: func() time.Time { return now }}.Verify(r.Header, []byte(r.body))
	return err == nil
}

func TestRequestWireFormat(t *testing.T) {
	t.Parallel()
	// The signature is from openssl dgst -sha256 -hmac.
	expected := strings.Join([]string{
		"POST /hooks HTTP/1.1",
		"Host: example.com",
		"User-Agent: " + userAgent[0],
		"Content-Length: 139",
		"Content-Type: application/json; charset=utf-8",
		"X-Webhook-Attempt: 3",
		"X-Webhook-Id: evt_1",
		"X-Webhook-Signature: t=1798912800,v1=574e485c7500ffb0b0e9a2392660b035052a46a01722289f014b1239c85d344b",
		"X-Webhook-Timestamp: 1798912800",
		"X-Webhook-Type: order.paid",
		"",
		`{"data":` + nonCanonicalData + `,"id":"evt_1","timestamp":"2027-01-02T18:00:00.000Z","type":"order.paid"}`,
	}, "\r\n")
	if got := receiveWithSettings(t, formatSecretMember("correct horse battery")).text; got != expected {
		t.Errorf("got\n%s\nexpected\n%s", got, expected)
	}
}

func TestBodyFormats(t *testing.T) {
	t.Parallel()
	const sorted, rest = `{"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é","z":1}`, `"timestamp":"2027-01-02T18:00:00.000Z","type":"order.paid"`
	for format, expected := range map[string]string{
		`{"envelope":false}`:                  nonCanonicalData,
		`{"envelope":false,"canonical":true}`: sorted,
		`{"id_field":"_id","canonical":true}`: `{"_id":"evt_1","data":` + sorted + `,` + rest + `}`,
		`{"id_field":"uuid"}`:                 `{"data":` + nonCanonicalData + `,` + rest + `,"uuid":"evt_1"}`,
	} {
		if got := receiveWithSettings(t, `"body":`+format).body; got != expected {
			t.Errorf("%s\n got %s\nexpected %s", format, got, expected)
		}
	}
}

func TestRequestPreservesURL(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ url, host, target, credentials, safe string }{
		{"http://u:p%40x@example.com/a%2Fb?x=%2F&a=1&a=2", "example.com", "/a%2Fb?x=%2F&a=1&a=2", "u:p@x", "http://example.com/a%2Fb"},
		{"https://token@example.com", "example.com", "/", "token:", "https://example.com"},
		{"https://example.com:?a", "example.com", "/?a", ":", "https://example.com"},
		{"https://[2606:4700::1]:8443//a/../b;c?", "[2606:4700::1]:8443", "//a/../b;c?", ":", "https://[2606:4700::1]:8443//a/../b;c"},
		{"https://bücher.example/é%2F|?q=é|", "xn--bcher-kva.example", "/%C3%A9%2F%7C?q=%C3%A9|", ":", "https://xn--bcher-kva.example/%C3%A9%2F%7C"},
	} {
		members := `"url":"` + test.url + `"`
		got, safe := receiveWithSettings(t, members), newTestSubscription(t, members).SafeURL()
		user, password, _ := got.BasicAuth()
		if got.Host != test.host || got.RequestURI != test.target || user+":"+password != test.credentials || safe != test.safe {
			t.Errorf("%s: got host %s, target %s, credentials %s:%s, safe URL %s", test.url, got.Host, got.RequestURI, user, password, safe)
		}
	}
}

func TestHeadersHaveOneValueAndPreserveCase(t *testing.T) {
	t.Parallel()
	got := receiveWithSettings(t, `"signatures":["hex","github","standard","ed25519"],"header_names":{"signature":"X-ACME-sig","attempt":"X-Try"},
		"headers":{"aUTHORIZATION":" Bearer a ","user-agent":"Acme/1"}`)
	for name, values := range got.Header {
		if len(values) != 1 {
			t.Errorf("%s has the values %q", name, values)
		}
	}
	for _, line := range []string{
		"aUTHORIZATION: Bearer a\r", "User-Agent: Acme/1\r", "X-ACME-sig: ", "X-Try: 3\r", "X-GitHub-Delivery: evt_1\r",
		"X-GitHub-Event: order.paid\r", "webhook-id: evt_1\r", "webhook-timestamp: 1798912800\r", "webhook-signature: v1,",
	} {
		if !strings.Contains(got.text, "\n"+line) {
			t.Errorf("no %q in\n%s", line, got.text)
		}
	}
	if strings.Contains(got.text, "X-Webhook-Signature") || strings.Contains(got.text, "X-Webhook-Attempt") {
		t.Errorf("a renamed header is still sent:\n%s", got.text)
	}
	if unsigned := receiveWithSettings(t, `"signatures":[]`).text; strings.Contains(unsigned, "Signature") {
		t.Errorf("an unsigned request has a signature:\n%s", unsigned)
	}
}

func TestSigningSecretDuringRotation(t *testing.T) {
	t.Parallel()
	for _, scheme := range signer.Schemes() {
		subscription := newTestSubscription(t, `"signatures":["`+string(scheme)+`"]`)
		getVerificationKey := func() string {
			if scheme == signer.Ed25519 {
				return subscription.PublicKey()
			}
			return subscription.Secrets.Current.Text
		}
		secrets := []string{getVerificationKey()}
		rotate := func(now time.Time, overlap time.Duration) {
			t.Helper()
			err := subscription.Secrets.Rotate(NewSecret(""), overlap, now)
			if subscription.Prepare(); err != nil {
				t.Fatal(err)
			}
			secrets = append(secrets, getVerificationKey())
		}
		expectValidSecrets := func(phase string, now time.Time, useCurrentSecret bool, expected ...int) {
			t.Helper()
			request := newRequestParser(t)(subscription.newRequest(t.Context(), paidEvent, 1, now, useCurrentSecret))
			if scheme.CarriesSeveral() && subscription.Secrets.Overlapping(now) {
				expected = []int{len(secrets) - 2, len(secrets) - 1}
			}
			for i, secret := range secrets {
				if got := request.isSignatureValid(scheme, secret, now); got != slices.Contains(expected, i) {
					t.Errorf("%s, %s: secret %d verifies: %v", scheme, phase, i, got)
				}
			}
		}

		rotate(signingTime, time.Hour)
		expectValidSecrets("in the overlap", signingTime, false, 0)
		expectValidSecrets("with useCurrentSecret", signingTime, true, 1)
		later := signingTime.Add(time.Hour)
		expectValidSecrets("after the overlap", later, false, 1)
		if subscription.OmitsCurrentSecret(signingTime) == scheme.CarriesSeveral() || subscription.OmitsCurrentSecret(later) {
			t.Errorf("%s: expected OmitsCurrentSecret only during the overlap of a single-signature scheme", scheme)
		}
		rotate(later, time.Minute)
		expectValidSecrets("in the second overlap", later, false, 1)
		rotate(later, 0)
		expectValidSecrets("after an immediate switch", later, false, 3)
	}
}

func TestRotateRejectsInvalidOverlap(t *testing.T) {
	t.Parallel()
	secrets := Secrets{Current: NewSecret("second"), Previous: NewSecret("first"), OverlapEndsAt: signingTime.Add(time.Second)}
	for overlap, expected := range map[time.Duration]apperr.Kind{time.Hour: apperr.Conflict, -time.Hour: apperr.Invalid, MaxOverlap + 1: apperr.Invalid} {
		appErr, ok := errors.AsType[*apperr.Error](secrets.Rotate(NewSecret("third"), overlap, signingTime))
		if !ok || appErr.Kind != expected || secrets.Current.Text != "second" {
			t.Errorf("overlap %v: got %v, expected kind %d and an unchanged secret", overlap, appErr, expected)
		}
	}
}

func TestGeneratedSecretsAreValidForEveryEncodingAndScheme(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"text", "hex", "base64"} {
		subscription := newTestSubscription(t, `"signatures":["id-bound","standard","ed25519"],"secret_encoding":"`+encoding+`"`)
		subscription.Secrets.Current = subscription.NewSecret("")
		if err := subscription.Validate(); err != nil {
			t.Errorf("%s: %v", encoding, err)
		}
	}
}
