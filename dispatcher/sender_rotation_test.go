package dispatcher_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

const oldSecret, newSecret = "the secret before", "the secret after"

// startRotatingReceiver returns a receiver that verifies with the stored secret, and its subscription in an overlap.
func startRotatingReceiver(t *testing.T, scheme signer.Scheme, secret *atomic.Pointer[string], validStatus, invalidStatus int) (*countingServer, *webhook.Subscription) {
	t.Helper()
	server := startCountingServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := (signer.Verifier{Scheme: scheme, Secrets: []string{*secret.Load()}}).Verify(r.Header, body); err != nil {
			w.WriteHeader(invalidStatus)
			return
		}
		w.WriteHeader(validStatus)
	})
	return server, newSubscription(t, server.URL, func(sub *webhook.Subscription) {
		sub.Signatures = []string{string(scheme)}
		sub.Secrets = webhook.Secrets{Current: webhook.NewSecret(newSecret), Previous: webhook.NewSecret(oldSecret), OverlapEndsAt: time.Now().Add(time.Hour)}
	})
}

func TestSendTriesOtherSecretAfterAnyFailureStatus(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		scheme                                     signer.Scheme
		receiverSecret                             string
		validStatus, invalidStatus, expectedStatus int
		expectedRequests                           int64
	}{
		"old secret":                     {signer.Timestamped, oldSecret, 200, 401, 200, 1},
		"new secret, 400":                {signer.Timestamped, newSecret, 200, 400, 200, 2},
		"new secret, 401":                {signer.Hex, newSecret, 200, 401, 200, 2},
		"new secret, 404":                {signer.GitHub, newSecret, 200, 404, 200, 2},
		"new secret, 500":                {signer.Timestamped, newSecret, 200, 500, 200, 2},
		"new secret, handler fails":      {signer.Timestamped, newSecret, 500, 401, 500, 2},
		"new secret, gone":               {signer.Timestamped, newSecret, 410, 500, 410, 2},
		"old secret, invalid event":      {signer.Timestamped, oldSecret, 400, 401, 400, 2},
		"old secret, handler fails":      {signer.Timestamped, oldSecret, 500, 401, 500, 2},
		"old secret, throttled":          {signer.Timestamped, oldSecret, 429, 401, 429, 1},
		"unknown secret":                 {signer.Timestamped, "another", 200, 401, 401, 2},
		"two signatures":                 {signer.Stripe, newSecret, 200, 401, 200, 1},
		"two signatures, unknown secret": {signer.Stripe, "another", 200, 401, 401, 1},
	} {
		var secret atomic.Pointer[string]
		secret.Store(&test.receiverSecret)
		server, sub := startRotatingReceiver(t, test.scheme, &secret, test.validStatus, test.invalidStatus)
		got := newLoopbackSender(t).Send(t.Context(), sub, testEvent, 1)
		if got.StatusCode != test.expectedStatus || server.requests.Load() != test.expectedRequests {
			t.Errorf("%s: got %+v after %d requests", name, got, server.requests.Load())
		}
	}
}

func TestSendStartsWithSecretThatLastWorked(t *testing.T) {
	t.Parallel()
	type step struct {
		receiverSecret   string
		expectedStatus   int
		expectedRequests int64
	}
	for invalidStatus, steps := range map[int][]step{
		401: {{oldSecret, 200, 1}, {newSecret, 200, 2}, {newSecret, 200, 1}, {oldSecret, 200, 2}, {oldSecret, 200, 1}},
		429: {{newSecret, 429, 1}, {newSecret, 200, 1}},
	} {
		var secret atomic.Pointer[string]
		server, sub := startRotatingReceiver(t, signer.Timestamped, &secret, 200, invalidStatus)
		sender := newLoopbackSender(t)
		for i, step := range steps {
			secret.Store(&step.receiverSecret)
			got := sender.Send(t.Context(), sub, testEvent, 1)
			if count := server.requests.Swap(0); got.StatusCode != step.expectedStatus || count != step.expectedRequests {
				t.Errorf("status %d, step %d: got %d after %d requests, expected %+v", invalidStatus, i, got.StatusCode, count, step)
			}
		}
	}
}
