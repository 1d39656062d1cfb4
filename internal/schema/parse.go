package schema

import (
	"bytes"
	jsonv1 "encoding/json" // only for Number, the validator's type for exact numbers
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

var errNumberTooLarge = errors.New("number too large")

// parseJSON converts well-formed JSON to the library's value types, without loss of numeric precision.
func parseJSON(field string, text []byte) (any, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	value, err := parseValue(decoder)
	if errors.Is(err, errNumberTooLarge) {
		pointer := jsontext.Pointer("").AppendToken(field) + decoder.StackPointer()
		return nil, apperr.InvalidField(strictjson.FieldName(pointer), "is a number with too many digits, or too large an exponent, to check against a schema")
	}
	return value, err
}

func parseValue(decoder *jsontext.Decoder) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return parseObject(decoder)
	case '[':
		return parseArray(decoder)
	case '"':
		return token.String(), nil
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func parseObject(decoder *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		if object[name], err = parseValue(decoder); err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	return object, err
}

func parseArray(decoder *jsontext.Decoder) (any, error) {
	array := []any{}
	for decoder.PeekKind() != ']' {
		element, err := parseValue(decoder)
		if err != nil {
			return nil, err
		}
		array = append(array, element)
	}
	_, err := decoder.ReadToken()
	return array, err
}

// parseNumber rejects numbers far outside the range of float64. The library converts each number
// to a big.Rat, which takes tens of milliseconds for 1e999999.
func parseNumber(text string) (any, error) {
	const maxDigits, maxExponentDigits = 1000, 3
	exponent := ""
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		exponent = strings.TrimLeft(text[e+1:], "+-0")
	}
	if len(text) > maxDigits || len(exponent) > maxExponentDigits {
		return nil, errNumberTooLarge
	}
	return jsonv1.Number(text), nil
}
