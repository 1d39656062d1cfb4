package strictjson_test

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
)

type sample struct {
	Name  strictjson.NonEmpty `json:"name"`
	Tags  []string            `json:"tags"`
	At    time.Time           `json:"at"`
	Wait  *webhook.Duration   `json:"wait"`
	Count int                 `json:"count"`
	On    bool                `json:"on"`
}

func decodeSinglePass(body []byte) error { return strictjson.DecodeSinglePass(body, new(sample)) }

func decode(body []byte) error { return strictjson.Decode(body, new(sample)) }

type errorCase struct{ body, code, field, detail string }

func (c errorCase) check(t *testing.T, err error) {
	t.Helper()
	appErr, ok := errors.AsType[*apperr.Error](err)
	if !ok || appErr.Code != c.code || appErr.Field != c.field || !strings.Contains(appErr.Detail, c.detail) {
		t.Errorf("%.60q: got %#v, expected %s at %q with %q", c.body, err, c.code, c.field, c.detail)
	}
}

func TestDecodeAndDecodeSinglePassReturnSameErrors(t *testing.T) {
	t.Parallel()
	for _, c := range []errorCase{
		{" \r\n", "malformed_json", "", "empty"},
		{`{"name": "a"`, "malformed_json", "", "unexpected end of input"},
		{"{\n  \"name\": \"é\",,\n}", "malformed_json", "", "line 2, column 1"},
		{`{"name": "a",}`, "malformed_json", "", "line 1, column 13: trailing comma"},
		{`{'name': 'a'}`, "malformed_json", "", "line 1, column 2"},
		{"{}\n{}", "malformed_json", "", "line 2, column 1: unexpected data after"},
		{"{\"name\": \"caf\xe9\"}", "invalid_utf8", "", "column 14: this byte is not UTF-8"},
		{`[]`, "invalid_field", "", "the body must be an object, not an array"},
		{`null`, "invalid_field", "", "the body must be an object, not null"},
		{`{"Tag": []}`, "unknown_field", "Tag", "did you mean tags?"},
		{`{"other": null}`, "unknown_field", "other", "use name, tags, at"},
		{`{"name": "a", "n\u0061me": "b"}`, "repeated_field", "name", "twice"},
		{`{"name": 1}`, "invalid_field", "name", "must be a string"},
		{`{"name": ""}`, "invalid_field", "name", "must not be empty"},
		{`{"tags": "a"}`, "invalid_field", "tags", "must be an array, not a string"},
		{`{"tags": ["a", {}]}`, "invalid_field", "tags[1]", "must be a string, not an object"},
		{`{"at": "2027-01-02"}`, "invalid_field", "at", "RFC 3339"},
		{`{"at": 1798912800}`, "invalid_field", "at", "RFC 3339"},
	} {
		c.check(t, decode([]byte(c.body)))
		c.check(t, decodeSinglePass([]byte(c.body)))
	}
}

func TestDecodeErrorNamesExpectedType(t *testing.T) {
	t.Parallel()
	for _, c := range []errorCase{
		{`{"wait": 5}`, "invalid_field", "wait", `duration such as "500ms"`},
		{`{"wait": "1w"}`, "invalid_field", "wait", `duration such as "500ms"`},
		{`{"count": "5"}`, "invalid_field", "count", "an integer, not a string"},
		{`{"count": 1.5}`, "invalid_field", "count", "must be an integer"},
		{`{"count": 99999999999999999999}`, "invalid_field", "count", "out of range"},
		{`{"on": "yes"}`, "invalid_field", "on", "true or false"},
		{`{"tags": ` + strings.Repeat("[", 600), "too_deep", "", "512"},
	} {
		c.check(t, decode([]byte(c.body)))
	}
}

