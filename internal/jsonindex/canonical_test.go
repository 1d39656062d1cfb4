package jsonindex

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var canonicalForms = map[string]string{
	` {"z": 1,"a":[9007199254740993, 1.10,-0,1E+2],"s":"<a>&\u00e9é"} `: `{"a":[9007199254740993,1.10,-0,1E+2],"s":"<a>&\u00e9é","z":1}`,
	"[ {\"b\" : {\"y\":null,\r\n\t\"x\":true}, \"a\":{ }}, [ ] ]":       `[{"a":{},"b":{"x":true,"y":null}},[]]`,
	`{"b":"ends in \\","a":"a \"quote\", {and} [more]: "}`:              `{"a":"a \"quote\", {and} [more]: ","b":"ends in \\"}`,
	`{"\u0062":1,"a":2,"B":3,"":4}`:                                     `{"":4,"B":3,"a":2,"\u0062":1}`,
	`{"😀":1,"～":2}`:                                                     `{"～":2,"😀":1}`, // by UTF-16 units, the emoji would be first
	`{"a":2,"A":0,"a":1}`:                                               `{"A":0,"a":2,"a":1}`,
	`{"b\ud83d":"\ud83d","a\ud83d":1}`:                                  `{"a\ud83d":1,"b\ud83d":"\ud83d"}`,
	` 1.0 `:                                                             `1.0`,
	`"a b"`:                                                             `"a b"`,
}

func TestAppendCanonical(t *testing.T) {
	t.Parallel()
	for text, expected := range canonicalForms {
		if got := string(AppendCanonical([]byte("x"), []byte(text))); got != "x"+expected {
			t.Errorf("%s\n got %s\nexpected x%s", text, got, expected)
		}
	}
}

func buildNestedJSON(depth int, before, after string) []byte {
	return []byte(strings.Repeat(before, depth) + `"` + strings.Repeat("x", 1<<20) + `"` + strings.Repeat(after, depth))
}

func TestAppendCanonicalSortsAtEveryDepth(t *testing.T) {
	t.Parallel()
	if !bytes.Equal(AppendCanonical(nil, buildNestedJSON(512, `{"z":0, "a":`, `}`)), buildNestedJSON(512, `{"a":`, `,"z":0}`)) {
		t.Error("the members of a document nested 512 levels deep are not sorted")
	}
}

// FuzzAppendCanonical compares with the JSON library, which uses the same order for names within the BMP but copies at each level.
func FuzzAppendCanonical(f *testing.F) {
	for text := range canonicalForms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := AppendCanonical(nil, text)
		expected, err := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(true))
		beyondBMP := bytes.ContainsFunc(text, func(r rune) bool { return r > 0xffff }) || bytes.Contains(bytes.ToLower(text), []byte(`\ud`))
		if err == nil && !beyondBMP && !bytes.Equal(got, expected) {
			t.Errorf("%s\n got %s\nexpected %s", text, got, expected)
		}
	})
}

func BenchmarkAppendCanonical(b *testing.B) {
	for name, text := range map[string][]byte{"flat": buildNestedJSON(1, `{"z":0,"a":`, `}`), "deep": buildNestedJSON(512, `{"z":0,"a":`, `}`)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				AppendCanonical(make([]byte, 0, len(text)), text)
			}
		})
	}
}
