package schema

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
)

func mustCompile(t *testing.T, source string) *Schema {
	t.Helper()
	compiled, err := Compile([]byte(source))
	if err != nil {
		t.Fatalf("Compile(%.200s): %v", source, err)
	}
	return compiled
}

// expectCode validates data and compares the error code; "" means valid.
func expectCode(t *testing.T, compiled *Schema, data, expected string) {
	t.Helper()
	err := compiled.Validate("data", []byte(data))
	appErr, ok := errors.AsType[*apperr.Error](err)
	if expected == "" && err != nil || expected != "" && (!ok || appErr.Code != expected) {
		t.Errorf("schema %.200s, data %.40s: got %v; expected code %q", compiled.source, data, err, expected)
	}
}

func nestJSON(prefix, innermost, suffix string, depth int) string {
	return strings.Repeat(prefix, depth) + innermost + strings.Repeat(suffix, depth)
}

func TestBudgetCoversEveryKeyword(t *testing.T) {
	t.Parallel()
	// The cost of this subschema doubles with each level of nested arrays. It is reachable only through the keyword under test.
	const exponential = `{"allOf": [{"items": {"$ref": "#/definitions/e"}}, {"items": {"$ref": "#/definitions/e"}}]}`
	const draft7, draft2019 = `"$schema": "http://json-schema.org/draft-07/schema#", `, `"$schema": "https://json-schema.org/draft/2019-09/schema", `
	arrays := nestJSON("[", "", "]", 20)
	data := map[bool]string{false: "[0," + arrays + "]", true: `{"a":` + arrays + "}"}
	for keywords, isObject := range map[string]bool{
		`"$ref": "#/definitions/e"`:                      false,
		`"$dynamicRef": "#/definitions/e"`:               false,
		draft2019 + `"$recursiveRef": "#/definitions/e"`: false,
		`"not": REF`:                    false,
		`"allOf": [REF]`:                false,
		`"anyOf": [REF]`:                false,
		`"oneOf": [REF]`:                false,
		`"if": REF`:                     false,
		`"if": true, "then": REF`:       false,
		`"if": false, "else": REF`:      false,
		`"items": REF`:                  false,
		`"prefixItems": [true, REF]`:    false,
		`"contains": REF`:               false,
		`"unevaluatedItems": REF`:       false,
		draft7 + `"items": REF`:         false,
		draft7 + `"items": [true, REF]`: false,
		draft7 + `"items": [true], "additionalItems": REF`:           false,
		`"properties": {"a": REF}`:                                   true,
		`"patternProperties": {"a": REF}`:                            true,
		`"additionalProperties": REF`:                                true,
		`"unevaluatedProperties": REF`:                               true,
		`"dependentSchemas": {"a": {"properties": {"a": REF}}}`:      true,
		draft7 + `"dependencies": {"a": {"properties": {"a": REF}}}`: true,
	} {
		source := "{" + strings.ReplaceAll(keywords, "REF", `{"$ref": "#/definitions/e"}`) + `, "definitions": {"e": ` + exponential + "}}"
		expectCode(t, mustCompile(t, source), data[isObject], "schema_too_costly")
	}
}

func TestValidatorIsReusableAfterExceedingBudget(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, `{"type": "array", "allOf": [{"items": {"$ref": "#"}}, {"items": {"$ref": "#"}}], "properties": {"a": false}}`)
	expectCode(t, compiled, nestJSON("[", "", "]", 60), "schema_too_costly")
	expectCode(t, compiled, "[[1]]", "schema_mismatch")
	expectCode(t, compiled, "[[]]", "")
}

func TestEnumComparesJSONValues(t *testing.T) {
	t.Parallel()
	for _, source := range []string{`{"enum": [1, "2", null, true]}`, `{"enum": [1, "2", null, true, [3]]}`} {
		compiled := mustCompile(t, source)
		for _, data := range []string{`1`, `1.0`, `10e-1`, `"2"`, `null`, `true`} {
			expectCode(t, compiled, data, "")
		}
		for _, data := range []string{`"1"`, `2`, `false`, `[]`, `{}`} {
			expectCode(t, compiled, data, "schema_mismatch")
		}
	}
	err := mustCompile(t, `{"items": {"enum": ["a", "b"]}}`).Validate("data", []byte(`["a", "c"]`))
	if expected := "data[1] does not match the event type's schema: value must be one of 'a', 'b'"; err == nil || err.Error() != expected {
		t.Errorf("got %v; expected %s", err, expected)
	}
}

func TestLargeEnumOverManyItems(t *testing.T) {
	t.Parallel()
	values := make([]string, 20_000)
	for i := range values {
		values[i] = fmt.Sprint(i)
	}
	compiled := mustCompile(t, `{"items": {"enum": [`+strings.Join(values, ",")+`]}}`)
	items := "[" + strings.Repeat("19999,", 80_000)
	expectCode(t, compiled, items+"0]", "")
	expectCode(t, compiled, items+"20000]", "schema_mismatch")
}

func TestFormatIsCheckedInDraft7(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, `{"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"}`)
	expectCode(t, compiled, `"2027-01-02"`, "")
	expectCode(t, compiled, `"tomorrow"`, "schema_mismatch")
}
