package signer_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/recapito/recapito/signer"
)

func TestMiddleware(t *testing.T) {
	t.Parallel()
	const envelope = `{"data": {"id": 7}, "id": "evt"}`
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := signer.FromContext(r.Context())
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%s|%s|%s", message.ID, message.Body, body)
	})
	for name, test := range map[string]struct {
		verifier signer.Verifier
		body     string
		change   func(http.Header)
		expected int
	}{
		"valid":                         {body: envelope, expected: 200},
		"at the limit":                  {verifier: signer.Verifier{MaxBodyBytes: int64(len(envelope))}, body: envelope, expected: 200},
		"over the limit":                {verifier: signer.Verifier{MaxBodyBytes: int64(len(envelope) - 1)}, body: envelope, expected: 413},
		"unsigned":                      {body: envelope, change: func(h http.Header) { h.Del("X-Webhook-Signature") }, expected: 401},
		"mismatched id header":          {body: envelope, change: func(h http.Header) { h.Set("X-Webhook-Id", "other") }, expected: 401},
		"without an id":                 {verifier: signer.Verifier{NoEnvelope: true}, body: `1`, change: func(h http.Header) { h.Del("X-Webhook-Id") }, expected: 401},
		"custom id field":               {verifier: signer.Verifier{IDField: "eventId"}, body: `{"eventId": "evt"}`, expected: 200},
		"no envelope, NoEnvelope unset": {body: `{"id": "order-7"}`, expected: 401},
		"no envelope":                   {verifier: signer.Verifier{NoEnvelope: true}, body: `{"id": "order-7"}`, expected: 200},
		"no envelope, id signed":        {verifier: signer.Verifier{Scheme: signer.Standard}, body: `[]`, expected: 200},
		"renamed header": {
			verifier: signer.Verifier{Headers: signer.Headers{Signature: "acme-sig"}}, body: envelope, expected: 200,
			change: func(h http.Header) { h.Set("Acme-Sig", h.Get("X-Webhook-Signature")); h.Del("X-Webhook-Signature") },
		},
	} {
		verifier := test.verifier
		if verifier.Scheme == "" {
			verifier.Scheme = signer.Timestamped
		}
		pair := newKeyPair(t, verifier.Scheme, newSeededRand())
		verifier.Secrets, verifier.Now = []string{pair.secret}, newVerifierAt(signingTime, "").Now

		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(test.body))
		request.Header = buildSignedHeader(verifier.Scheme, signer.Message{ID: "evt", Timestamp: signingTime, Body: []byte(test.body)}, pair.key)
		if test.change != nil {
			test.change(request.Header)
		}
		response := httptest.NewRecorder()
		verifier.Middleware(echo).ServeHTTP(response, request)
		if reached := response.Body.String() == "evt|"+test.body+"|"+test.body; response.Code != test.expected || reached != (test.expected == 200) {
			t.Errorf("%s: got %d %s, expected %d", name, response.Code, response.Body, test.expected)
		}
	}
}

func TestMiddlewareChecksBatchID(t *testing.T) {
	t.Parallel()
	const body = `[{"data": 1, "id": "a"}, {"data": 2, "id": "b"}]`
	pair := newKeyPair(t, signer.Timestamped, newSeededRand())
	handler := newVerifierAt(signingTime, signer.Timestamped, pair.secret).Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for id, expected := range map[string]int{
		"batch_911169ddaaf146aff539f58c26c489af": 200, // printf 'a\nb\n' | sha256sum
		"a":                                      401,
		signer.BatchID([]string{"a"}):            401,
		signer.BatchID([]string{"ab"}):           401,
		signer.BatchID([]string{"a", "b", "c"}):  401,
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(body))
		request.Header = buildSignedHeader(signer.Timestamped, signer.Message{ID: id, Timestamp: signingTime, Body: []byte(body)}, pair.key)
		response := httptest.NewRecorder()
		if handler.ServeHTTP(response, request); response.Code != expected {
			t.Errorf("id %s: got %d %s, expected %d", id, response.Code, response.Body, expected)
		}
	}
}

func TestMiddlewarePanicsOnEmptySecret(t *testing.T) {
	t.Parallel()
	defer func() {
		if recover() == nil {
			t.Error("expected Middleware to panic on an empty secret")
		}
	}()
	signer.Verifier{Secrets: []string{""}}.Middleware(http.NotFoundHandler())
}
