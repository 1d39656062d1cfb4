package transform

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/recapito/recapito/internal/celjson"
	"github.com/recapito/recapito/internal/filter"
)

const (
	defaultPrecision = 6
	maxPrecision     = 20
)

var errInvalidVerb = fmt.Errorf("format has an invalid verb; expected %%s, %%d, %%f, %%.0f to %%.%df, or %%%%", maxPrecision)

// formatString implements template.format(list).
func formatString(budget *filter.Budget, args []ref.Val) ref.Val {
	template, ok := args[0].(types.String)
	if !ok {
		return newArgumentError("format", args[0], "a string")
	}
	list, ok := args[1].(traits.Lister)
	if !ok {
		return newArgumentError("format", args[1], "a list of arguments")
	}
	budget.ChargeBytes(len(template))
	output, err := appendFormatted(budget, make([]byte, 0, 2*len(template)+32), string(template), list.Iterator())
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(output)
}

func appendFormatted(budget *filter.Budget, dst []byte, template string, values traits.Iterator) ([]byte, error) {
	for {
		literal, rest, hasVerb := strings.Cut(template, "%")
		if dst = append(dst, literal...); !hasVerb {
			break
		}
		budget.ChargeElements(1)
		verb, precision, length := parseVerb(rest)
		template = rest[length:]
		var err error
		switch {
		case verb == 0:
			err = errInvalidVerb
		case verb == '%':
			dst = append(dst, '%')
		case values.HasNext() != types.True:
			err = errors.New("format has more verbs than arguments")
		case verb == 's':
			dst, err = appendText(budget, dst, values.Next())
		default:
			dst, err = appendNumber(budget, dst, celjson.Unwrap(values.Next()), verb, precision)
		}
		if err != nil {
			return nil, err
		}
	}
	if values.HasNext() == types.True {
		return nil, errors.New("format has more arguments than verbs")
	}
	return dst, nil
}

// parseVerb parses the text after a percent sign, and returns the length that it used. verb is 0 if it is invalid.
func parseVerb(text string) (verb byte, precision, length int) {
	switch {
	case text == "":
		return 0, 0, 0
	case text[0] == 's' || text[0] == 'd' || text[0] == '%':
		return text[0], 0, 1
	case text[0] == 'f':
		return 'f', defaultPrecision, 1
	case text[0] == '.':
		digits, _, found := strings.Cut(text[1:], "f")
		if parsed, err := strconv.ParseUint(digits, 10, 8); found && err == nil && parsed <= maxPrecision {
			return 'f', int(parsed), len(digits) + len(".f")
		}
	}
	return 0, 0, 0
}

func appendNumber(budget *filter.Budget, dst []byte, value ref.Val, verb byte, precision int) ([]byte, error) {
	start := len(dst)
	switch value := value.(type) {
	case types.Int, types.Uint: // a conversion to float64 could change the digits
		if dst = fmt.Append(dst, value.Value()); precision > 0 {
			dst = append(append(dst, '.'), strings.Repeat("0", precision)...)
		}
	case types.Double:
		if _, isWhole := celjson.FromFloat(float64(value)).(types.Int); verb == 'd' && !isWhole {
			return nil, errors.New("%d in format got a number that is not a 64-bit integer; use %s or %.2f")
		}
		dst = strconv.AppendFloat(dst, float64(value), 'f', precision, 64)
	default:
		return nil, fmt.Errorf("%%%c in format got a value of type %s; expected a number", verb, value.Type().TypeName())
	}
	budget.ChargeElements(len(dst) - start) // a digit of a large double is slow to compute
	return dst, nil
}
