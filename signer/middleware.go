package signer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// DefaultMaxBodyBytes fits Recapito's default maximum payload plus its envelope.
const DefaultMaxBodyBytes = 2 << 20

type messageKey struct{}

// FromContext returns the message that [Verifier.Middleware] verified, and whether there is one.
func FromContext(ctx context.Context) (Message, bool) {
	message, ok := ctx.Value(messageKey{}).(Message)
	return message, ok
}

// Middleware passes only verified requests to next, which can get the raw body and the event id from [FromContext]
// or read the request body as usual. It responds with 413 if the body is too large, and with 401 and the reason if
// verification fails. It panics if a secret is missing or invalid, so that misconfiguration is detected at startup.
//
// The id is safe to use for deduplication: if the scheme does not sign it, it must equal the id in the signed envelope,
// or the [BatchID] of a signed array of envelopes. NoEnvelope disables that check.
func (v Verifier) Middleware(next http.Handler) http.Handler {
	if _, err := v.decodeKeys(); err != nil {
		panic("signer: " + err.Error())
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, cmp.Or(v.MaxBodyBytes, DefaultMaxBodyBytes)))
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			http.Error(w, fmt.Sprintf("the body is larger than %d bytes", tooLarge.Limit), http.StatusRequestEntityTooLarge)
			return
		}
		if err != nil {
			http.Error(w, "the body could not be read", http.StatusBadRequest)
			return
		}
		message, err := v.Verify(r.Header, body)
		if err == nil {
			err = v.checkID(message)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), messageKey{}, message))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// checkID prevents a captured request from being replayed as a new event with a different id header.
func (v Verifier) checkID(message Message) error {
	if message.ID == "" {
		return fmt.Errorf("%w: the event's id", ErrMissingHeader)
	}
	if format := formats[v.getScheme()]; v.NoEnvelope || format.signs(idPart) {
		return nil
	}
	field := cmp.Or(v.IDField, "id")
	if id, ok := readBodyID(message.Body, field); !ok || id != message.ID {
		return fmt.Errorf("the id header differs from %q in the body; if the subscription sets body.envelope or body.id_field, the verifier needs NoEnvelope or IDField", field)
	}
	return nil
}

// readBodyID returns the id in an envelope, or the BatchID of an array of envelopes.
func readBodyID(body []byte, field string) (id string, ok bool) {
	var envelope map[string]json.RawMessage
	if json.Unmarshal(body, &envelope) == nil {
		err := json.Unmarshal(envelope[field], &id)
		return id, err == nil
	}
	var envelopes []map[string]json.RawMessage
	if json.Unmarshal(body, &envelopes) != nil {
		return "", false
	}
	ids := make([]string, len(envelopes))
	for i := range envelopes {
		if json.Unmarshal(envelopes[i][field], &ids[i]) != nil {
			return "", false
		}
	}
	return BatchID(ids), true
}
