package celjson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooLarge is returned by AppendJSON when the output exceeds its limit.
var ErrTooLarge = errors.New("the JSON text exceeds its size limit")

// AppendJSON appends the JSON text of value. Bytes become base64, and timestamps and durations become strings.
// It stops once dst is longer than maxLength, which bounds its run time even if value shares sublists exponentially.
func AppendJSON(dst []byte, value ref.Val, maxLength int) ([]byte, error) {
	var err error
	switch value := value.(type) {
	case *verbatimArray:
		dst = append(dst, value.text...)
	case *object:
		dst, err = appendObject(dst, value, maxLength)
	case traits.Lister:
		dst, err = appendList(dst, value, maxLength)
	default:
		dst, err = appendScalar(dst, value)
	}
	if err == nil && len(dst) > maxLength {
		err = ErrTooLarge
	}
	return dst, err
}

func appendObject(dst []byte, value *object, maxLength int) (_ []byte, err error) {
	if value.source != nil {
		return append(dst, value.source.json.Raw()...), nil
	}
	dst = append(dst, '{')
	for index, name := range value.names.list {
		if index > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendJSON(append(appendString(dst, name), ':'), value.values[index].get(), maxLength); err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func appendList(dst []byte, list traits.Lister, maxLength int) (_ []byte, err error) {
	dst = append(dst, '[')
	length, _ := list.Size().(types.Int)
	for index := range length {
		if index > 0 {
			dst = append(dst, ',')
		}
		if dst, err = AppendJSON(dst, list.Get(index), maxLength); err != nil {
			return dst, err
		}
	}
	return append(dst, ']'), nil
}

func appendScalar(dst []byte, value ref.Val) ([]byte, error) {
	switch value := value.(type) {
	case types.String:
		return appendString(dst, value), nil
	case *verbatimNumber:
		return append(dst, value.text...), nil
	case types.Int:
		return strconv.AppendInt(dst, int64(value), 10), nil
	case types.Uint:
		return strconv.AppendUint(dst, uint64(value), 10), nil
	case types.Double:
		if math.IsInf(float64(value), 0) || math.IsNaN(float64(value)) {
			return dst, fmt.Errorf("the number %v has no JSON representation; expected a finite number", float64(value))
		}
		return jsontext.AppendFloat(dst, float64(value), 64), nil
	case types.Bool:
		return strconv.AppendBool(dst, bool(value)), nil
	case types.Null:
		return append(dst, "null"...), nil
	case types.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"'), nil
	case types.Timestamp, types.Duration:
		return appendScalar(dst, value.ConvertToType(types.StringType))
	case traits.Mapper:
		return dst, errors.New("a map has a key that is not a string; JSON requires string keys")
	}
	return dst, fmt.Errorf("a value of type %s has no JSON representation", value.Type().TypeName())
}

func appendString[Text ~string | ~[]byte](dst []byte, text Text) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // it fails only on invalid UTF-8, for which it writes U+FFFD
	return dst
}
