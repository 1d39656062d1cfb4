// Package strictjson decodes JSON request bodies. It rejects unknown and duplicate fields, and reports each failure
// as an *apperr.Error with the field or position and the cause.
package strictjson

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the maximum nesting depth of a free-form value, such as an event's data.
const MaxDepth = 512

// maxBodyDepth adds the 3 levels of the deepest enclosing structure: {"events": [{"data": …}]}.
const maxBodyDepth = MaxDepth + 3

var decodeOptions = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(unmarshalTime), json.UnmarshalFromFunc(unmarshalRaw))),
)

// Decode unmarshals body into target. Fields that are absent from body keep their values.
// It validates the syntax first, so that a truncated body is reported as truncated and not as an invalid field.
func Decode(body []byte, target any) error {
	body, err := validateEncoding(body)
	if err != nil {
		return err
	}
	if _, err := parseValue(body, maxBodyDepth); err != nil {
		return err
	}
	return translateError(body, unmarshalNonNull(body, target))
}

// DecodeSinglePass is Decode without the separate syntax pass, for large bodies on hot paths. It stops at the first
// error in document order. The free-form fields of target must be of type Raw, which enforces MaxDepth.
func DecodeSinglePass(body []byte, target any) error {
	body, err := validateEncoding(body)
	if err != nil {
		return err
	}
	err = unmarshalNonNull(body, target)
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, jsontext.ErrDuplicateName) {
		if _, err := parseValue(body, maxBodyDepth); err != nil {
			return err
		}
		// Apart from duplicate names, this is the only input that parseValue accepts and json.Unmarshal rejects.
		return newFieldError(syntaxErr.JSONPointer, `contains an unpaired \u surrogate`)
	}
	return translateError(body, err)
}

// unmarshalNonNull rejects a top-level null, which json.Unmarshal would accept as the zero value.
func unmarshalNonNull(body []byte, target any) error {
	if err := json.Unmarshal(body, target, decodeOptions); err != nil || jsontext.Value(body).Kind() != 'n' {
		return err
	}
	return newKindError("", kindNames['{'], 'n')
}

// DecodeObject decodes the next value into the struct that target points to, and rejects null.
// It is for use in UnmarshalJSONFrom methods.
func DecodeObject(in *jsontext.Decoder, target any) error {
	kind := in.PeekKind()
	if err := json.UnmarshalDecode(in, target); err != nil || kind != 'n' {
		return err
	}
	return newKindError(in.StackPointer(), kindNames['{'], kind)
}

// DecodeArray calls decodeElement to consume each element of the next value, which must be an array or null.
// It lets an UnmarshalJSONFrom method enforce a length limit before the whole array is in memory.
func DecodeArray(in *jsontext.Decoder, decodeElement func() error) error {
	token, err := in.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if token.Kind() != '[' {
		return newKindError(in.StackPointer(), kindNames['['], token.Kind())
	}
	for in.PeekKind() != ']' {
		if err := decodeElement(); err != nil {
			return err
		}
	}
	_, err = in.ReadToken()
	return err
}

// NonEmpty is an optional string that must not be "" when present.
// Use it for filters, where an unset shell variable would otherwise select everything.
type NonEmpty string

var errEmpty = errors.New("must not be empty; set a value or omit the field")

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *NonEmpty) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errEmpty
	}
	*s = NonEmpty(text)
	return nil
}

// NotNull is an optional value that must not be null when present.
// Use it for conditions that restrict a request, where an unset variable would otherwise remove the restriction.
type NotNull[T any] struct{ Value T }

var errNull = errors.New("must not be null; set a value or omit the field")

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (n *NotNull[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == 'n' {
		return errNull
	}
	return json.UnmarshalDecode(in, &n.Value)
}

// MergePatch applies an RFC 7396 patch to target. Both must be valid JSON.
// It reparses the patch at each nesting level, so limit the patch's depth with Decode first.
func MergePatch(target, patch jsontext.Value) (jsontext.Value, error) {
	patch = bytes.TrimPrefix(patch, byteOrderMark)
	if patch.Kind() != '{' {
		return patch, nil
	}
	var changes map[string]jsontext.Value
	if err := json.Unmarshal(patch, &changes); err != nil {
		return nil, err
	}
	merged := map[string]jsontext.Value{}
	if target.Kind() == '{' {
		if err := json.Unmarshal(target, &merged); err != nil {
			return nil, err
		}
	}
	for name, change := range changes {
		if change.Kind() == 'n' {
			delete(merged, name)
			continue
		}
		value, err := MergePatch(merged[name], change)
		if err != nil {
			return nil, err
		}
		merged[name] = value
	}
	return json.Marshal(merged)
}

var byteOrderMark = []byte("\uFEFF")

// validateEncoding strips a byte-order mark, and rejects a body that is blank or not UTF-8.
func validateEncoding(body []byte) ([]byte, error) {
	body = bytes.TrimPrefix(body, byteOrderMark)
	if !utf8.Valid(body) {
		return nil, newEncodingError(body)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, errEmptyBody
	}
	return body, nil
}
