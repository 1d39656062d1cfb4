package schema

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/recapito/recapito/internal/strictjson"
)

// Limits on the description of a failed anyOf or oneOf.
const (
	maxAlternativesDescribed = 3
	maxAlternativeDepth      = 2
)

// describeFirstMismatch returns the path of the first invalid value, and why it is invalid.
func describeFirstMismatch(rootField string, mismatch *jsonschema.ValidationError) (field, cause string) {
	return describeMismatch(rootField, mismatch, 0)
}

// describeMismatch descends to the first leaf error. It stops at anyOf, oneOf and contains, where no single alternative is the cause.
func describeMismatch(rootField string, mismatch *jsonschema.ValidationError, depth int) (field, cause string) {
	for len(mismatch.Causes) > 0 && !hasAlternatives(mismatch.ErrorKind) {
		mismatch = mismatch.Causes[0]
	}
	pointer := jsontext.Pointer("").AppendToken(rootField)
	for _, token := range mismatch.InstanceLocation {
		pointer = pointer.AppendToken(token)
	}
	field = strictjson.FieldName(pointer)
	cause = describeKind(unwrapAssertion(mismatch.ErrorKind))
	if _, isContains := mismatch.ErrorKind.(*kind.Contains); isContains || len(mismatch.Causes) == 0 || depth == maxAlternativeDepth {
		return field, cause
	}
	var causes []string
	for _, alternative := range mismatch.Causes[:min(len(mismatch.Causes), maxAlternativesDescribed)] {
		nestedField, nestedCause := describeMismatch(rootField, alternative, depth+1)
		if nestedField != field {
			nestedCause = nestedField + ": " + nestedCause
		}
		causes = append(causes, nestedCause)
	}
	if len(mismatch.Causes) > maxAlternativesDescribed {
		causes = append(causes, "…")
	}
	return field, cause + " (" + strings.Join(slices.Compact(causes), "; ") + ")"
}

func hasAlternatives(errorKind jsonschema.ErrorKind) bool {
	switch errorKind.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.Contains:
		return true
	default:
		return false
	}
}

// unwrapAssertion returns the error that assertions.validate reported through the format callback, or errorKind.
func unwrapAssertion(errorKind jsonschema.ErrorKind) jsonschema.ErrorKind {
	if format, ok := errorKind.(*kind.Format); ok {
		if assertionErr, ok := errors.AsType[*assertionError](format.Err); ok {
			if assertionMismatch, ok := assertionErr.toMismatch(); ok {
				return assertionMismatch.Causes[0].ErrorKind
			}
		}
	}
	return errorKind
}

// describeKind replaces the library's messages that only name a keyword, or print numbers as 2×10⁰⁶.
func describeKind(errorKind jsonschema.ErrorKind) string {
	const noAlternative = "the value matches none of the allowed alternatives"
	switch k := errorKind.(type) {
	case *kind.AnyOf:
		return noAlternative
	case *kind.OneOf:
		if len(k.Subschemas) == 0 {
			return noAlternative
		}
		return fmt.Sprintf("the value matches alternatives %d and %d; expected exactly one", k.Subschemas[0]+1, k.Subschemas[1]+1)
	case *kind.Not:
		return "the value matches a schema that is excluded with not"
	case *kind.Minimum:
		return describeBound(k.Got, "a minimum of", k.Want)
	case *kind.Maximum:
		return describeBound(k.Got, "a maximum of", k.Want)
	case *kind.ExclusiveMinimum:
		return describeBound(k.Got, "more than", k.Want)
	case *kind.ExclusiveMaximum:
		return describeBound(k.Got, "less than", k.Want)
	case *kind.MultipleOf:
		return describeBound(k.Got, "a multiple of", k.Want)
	default:
		return errorKind.LocalizedString(message.NewPrinter(language.English))
	}
}

func describeBound(actual *big.Rat, relation string, bound *big.Rat) string {
	return "got " + formatNumber(actual) + ", expected " + relation + " " + formatNumber(bound)
}

// formatNumber prints number exactly, unless that takes more than about 40 digits.
func formatNumber(number *big.Rat) string {
	const maxExactBits = 128
	if number.Num().BitLen() <= maxExactBits && number.Denom().BitLen() <= maxExactBits {
		digits, _ := number.FloatPrec()
		return number.FloatString(digits)
	}
	approximation, _ := number.Float64()
	return strconv.FormatFloat(approximation, 'g', -1, 64)
}
