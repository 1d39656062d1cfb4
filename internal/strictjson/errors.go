package strictjson

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
)

var errEmptyBody = apperr.New(apperr.Malformed, "malformed_json", "the body is empty; send JSON")

var trailingComma = regexp.MustCompile(`^,\s*[}\]]`)

var kindNames = map[jsontext.Kind]string{
	'n': "null", 'f': "false", 't': "true", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

// translateError converts the JSON library's errors, which refer to Go types, to *apperr.Error.
func translateError(body []byte, err error) error {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		return appErr
	}
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return translateSyntaxError(body, syntaxErr)
	}
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok {
		return translateSemanticError(semanticErr)
	}
	return err
}

func translateSyntaxError(body []byte, err *jsontext.SyntacticError) error {
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return newDuplicateFieldError(err.JSONPointer)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return newSyntaxError(body, len(body), "unexpected end of input; a closing quote or bracket is missing")
	case trailingComma.Match(body[min(int(err.ByteOffset), len(body)):]):
		return newSyntaxError(body, int(err.ByteOffset), "trailing comma; remove it")
	default:
		return newSyntaxError(body, int(err.ByteOffset), err.Err.Error())
	}
}

func translateSemanticError(err *json.SemanticError) error {
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return newUnknownFieldError(err.JSONPointer, listFieldNames(err.GoType))
	case errors.Is(err, errEmpty), errors.Is(err, errNull), errors.Is(err, errInvalidTime):
		return newFieldError(err.JSONPointer, err.Err.Error())
	case errors.Is(err, strconv.ErrRange):
		return newFieldError(err.JSONPointer, "is out of range")
	case err.Err != nil && err.GoType.Kind() != reflect.String:
		return newFieldError(err.JSONPointer, "must be "+describeType(err.GoType))
	default:
		return newKindError(err.JSONPointer, describeType(err.GoType), err.JSONKind)
	}
}

// describeType returns the JSON type or format that t accepts.
func describeType(t reflect.Type) string {
	switch {
	case t.Name() == "Duration": // webhook.Duration; this package does not import the domain types
		return DurationFormatHint
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "an object"
	default:
		return "an integer"
	}
}

func listFieldNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func newKindError(pointer jsontext.Pointer, expected string, got jsontext.Kind) error {
	return newFieldError(pointer, "must be "+expected+", not "+kindNames[got])
}

func newFieldError(pointer jsontext.Pointer, detail string) *apperr.Error {
	field := FieldName(pointer)
	appErr := apperr.InvalidField(cmp.Or(field, "the body"), "%s", detail)
	appErr.Field = field
	return appErr
}

func newUnknownFieldError(pointer jsontext.Pointer, known []string) error {
	appErr := newFieldError(pointer, "is not a known field; "+SuggestName(pointer.LastToken(), known))
	appErr.Code = "unknown_field"
	return appErr
}

// SuggestName returns the hint for an unknown-name error: the closest known name, or else the list of known names.
func SuggestName(name string, known []string) string {
	normalizer := strings.NewReplacer("_", "", "-", "", " ", "", "s", "")
	for _, candidate := range known {
		if normalizer.Replace(strings.ToLower(name)) == normalizer.Replace(candidate) {
			return "did you mean " + candidate + "?"
		}
	}
	if len(known) == 0 {
		return "this request accepts none"
	}
	return "use " + strings.Join(known, ", ")
}

func newDuplicateFieldError(pointer jsontext.Pointer) error {
	appErr := newFieldError(pointer, "appears twice; remove the duplicate")
	appErr.Kind, appErr.Code = apperr.Malformed, "repeated_field"
	return appErr
}

func newDepthError(pointer jsontext.Pointer) error {
	appErr := newFieldError(pointer, "nests deeper than the limit of "+strconv.Itoa(MaxDepth)+" levels")
	appErr.Kind, appErr.Code = apperr.Malformed, "too_deep"
	return appErr
}

func newEncodingError(body []byte) error {
	offset := 0
	for {
		char, size := utf8.DecodeRune(body[offset:])
		if char == utf8.RuneError && size <= 1 {
			break
		}
		offset += size
	}
	appErr := newSyntaxError(body, offset, "this byte is not UTF-8; send the text as UTF-8, uncompressed")
	appErr.Code = "invalid_utf8"
	return appErr
}

func newSyntaxError(body []byte, offset int, cause string) *apperr.Error {
	before := body[:min(offset, len(body))]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return apperr.New(apperr.Malformed, "malformed_json", "the JSON is not valid at line %d, column %d: %s", line, column, cause)
}

// FieldName formats the pointer /events/3/type as events[3].type, truncated to 200 bytes.
func FieldName(pointer jsontext.Pointer) string {
	const maxLength = 200
	var name strings.Builder
	for token := range pointer.Tokens() {
		switch _, err := strconv.ParseUint(token, 10, 32); {
		case name.Len() == 0:
			name.WriteString(token)
		case err == nil:
			name.WriteString("[" + token + "]")
		default:
			name.WriteString("." + token)
		}
	}
	if name.Len() > maxLength {
		return strings.ToValidUTF8(name.String()[:maxLength], "") + "…"
	}
	return name.String()
}
