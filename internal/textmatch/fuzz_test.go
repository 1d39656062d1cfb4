package textmatch

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// FuzzMatchJSON compares the matcher with strings.Contains on the string that encoding/json decodes.
func FuzzMatchJSON(f *testing.F) {
	f.Add("CAFÉ 😀", `"a caf\u00e9 \ud83d\ude00"`)
	f.Add("a\\n/", `"A\\n\/"`)
	f.Add("[z", `"@AZ[Z{ΟΔΟΣ"`)
	f.Add("\xff", "\\u12\xc3\\")
	f.Fuzz(func(t *testing.T, query, document string) {
		matcher := New(query)
		got := matcher.MatchJSON([]byte(document))
		var decoded string
		if !utf8.ValidString(query+" "+document) || json.Unmarshal([]byte(document), &decoded) != nil {
			return
		}
		contains := func(text string) bool {
			return strings.Contains(foldCase(text, matcher.isASCII), foldCase(query, false))
		}
		before, after := document[:strings.IndexByte(document, '"')+1], document[max(strings.LastIndexByte(document, '"'), 0):]
		if expected := contains(document) || contains(before+decoded+after); got != expected {
			t.Errorf("MatchJSON(%q) for %q = %v, expected %v", document, query, got, expected)
		}
	})
}

func foldCase(text string, isASCIIOnly bool) string {
	return strings.Map(func(r rune) rune {
		if isASCIIOnly && r >= utf8.RuneSelf {
			return r
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, text)
}
