package schema

import (
	jsonv1 "encoding/json"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// assertions holds the checks that the library makes before its format callback: a boolean schema, type, const and
// enum. Making them in the callback counts their steps, and replaces the library's linear search of an enum.
type assertions struct {
	keywords  *jsonschema.Schema // has only those checks
	typeNames []string
	keySets   []map[string]bool // one each for const and enum; see appendKey
}

// extractAssertions removes the checks from subschema and returns them.
func extractAssertions(subschema *jsonschema.Schema) *assertions {
	keywords := &jsonschema.Schema{Bool: subschema.Bool, Types: subschema.Types, Const: subschema.Const, Enum: subschema.Enum}
	subschema.Bool, subschema.Types, subschema.Const, subschema.Enum = nil, nil, nil, nil
	a := &assertions{keywords: keywords}
	if keywords.Types != nil {
		a.typeNames = keywords.Types.ToStrings()
	}
	if keywords.Const != nil {
		a.keySets = append(a.keySets, newKeySet(*keywords.Const))
	}
	if keywords.Enum != nil {
		a.keySets = append(a.keySets, newKeySet(keywords.Enum.Values...))
	}
	return a
}

func (a *assertions) validate(value any) error {
	if a.keywords.Bool != nil && !*a.keywords.Bool || !a.matchesType(value) || !a.matchesKeySets(value) {
		return &assertionError{a.keywords, value}
	}
	return nil
}

func (a *assertions) matchesType(value any) bool {
	if len(a.typeNames) == 0 || slices.Contains(a.typeNames, getTypeName(value)) {
		return true
	}
	number, isNumber := value.(jsonv1.Number)
	return isNumber && slices.Contains(a.typeNames, "integer") && !strings.Contains(normalizeNumber(number), "/")
}

func (a *assertions) matchesKeySets(value any) bool {
	if len(a.keySets) == 0 {
		return true
	}
	key := appendKey(nil, value)
	return !slices.ContainsFunc(a.keySets, func(keys map[string]bool) bool { return !keys[string(key)] })
}

// assertionError carries a mismatch through the library's format callback.
type assertionError struct {
	keywords *jsonschema.Schema
	value    any
}

func (*assertionError) Error() string { return "value does not match type, const or enum" }

// toMismatch has the library repeat the check, to get its description of the error.
func (e *assertionError) toMismatch() (*jsonschema.ValidationError, bool) {
	return errors.AsType[*jsonschema.ValidationError](e.keywords.Validate(e.value))
}

func getTypeName(value any) string {
	switch value.(type) {
	case bool:
		return "boolean"
	case jsonv1.Number:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	default:
		return "null"
	}
}

func newKeySet(values ...any) map[string]bool {
	keys := make(map[string]bool, len(values))
	for _, value := range values {
		keys[string(appendKey(nil, value))] = true
	}
	return keys
}

// appendKey appends an encoding of value that is the same for two values exactly if JSON Schema considers them equal.
func appendKey(key []byte, value any) []byte {
	switch value := value.(type) {
	case bool:
		key = strconv.AppendBool(key, value)
	case jsonv1.Number:
		key = append(key, normalizeNumber(value)...)
	case string:
		key = strconv.AppendInt(append(key, '"'), int64(len(value)), 10)
		key = append(append(key, ':'), value...)
	case []any:
		key = append(key, '[')
		for _, element := range value {
			key = appendKey(key, element)
		}
		key = append(key, ']')
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = appendKey(appendKey(key, name), value[name])
		}
		key = append(key, '}')
	}
	return append(key, ',')
}

// normalizeNumber returns number as an integer or a reduced fraction, so that 1, 1.0 and 10e-1 are equal.
func normalizeNumber(number jsonv1.Number) string {
	text := number.String()
	if text != "-0" && !strings.ContainsAny(text, ".eE") {
		return text
	}
	if fraction, ok := new(big.Rat).SetString(text); ok {
		return fraction.RatString()
	}
	return text
}
