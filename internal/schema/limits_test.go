package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/apperr"
)

// formatList returns a JSON array of count elements. format may refer to the element's index as %[1]d.
func formatList(format string, count int) string {
	elements := make([]string, count)
	for i := range elements {
		elements[i] = strings.ReplaceAll(format, "%[1]d", strconv.Itoa(i))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func TestCheckLimits(t *testing.T) {
	t.Parallel()
	for source, expected := range map[string]string{
		`{"allOf": ` + formatList(`{}`, 40_000) + `}`:                                                 "has 40001 objects and booleans; expected at most 5000",
		`{"anyOf": ` + formatList(`true`, 5000) + `}`:                                                 "has 5001 objects",
		`{"$ref": "#/default", "default": {"allOf": ` + formatList(`{}`, 5000) + `}}`:                 "has 5002 objects",
		`{"$defs": {"` + strings.Repeat("a", 2000) + `": {"allOf": ` + formatList(`{}`, 1000) + `}}}`: "JSON pointers total",
		nestJSON(`{"not":`, `{}`, `}`, 128):                                                           "129 levels deep; expected at most 128",
		`{"allOf": ` + formatList(`{}`, 4999) + `, "enum": ` + formatList(`%[1]d`, 20_000) + `}`:      "",
	} {
		err := CheckLimits([]byte(source))
		appErr, ok := errors.AsType[*apperr.Error](err)
		if (err == nil) != (expected == "") || err != nil && (!ok || appErr.Code != "schema_too_large" || !strings.Contains(appErr.Detail, expected)) {
			t.Errorf("%.60s: got %v; expected %q", source, err, expected)
		}
	}
}

func TestStoredSchemaOverLimitsStillCompiles(t *testing.T) {
	t.Parallel()
	expectCode(t, mustCompile(t, `{"type": "null", "enum": [null], "examples": `+formatList(`{}`, 6000)+`}`), `1`, "schema_mismatch")
}

func TestBudgetCountsChecksThatDoNotDescend(t *testing.T) {
	t.Parallel()
	numbers, objects := formatList(`1`, 2000), formatList(`{}`, 2000)
	longString := `"` + strings.Repeat("a", 100_000) + `"`
	for source, data := range map[string]string{
		`{"items": {"allOf": ` + formatList(`true`, 500) + `}}`:               numbers,
		`{"items": {"anyOf": ` + formatList(`false`, 500) + `}}`:              numbers,
		`{"items": {"anyOf": ` + formatList(`{"type": "string"}`, 500) + `}}`: numbers,
		`{"items": {"oneOf": ` + formatList(`{"const": %[1]d}`, 500) + `}}`:   numbers,
		`{"items": {"required": ` + formatList(`"%[1]d"`, 2000) + `}}`:        objects,
		`{"allOf": ` + formatList(`{"maxLength": 200000}`, 500) + `}`:         longString,
		`{"anyOf": ` + formatList(`{"enum": [[%[1]d]]}`, 500) + `}`:           "[" + numbers + "]",
		`{"allOf": ` + formatList(`{"uniqueItems": true}`, 500) + `}`:         "[0," + numbers + "]",
	} {
		expectCode(t, mustCompile(t, source), data, "schema_too_costly")
	}
}

func TestBudgetCountsReferenceChains(t *testing.T) {
	t.Parallel()
	source := `{"items": {"$ref": "#/$defs/0"}, "$defs": {`
	for i := range 500 {
		source += fmt.Sprintf(`"%d": {"$ref": "#/$defs/%d"},`, i, i+1)
	}
	compiled := mustCompile(t, source+`"500": true}}`)
	expectCode(t, compiled, `[1]`, "")
	expectCode(t, compiled, formatList(`1`, 100), "schema_too_costly")
}

func TestLargeEnumOfCompositeValues(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, `{"items": {"enum": `+formatList(`{"a": [%[1]d], "b": ""}`, 4000)+`}}`)
	expectCode(t, compiled, formatList(`{"b": "", "a": [3999.0]}`, 10_000), "")
	for _, data := range []string{`[{"a": ["1"], "b": ""}]`, `[{"a": [1]}]`, `[{"a": [[1]], "b": ""}]`, `[{"a": [1], "b": null}]`} {
		expectCode(t, compiled, data, "schema_mismatch")
	}
}

func TestAssertionMessages(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ source, valid, invalid, expected string }{
		{`{"type": "integer"}`, `1.0`, `1.5`, "got number, want integer"},
		{`{"type": ["null", "boolean"]}`, `null`, `{}`, "got object, want null or boolean"},
		{`{"const": 0}`, `-0`, `"0"`, "value must be 0"},
		{`{"const": null}`, `null`, `false`, "value must be"},
		{`{"prefixItems": [true, false]}`, `[1]`, `[1, 2]`, "false schema"},
	} {
		compiled := mustCompile(t, test.source)
		expectCode(t, compiled, test.valid, "")
		if err := compiled.Validate("data", []byte(test.invalid)); !strings.Contains(fmt.Sprint(err), test.expected) {
			t.Errorf("%s, %s: got %v; expected %q", test.source, test.invalid, err, test.expected)
		}
	}
}
