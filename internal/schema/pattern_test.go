package schema

import (
	"fmt"
	"strings"
	"testing"
)

func TestPatternsFollowECMA262(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ source, match, mismatch string }{
		{`^[\u0020-\u007E]+$`, "a b", "é"},
		{`^\uD83D\uDE00\u{1F600}$`, "😀😀", "😀"},
		{`^[^\uD800-\uDFFF\u0000]$`, "a", "\x00"},
		{`^\\u0020$`, `\u0020`, " "},
		{`^\u002E$`, ".", "a"},
		{`^\cJ[\b]\0\/$`, "\n\b\x00/", "cJ"},
		{`^\s[\s-]$`, "\u00A0-", "a-"},
		{`^[\s-a]$`, "-", "b"},
		{`^\S[\S]$`, "aé", "a\uFEFF"},
		{`^[\s\S][^]$`, "\n\n", "\n"},
		{`^(a[]|b)$`, "b", "a"},
		{`^.[.]$`, "a.", "\r."},
		{`^[[].$`, "[a", "[\r"},
		{`^\p{Script=Greek}\p{gc=Lu}\p{Letter}$`, "αAb", "aAb"},
		{`^(?<year>\d{4})\b`, "2027 ", "20271"},
		// RE2's own syntax
		{`(?is)^[[:alpha:].]\Q.\s\E.\z`, "A.\\s\n", "1.\\s\n"},
		{`^[^]]$`, "a", "]"},
	} {
		compiled, err := compilePattern(test.source)
		if err != nil || !compiled.MatchString(test.match) || compiled.MatchString(test.mismatch) {
			t.Errorf("%s: expected to match %q and not %q; error: %v", test.source, test.match, test.mismatch, err)
		}
	}
}

func TestPatternErrors(t *testing.T) {
	t.Parallel()
	compiled := mustCompile(t, `{"pattern": "^\\u0020$", "patternProperties": {"\\u0061": false}}`)
	expectCode(t, compiled, `{"a": 1}`, "schema_mismatch")
	if err := compiled.Validate("data", []byte(`"a"`)); !strings.Contains(fmt.Sprint(err), `u0020`) {
		t.Errorf("got %v; expected the pattern as it was written", err)
	}
	for _, source := range []string{`^(?!a)`, `(?<=a)b`, `(a)\1`} {
		if _, err := Compile(fmt.Appendf(nil, `{"pattern": %q}`, source)); !strings.Contains(fmt.Sprint(err), "lookaround and backreferences") {
			t.Errorf("%s: got %v; expected an error that names the unsupported feature", source, err)
		}
	}
}
