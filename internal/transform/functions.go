package transform

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/recapito/recapito/internal/celjson"
	"github.com/recapito/recapito/internal/filter"
)

// functions are named as in CEL's extension libraries. Those implementations are not used, because they round numbers
// and allocate their result before it can be charged.
var functions = map[string]filter.Function{
	"json.encode": encodeJSON,
	"format":      formatString,
	"join":        joinList,
	"replace":     newStringFunction("replace", replaceAll),
	"split":       newStringFunction("split", splitString),
	"substring":   sliceString,
	"trim":        newStringFunction("trim", trimSpace),
	"lowerAscii":  newStringFunction("lowerAscii", newCaseMapper('A', 'a')),
	"upperAscii":  newStringFunction("upperAscii", newCaseMapper('a', 'A')),

	// These replace standard functions, to handle numbers that keep their digits.
	overloads.TypeConvertString: convertToString,
	overloads.TypeConvertDyn:    func(_ *filter.Budget, args []ref.Val) ref.Val { return args[0] },
	operators.In:                findMember,
	operators.Equals: func(budget *filter.Budget, args []ref.Val) ref.Val {
		return types.Bool(isEqual(budget, args[0], args[1]))
	},
	operators.NotEquals: func(budget *filter.Budget, args []ref.Val) ref.Val {
		return types.Bool(!isEqual(budget, args[0], args[1]))
	},
}

// declareFunctions returns the signatures of the functions that standard CEL lacks.
func declareFunctions() []cel.EnvOption {
	text, integer, list := cel.StringType, cel.IntType, cel.ListType(cel.DynType)
	declareMethod := func(name string, result *cel.Type, args ...*cel.Type) cel.EnvOption {
		parts := []string{name}
		for _, arg := range args {
			parts = append(parts, arg.TypeName())
		}
		return cel.Function(name, cel.MemberOverload(strings.Join(parts, "_"), args, result))
	}
	return []cel.EnvOption{
		cel.Function("json.encode", cel.Overload("json_encode", []*cel.Type{cel.DynType}, text)),
		declareMethod("format", text, text, list),
		declareMethod("join", text, list),
		declareMethod("join", text, list, text),
		declareMethod("replace", text, text, text, text),
		declareMethod("split", cel.ListType(text), text, text),
		declareMethod("substring", text, text, integer),
		declareMethod("substring", text, text, integer, integer),
		declareMethod("trim", text, text),
		declareMethod("lowerAscii", text, text),
		declareMethod("upperAscii", text, text),
	}
}

func newArgumentError(function string, actual ref.Val, expected string) ref.Val {
	return types.NewErr("%s got a value of type %s; expected %s", function, actual.Type().TypeName(), expected)
}

func encodeJSON(budget *filter.Budget, args []ref.Val) ref.Val {
	text, err := appendJSON(budget, nil, args[0])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(text)
}

// appendJSON appends the JSON text of value, and charges for it.
func appendJSON(budget *filter.Budget, dst []byte, value ref.Val) ([]byte, error) {
	start := len(dst)
	dst, err := celjson.AppendJSON(dst, value, start+budget.MaxBytes())
	budget.ChargeBytes(len(dst) - start)
	return dst, err
}

func convertToString(budget *filter.Budget, args []ref.Val) ref.Val {
	switch value := celjson.Unwrap(args[0]).(type) {
	case types.Int, types.Uint, types.Double:
		return encodeJSON(budget, args)
	case types.Bytes:
		budget.ChargeBytes(len(value))
	}
	return args[0].ConvertToType(types.StringType)
}

func findMember(budget *filter.Budget, args []ref.Val) ref.Val {
	switch container := args[1].(type) {
	case traits.Mapper:
		_, found := findKey(budget, container, args[0])
		return types.Bool(found)
	case traits.Lister:
		for elements := container.Iterator(); elements.HasNext() == types.True; {
			budget.ChargeElements(1)
			if isEqual(budget, args[0], elements.Next()) {
				return types.True
			}
		}
		return types.False
	}
	return newArgumentError("in", args[1], "a list or a map")
}

func findKey(budget *filter.Budget, container traits.Mapper, key ref.Val) (ref.Val, bool) {
	key = celjson.Unwrap(key)
	if !slices.Contains([]ref.Type{types.StringType, types.IntType, types.UintType, types.DoubleType, types.BoolType}, key.Type()) {
		return nil, false
	}
	text, _ := key.(types.String)
	budget.ChargeBytes(len(text))
	return container.Find(key)
}

func isEqual(budget *filter.Budget, left, right ref.Val) bool {
	switch left := left.(type) {
	case traits.Mapper:
		right, ok := right.(traits.Mapper)
		return ok && left.Size() == right.Size() && hasEqualMembers(budget, left, right)
	case traits.Lister:
		right, ok := right.(traits.Lister)
		return ok && left.Size() == right.Size() && hasEqualElements(budget, left, right)
	case types.String:
		right, _ := right.(types.String)
		budget.ChargeBytes(min(len(left), len(right)))
	case types.Bytes:
		budget.ChargeBytes(len(left))
	}
	return types.Equal(celjson.Unwrap(left), celjson.Unwrap(right)) == types.True
}

func hasEqualMembers(budget *filter.Budget, left, right traits.Mapper) bool {
	for keys := left.Iterator(); keys.HasNext() == types.True; {
		budget.ChargeElements(2)
		key := keys.Next()
		if value, found := findKey(budget, right, key); !found || !isEqual(budget, left.Get(key), value) {
			return false
		}
	}
	return true
}

func hasEqualElements(budget *filter.Budget, left, right traits.Lister) bool {
	for lefts, rights := left.Iterator(), right.Iterator(); lefts.HasNext() == types.True; {
		budget.ChargeElements(1)
		if !isEqual(budget, lefts.Next(), rights.Next()) {
			return false
		}
	}
	return true
}
