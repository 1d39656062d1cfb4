package strictjson

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Raw is the unmodified text of one JSON value that is well formed, valid UTF-8 and within MaxDepth. It may contain
// duplicate names and unpaired surrogate escapes, which RFC 8259 permits. The zero Raw is an absent value.
// A Raw shares memory with the input that it was decoded from.
type Raw struct{ text []byte }

// allowAnyValidJSON disables the library's checks that go beyond RFC 8259. validateEncoding has already checked the
// bytes, so AllowInvalidUTF8 admits only unpaired surrogate escapes.
var allowAnyValidJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ParseRaw validates text and returns it without surrounding white space.
func ParseRaw(text []byte) (Raw, error) {
	text, err := validateEncoding(text)
	if err != nil {
		return Raw{}, err
	}
	return parseValue(text, MaxDepth)
}

// Bytes returns the value's text, or nil if it is absent.
func (r Raw) Bytes() []byte { return r.text }

// parseValue checks that text is exactly one JSON value, nested at most maxDepth levels.
func parseValue(text []byte, maxDepth int) (Raw, error) {
	if exceedsDepth(text, maxDepth) {
		return Raw{}, newDepthError("")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), allowAnyValidJSON)
	if err := decoder.SkipValue(); err != nil {
		return Raw{}, translateError(text, err)
	}
	const whiteSpace = " \t\r\n"
	end := int(decoder.InputOffset())
	if rest := bytes.TrimLeft(text[end:], whiteSpace); len(rest) > 0 {
		return Raw{}, newSyntaxError(text, len(text)-len(rest), "unexpected data after the top-level value; send one JSON value")
	}
	return Raw{bytes.TrimLeft(text[:end:end], whiteSpace)}, nil
}

// DecodeRaw reads the next value as a Raw. It is for use in UnmarshalJSONFrom methods.
func DecodeRaw(in *jsontext.Decoder) (value Raw, err error) {
	err = unmarshalRaw(in, &value)
	return value, err
}

func unmarshalRaw(in *jsontext.Decoder, target *Raw) error {
	return json.UnmarshalDecode(in, (*rawDecoder)(target), allowAnyValidJSON)
}

// rawDecoder reads a Raw without copying it. That is safe only under json.Unmarshal, whose decoder returns slices of
// its input and not of a reusable buffer, so Raw itself does not implement json.UnmarshalerFrom.
type rawDecoder Raw

func (r *rawDecoder) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	value, err := in.ReadValue()
	if err != nil {
		return err
	}
	if exceedsDepth(value, MaxDepth) {
		return newDepthError(in.StackPointer())
	}
	r.text = slices.Clip(value)
	return nil
}

// exceedsDepth reports whether text nests objects and arrays more than limit levels deep.
func exceedsDepth(text []byte, limit int) bool {
	// Fast path: bytes.Count is vectorised, and few payloads contain more than limit opening brackets.
	if len(text) <= limit || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			if depth++; depth > limit {
				return true
			}
		case '}', ']':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		}
	}
	return false
}
