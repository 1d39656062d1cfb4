package transform

import (
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/recapito/recapito/internal/celjson"
	"github.com/recapito/recapito/internal/filter"
)

// stringFunction is a function whose arguments are all strings, and have been charged.
type stringFunction func(budget *filter.Budget, args []string) ref.Val

func newStringFunction(name string, function stringFunction) filter.Function {
	return func(budget *filter.Budget, args []ref.Val) ref.Val {
		texts := make([]string, len(args))
		for index, arg := range args {
			text, ok := arg.(types.String)
			if !ok {
				return newArgumentError(name, arg, "a string")
			}
			budget.ChargeBytes(len(text))
			texts[index] = string(text)
		}
		return function(budget, texts)
	}
}

func replaceAll(budget *filter.Budget, args []string) ref.Val {
	text, old, replacement := args[0], args[1], args[2]
	const bytesPerMatch = 16 // a match takes about as long as copying this many bytes
	budget.ChargeBytes(strings.Count(text, old) * (len(replacement) + bytesPerMatch))
	return types.String(strings.ReplaceAll(text, old, replacement))
}

func splitString(budget *filter.Budget, args []string) ref.Val {
	budget.ChargeElements(strings.Count(args[0], args[1]) + 1)
	return types.NewStringList(types.DefaultTypeAdapter, strings.Split(args[0], args[1]))
}

func trimSpace(_ *filter.Budget, args []string) ref.Val {
	return types.String(strings.TrimSpace(args[0]))
}

// newCaseMapper returns a function that maps the 26 letters that start at from to those that start at to.
func newCaseMapper(from, to byte) stringFunction {
	return func(_ *filter.Budget, args []string) ref.Val {
		text := []byte(args[0])
		for index, char := range text {
			if char-from < 26 {
				text[index] = char - from + to
			}
		}
		return types.String(text)
	}
}

// sliceString implements substring. Its indexes count code points and may exceed the length, so that
// text.substring(0, 100) truncates any text.
func sliceString(budget *filter.Budget, args []ref.Val) ref.Val {
	text, ok := args[0].(types.String)
	if !ok {
		return newArgumentError("substring", args[0], "a string")
	}
	offsets := [2]int{0, len(text)}
	for index, arg := range args[1:] {
		runeIndex, ok := celjson.Unwrap(arg).(types.Int)
		if !ok || runeIndex < 0 {
			return types.NewErr("argument %d of substring must be an integer of at least 0", index+1)
		}
		offsets[index] = findRuneOffset(string(text), int64(runeIndex))
		budget.ChargeBytes(offsets[index])
	}
	if offsets[0] > offsets[1] {
		return types.NewErr("the start of substring is after its end")
	}
	return text[offsets[0]:offsets[1]]
}

// findRuneOffset returns the byte offset of the code point at runeIndex, or len(text) if text is shorter.
func findRuneOffset(text string, runeIndex int64) int {
	for offset := range text {
		if runeIndex == 0 {
			return offset
		}
		runeIndex--
	}
	return len(text)
}

func joinList(budget *filter.Budget, args []ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return newArgumentError("join", args[0], "a list")
	}
	var separator types.String
	if len(args) > 1 {
		if separator, ok = args[1].(types.String); !ok {
			return newArgumentError("join", args[1], "a string as the separator")
		}
	}
	var joined []byte
	for elements := list.Iterator(); elements.HasNext() == types.True; {
		var err error
		if joined, err = appendText(budget, joined, elements.Next()); err != nil {
			return types.WrapErr(err)
		}
		if elements.HasNext() == types.True {
			budget.ChargeBytes(len(separator))
			joined = append(joined, separator...)
		}
	}
	return types.String(joined)
}

// appendText appends a string, timestamp or duration without quotes, and any other value as JSON.
func appendText(budget *filter.Budget, dst []byte, value ref.Val) ([]byte, error) {
	budget.ChargeElements(1)
	switch value.(type) {
	case types.String, types.Timestamp, types.Duration:
		text, _ := value.ConvertToType(types.StringType).(types.String)
		budget.ChargeBytes(len(text))
		return append(dst, text...), nil
	}
	return appendJSON(budget, dst, value)
}
