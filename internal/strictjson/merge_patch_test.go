package strictjson_test

import (
	jsonv1 "encoding/json"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/internal/strictjson"
)

// mergeValues is the pseudocode of RFC 7396, section 2.
func mergeValues(target, patch any) any {
	changes, isObject := patch.(map[string]any)
	if !isObject {
		return patch
	}
	merged, isObject := target.(map[string]any)
	if !isObject {
		merged = map[string]any{}
	}
	for name, change := range changes {
		if change == nil {
			delete(merged, name)
		} else {
			merged[name] = mergeValues(merged[name], change)
		}
	}
	return merged
}

func FuzzMergePatch(f *testing.F) {
	f.Add([]byte(`{"a":{"b":1,"c":null},"d":[1]}`), []byte(` {"a":{"b":null,"e":{"f":null}},"\u0064":{"g":[null]}}`))
	f.Fuzz(func(t *testing.T, target, patch []byte) {
		var targetValue, patchValue, got any
		if !jsontext.Value(target).IsValid() || !jsontext.Value(patch).IsValid() ||
			jsonv1.Unmarshal(target, &targetValue) != nil || jsonv1.Unmarshal(patch, &patchValue) != nil {
			return
		}
		merged, err := strictjson.MergePatch(target, patch)
		if expected := mergeValues(targetValue, patchValue); err != nil || jsonv1.Unmarshal(merged, &got) != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("got %s and the error %v, expected %v", merged, err, expected)
		}
	})
}
