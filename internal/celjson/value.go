// Package celjson converts between JSON and CEL values.
//
// JSON is converted one level at a time, on first use. Objects keep their member order, and numbers can keep their
// digits, so that equal inputs always encode to equal bytes. Values are not safe for concurrent use.
package celjson

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/recapito/recapito/internal/jsonindex"
)

// Decode returns the CEL value of text, which must be valid JSON.
func Decode(text []byte) ref.Val {
	return (&lazyValue{json: jsonindex.Parse(text)}).get()
}

// DecodeVerbatim is like Decode, but AppendJSON reproduces the original bytes of each number, array and object.
// A number must pass through Unwrap before a standard CEL function receives it.
func DecodeVerbatim(text []byte) ref.Val {
	return (&lazyValue{json: jsonindex.Parse(text), verbatim: true}).get()
}

// lazyValue caches its conversion, so the total conversion time is linear in the size of the text.
type lazyValue struct {
	json      jsonindex.Value
	converted ref.Val
	verbatim  bool
}

func (l *lazyValue) get() ref.Val {
	if l.converted == nil {
		l.converted = l.convert()
	}
	return l.converted
}

func (l *lazyValue) convert() ref.Val {
	switch kind := l.json.Kind(); kind {
	case '{':
		return &object{source: l}
	case '[':
		return l.convertArray()
	case '"':
		return types.String(l.json.Unquoted())
	case '0':
		number := ParseNumber(string(l.json.Raw()))
		if l.verbatim {
			return &verbatimNumber{number, l.json.Raw()}
		}
		return number
	case 't', 'f':
		return types.Bool(kind == 't')
	default:
		return types.NullValue
	}
}

func (l *lazyValue) convertArray() ref.Val {
	values := make([]lazyValue, 0, l.json.Len())
	elements := make([]*lazyValue, 0, cap(values))
	for element := range l.json.Elements() {
		values = append(values, lazyValue{json: element, verbatim: l.verbatim})
		elements = append(elements, &values[len(values)-1])
	}
	list := types.NewList(lazyAdapter{}, elements)
	if l.verbatim {
		return &verbatimArray{list, l.json.Raw()}
	}
	return list
}

type verbatimArray struct {
	traits.Lister
	text []byte
}

// lazyAdapter converts lazyValue elements when a CEL list accesses them.
type lazyAdapter struct{}

func (lazyAdapter) NativeToValue(value any) ref.Val {
	if lazy, ok := value.(*lazyValue); ok {
		return lazy.get()
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}
