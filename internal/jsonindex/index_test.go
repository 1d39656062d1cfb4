package jsonindex

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"
)

// toNative converts v to what encoding/json decodes with UseNumber.
func toNative(v Value) any {
	switch v.Kind() {
	case '{':
		members := map[string]any{}
		for name, value := range v.Members() {
			members[string(name.Unquoted())] = toNative(value)
		}
		return members
	case '[':
		elements := make([]any, v.Len())[:0]
		for element := range v.Elements() {
			elements = append(elements, toNative(element))
		}
		return elements
	case '"':
		return string(v.Unquoted())
	case '0':
		return json.Number(v.Raw())
	case 'n':
		return nil
	}
	return v.Kind() == 't'
}

// FuzzParse checks that valid JSON is indexed as encoding/json decodes it, and that no input panics.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{` {"a":[1,-0.5e3,true,null,{}],"a\u0062":"\\\"\ud83d\ude00\ud83d","":[[]],"":false} `, `"`, `]{"a"}`, `[1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := toNative(Parse(text))
		var expected any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if json.Valid(text) && utf8.Valid(text) && decoder.Decode(&expected) == nil && !reflect.DeepEqual(got, expected) {
			t.Errorf("got %#v, expected %#v", got, expected)
		}
	})
}
