package celjson

import (
	"math"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const maxIntegerDigits = 20 // of a uint64

// ParseNumber converts a JSON number. The CEL type depends on the value and not on its notation: 150, 150.0 and 1.5e2
// are all the int 150. Integers of up to 64 bits are exact; as doubles, adjacent ids above 2^53 would compare equal.
func ParseNumber(text string) ref.Val {
	if digits, ok := formatAsInteger(text); ok {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return types.Int(n)
		}
		if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
			return types.Uint(n)
		}
	}
	n, _ := strconv.ParseFloat(text, 64) // overflow returns ±Inf, which still compares correctly
	if math.Abs(n) < 1<<53 {
		return FromFloat(n)
	}
	return types.Double(n)
}

// formatAsInteger removes the fraction and exponent of text. It reports false if the value is not an integer, or if the
// exponent is too large for 64 bits.
func formatAsInteger(text string) (string, bool) {
	if !strings.ContainsAny(text, ".eE") {
		return text, true
	}
	exponent := 0
	if index := strings.IndexAny(text, "eE"); index >= 0 {
		parsed, err := strconv.ParseInt(text[index+1:], 10, 32)
		if err != nil {
			return "", false
		}
		text, exponent = text[:index], int(parsed)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	zeroCount := exponent + len(whole) - len(digits)
	if zeroCount < 0 || zeroCount > maxIntegerDigits {
		return "", false
	}
	return digits + strings.Repeat("0", zeroCount), true
}

// FromFloat returns n as an int if it is a whole number within the range of int64, and otherwise as a double.
func FromFloat(n float64) ref.Val {
	if n == math.Trunc(n) && n >= math.MinInt64 && n < math.MaxInt64 {
		return types.Int(n)
	}
	return types.Double(n)
}

// verbatimNumber is a number together with its JSON text.
type verbatimNumber struct {
	ref.Val
	text []byte
}

// Unwrap returns a number from DecodeVerbatim as a standard CEL number. It returns any other value unchanged.
func Unwrap(value ref.Val) ref.Val {
	if number, ok := value.(*verbatimNumber); ok {
		return number.Val
	}
	return value
}
