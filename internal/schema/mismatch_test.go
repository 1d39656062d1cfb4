package schema

import (
	"strings"
	"testing"
)

func TestMismatchMessages(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct{ source, data, expected string }{
		{`{"maximum": 1000000}`, `2000000.5`, "got 2000000.5, expected a maximum of 1000000"},
		{`{"multipleOf": 0.01}`, `1.005`, "got 1.005, expected a multiple of 0.01"},
		{`{"minimum": 0}`, `-1e60`, "got -1e+60, expected a minimum of 0"},
		{`{"anyOf": [{"type": "string"}, {"properties": {"n": {"minimum": 1}}}]}`, `{"n": 0}`, "allowed alternatives (got object, want string; data.n: got 0, expected a minimum of 1)"},
		{`{"oneOf": [{"minimum": 0}, {"maximum": 9}]}`, `1`, "matches alternatives 1 and 2; expected exactly one"},
	} {
		compiled, err := Compile([]byte(testCase.source))
		if err != nil {
			t.Fatal(err)
		}
		if err := compiled.Validate("data", []byte(testCase.data)); err == nil || !strings.Contains(err.Error(), testCase.expected) {
			t.Errorf("%s with %s: got %v; expected %q", testCase.source, testCase.data, err, testCase.expected)
		}
	}
}
