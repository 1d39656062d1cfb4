package cli

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/jsonindex"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

// A candidate is a value with one possible mistake reverted. The first candidate of a list is the unmodified value.
type candidate[T any] struct {
	value   T
	mistake string
}

func buildBodyCandidates(body []byte) []candidate[[]byte] {
	trimmed := bytes.TrimSpace(body)
	candidates := []candidate[[]byte]{
		{body, ""},
		{trimmed, "whitespace was added around the body, such as an editor's trailing newline"},
		{slices.Concat(trimmed, []byte("\n")), "the body's trailing newline was removed"},
		{bytes.ReplaceAll(trimmed, []byte("\r\n"), []byte("\n")), "the body's line endings were changed to CRLF"},
		{bytes.ReplaceAll(trimmed, []byte("\r"), []byte("\n")), "the body's line endings were changed to CR"},
	}
	// Recapito's envelope is compact with sorted keys; data keeps the formatting of the publisher's JSON library.
	const reserialized = "the body was parsed and re-serialized, which changed its bytes"
	if isJSON(trimmed) {
		candidates = append(candidates, candidate[[]byte]{jsonindex.AppendCanonical(nil, trimmed), reserialized})
		for _, style := range jsonStyles {
			if rewritten, err := jsontext.AppendFormat(nil, trimmed, style...); err == nil {
				candidates = append(candidates, candidate[[]byte]{rewritten, reserialized})
			}
			if envelope, ok := rewriteEnvelope(trimmed, style); ok {
				candidates = append(candidates, candidate[[]byte]{envelope, reserialized})
			}
		}
	}
	return slices.CompactFunc(candidates, func(a, b candidate[[]byte]) bool { return bytes.Equal(a.value, b.value) })
}

func isJSON(text jsontext.Value) bool { return text.IsValid(eventJSONOptions...) }

var jsonStyles = [][]jsontext.Options{
	{jsontext.PreserveRawStrings(true)},
	{}, // minimal escaping
	{jsontext.EscapeForHTML(true)},
	{jsontext.PreserveRawStrings(true), jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)},
	{jsontext.PreserveRawStrings(true), jsontext.WithIndent("  ")},
}

// rewriteEnvelope encodes body as Recapito would, with data formatted in style. It returns false if body is neither
// an envelope nor a batch of them.
func rewriteEnvelope(body []byte, style []jsontext.Options) ([]byte, bool) {
	var batch []jsontext.Value
	if json.Unmarshal(body, &batch) != nil || len(batch) == 0 {
		return rewriteSingleEnvelope(body, style)
	}
	envelopes := make([][]byte, len(batch))
	for i := range batch {
		var ok bool
		if envelopes[i], ok = rewriteSingleEnvelope(batch[i], style); !ok {
			return nil, false
		}
	}
	return slices.Concat([]byte("["), bytes.Join(envelopes, []byte(",")), []byte("]")), true
}

func rewriteSingleEnvelope(body []byte, style []jsontext.Options) ([]byte, bool) {
	var envelope struct {
		Data      jsontext.Value    `json:"data"`
		Type      *string           `json:"type"`
		Timestamp *string           `json:"timestamp"`
		Other     map[string]string `json:",embed"` // the id, under the subscription's body.id_field
	}
	if json.Unmarshal(body, &envelope) != nil || envelope.Data == nil || envelope.Type == nil || envelope.Timestamp == nil || len(envelope.Other) != 1 {
		return nil, false
	}
	idField := slices.Collect(maps.Keys(envelope.Other))[0]
	data, _ := jsontext.AppendFormat(nil, envelope.Data, style...) // Unmarshal has validated it
	event := webhook.Event{ID: envelope.Other[idField], Type: *envelope.Type, Timestamp: *envelope.Timestamp, Data: data}
	return webhook.BodyFormat{Envelope: true, IDField: idField}.Encode(&event), true
}

func buildKeyCandidates(verifier signer.Verifier) []candidate[signer.Verifier] {
	edited := func(edit func(string) string) signer.Verifier {
		v := verifier
		v.Secrets = nil
		for _, secret := range verifier.Secrets {
			v.Secrets = append(v.Secrets, edit(secret))
		}
		return v
	}
	candidates := []candidate[signer.Verifier]{
		{verifier, ""},
		{edited(func(s string) string { return strings.Trim(s, " \t\r\n\"'") }), "the secret has leading or trailing whitespace or quotes"},
		{edited(func(s string) string { return signer.SecretPrefix + s }), "the secret is missing its prefix " + signer.SecretPrefix},
		{edited(func(s string) string { return s + "=" }), "the secret is missing its trailing ="},
	}
	for _, encoding := range []signer.Encoding{signer.TextSecret, signer.HexSecret, signer.Base64Secret} {
		v := verifier
		v.Encoding = encoding
		candidates = append(candidates, candidate[signer.Verifier]{v, fmt.Sprintf("the secret must be decoded with --secret-encoding %s", encoding)})
	}
	return candidates
}
