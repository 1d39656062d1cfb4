package celjson

import (
	"bytes"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"testing"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// rebuildValue copies the containers of value through the accessors that CEL uses, so that no source text remains.
func rebuildValue(value ref.Val) ref.Val {
	switch value := value.(type) {
	case traits.Mapper:
		var keys []ref.Val
		names := NewNames(int(value.Size().(types.Int)))
		for iterator := value.Iterator(); iterator.HasNext() == types.True; {
			keys = append(keys, iterator.Next())
			names.Add([]byte(keys[len(keys)-1].(types.String)))
		}
		return NewObject(names, func(index int) ref.Val { return rebuildValue(value.Get(keys[index])) })
	case traits.Lister:
		var elements []ref.Val
		for index := range value.Size().(types.Int) {
			elements = append(elements, rebuildValue(value.Get(index)))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, elements)
	}
	return value
}

// FuzzRoundTrip checks that encoding/json reads the same value from the input and from its re-encoded CEL value.
func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte(` {"z": 1,"z":[9007199254740993,1.10,-0,1e2,true,null],"s":"<a>\u00e9\ud83d","\u0073":{}} `))
	f.Fuzz(func(t *testing.T, text []byte) {
		var expected any
		if !utf8.Valid(text) || json.Unmarshal(text, &expected) != nil {
			return
		}
		for _, value := range []ref.Val{rebuildValue(Decode(text)), rebuildValue(DecodeVerbatim(text)), DecodeVerbatim(text)} {
			var got any
			encoded, err := AppendJSON(nil, value, math.MaxInt)
			if err != nil || json.Unmarshal(encoded, &got) != nil || !reflect.DeepEqual(got, expected) {
				t.Fatalf("got %s and the error %v, expected the value of %s", encoded, err, text)
			}
		}
		if encoded, _ := AppendJSON(nil, DecodeVerbatim(text), math.MaxInt); text[0] != '"' && text[0] > ' ' && !bytes.HasPrefix(text, encoded) {
			t.Fatalf("got %s, expected the bytes of %s", encoded, text)
		}
	})
}

// FuzzParseNumber checks against exact arithmetic that every 64-bit integer keeps its value in any notation.
func FuzzParseNumber(f *testing.F) {
	for _, seed := range []string{"150.0", "-9223372036854775808", "1.8446744073709551615e19", "90071992547409930e-1", "0e30", "-0.0", "0.5", "1e400"} {
		f.Add(seed)
	}
	numberPattern := regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string) {
		if !numberPattern.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		nearest, _ := exact.Float64()
		got := ParseNumber(text)
		switch integer := exact.Num(); {
		case exact.IsInt() && integer.IsInt64() && got != types.Int(integer.Int64()),
			exact.IsInt() && !integer.IsInt64() && integer.IsUint64() && got != types.Uint(integer.Uint64()),
			got.ConvertToType(types.DoubleType) != types.Double(nearest):
			t.Errorf("ParseNumber(%s) = %T %[2]v", text, got)
		}
	})
}