func TestDecodeAcceptsBOMWhiteSpaceAndEscapedNames(t *testing.T) {
	t.Parallel()
	body := []byte("\uFEFF{\r\n\t\"n\\u0061me\" : \"a\",\r\n\t\"tags\": null, \"at\": null\r\n}\r\n")
	var got sample
	if err := errors.Join(strictjson.Decode(body, &got), decodeSinglePass(body)); err != nil || got.Name != "a" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDecodeAcceptsAllRFC3339Forms(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"2027-01-02T18:00:00Z", "2027-01-02t18:00:00.000z", "2027-01-02 20:00:00+02:00", `2027-01-02T20:00:00\u002B02:00`} {
		body := []byte(`{"at": "` + text + `"}`)
		var got sample
		if err := errors.Join(strictjson.Decode(body, &got), decodeSinglePass(body)); err != nil || got.At.Unix() != 1798912800 {
			t.Errorf("%s: got %v, %v", text, got.At, err)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	t.Parallel()
	buildNestedArray := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, text := range []string{
		buildNestedArray(512),
		"[" + strings.Repeat("{},", 600) + buildNestedArray(511) + "]",
		`["\\", "\"` + strings.Repeat("[", 600) + `"]`,
	} {
		if _, err := strictjson.ParseRaw([]byte(text)); err != nil {
			t.Errorf("%.20s: %v", text, err)
		}
	}
	for _, text := range []string{buildNestedArray(513), `["\\",` + buildNestedArray(512) + "]", buildNestedArray(100_000)} {
		_, err := strictjson.ParseRaw([]byte(text))
		errorCase{text, "too_deep", "", "512 levels"}.check(t, err)
	}
}

func TestRawFieldAliasesBodyAndKeepsItsBytes(t *testing.T) {
	t.Parallel()
	const prefix, data = `{"data": `, `{"z": 1.10, "z": "\ud83d"}`
	body := []byte(prefix + data + ` , "name": "a"}`)
	var got struct {
		Data strictjson.Raw `json:"data"`
		Name string         `json:"name"`
	}
	if err := strictjson.DecodeSinglePass(body, &got); err != nil || string(got.Data.Bytes()) != data {
		t.Fatalf("got %s, %v; expected %s", got.Data.Bytes(), err, data)
	}
	if &got.Data.Bytes()[0] != &body[len(prefix)] {
		t.Error("Data is a copy, expected a slice of body")
	}
	for _, c := range []errorCase{
		{prefix + data + `, "data": 1}`, "repeated_field", "data", "twice"},
		{prefix + data + `, "name": "\ud83d"}`, "invalid_field", "name", "unpaired"},
	} {
		c.check(t, strictjson.DecodeSinglePass([]byte(c.body), &got))
	}
}

func TestMergePatch(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{`{"a":1,"b":2}`, `{"b":3}`, `{"a":1,"b":3}`},
		{`{"a":1,"b":2}`, `{"b":null,"c":null}`, `{"a":1}`},
		{`{"a":{"x":1,"y":2}}`, `{"a":{"x":null,"z":false}}`, `{"a":{"y":2,"z":false}}`},
		{`{"a":{"x":1}}`, `{"a":{}}`, `{"a":{"x":1}}`},
		{`{"a":[1,2]}`, `{"a":[null]}`, `{"a":[null]}`},
		{`{"a":"text"}`, `{"a":{"x":null,"y":1}}`, `{"a":{"y":1}}`},
	} {
		got, err := strictjson.MergePatch(jsontext.Value(c[0]), jsontext.Value(c[1]))
		if err := errors.Join(err, got.Canonicalize()); err != nil || string(got) != c[2] {
			t.Errorf("%s + %s = %s, %v; expected %s", c[0], c[1], got, err, c[2])
		}
	}
}

// FuzzParseRaw uses the standard library as the reference for valid JSON.
func FuzzParseRaw(f *testing.F) {
	for _, seed := range []string{` {"z": 1,"z":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é\ud83d"} `, `1 2`, `null`, `{"a":`, "\"\xff\"", `{"tags":["a"],"at":"x"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		raw, err := strictjson.ParseRaw(bytes.Clone(text))
		for _, err := range []error{err, decodeSinglePass(text), decode(text)} {
			if _, isAppErr := errors.AsType[*apperr.Error](err); err != nil && !isAppErr {
				t.Fatalf("expected an *apperr.Error, got %v", err)
			}
		}
		text = bytes.TrimPrefix(text, []byte("\uFEFF"))
		if valid := jsonv1.Valid(text) && utf8.Valid(text); valid != (err == nil) && len(text) <= strictjson.MaxDepth {
			t.Fatalf("valid is %v, but the error is %v", valid, err)
		}
		if err == nil && !bytes.Equal(raw.Bytes(), bytes.TrimSpace(text)) {
			t.Fatalf("got %q, expected the trimmed input", raw.Bytes())
		}
	})
}
