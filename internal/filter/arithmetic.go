package filter

import (
	"math"
	"math/big"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/recapito/recapito/internal/celjson"
)

// useJSONArithmetic is a CEL decorator that makes a result depend only on the values of the operands, because JSON has
// one number type. In standard CEL, 150 / 100 differs from 150.0 / 100.0, and 150.0 * 2 and 150.0 % 2 fail.
func useJSONArithmetic(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := node.(interpreter.InterpretableCall); ok && operations[call.Function()] != nil {
		args := call.Args()
		return &arithmeticNode{id: call.ID(), operator: call.Function(), left: args[0], right: args[1], operation: operations[call.Function()]}, nil
	}
	return node, nil
}

// operation is one arithmetic operator.
type operation struct {
	applyStandard func(left, right ref.Val) ref.Val // for small integers, and for strings, lists, timestamps and durations
	applyBig      func(result, left, right *big.Int) *big.Int
	applyFloat    func(left, right float64) float64
}

var operations = map[string]*operation{
	operators.Add:      {newBinaryOperation(traits.Adder.Add), (*big.Int).Add, func(a, b float64) float64 { return a + b }},
	operators.Subtract: {newBinaryOperation(traits.Subtractor.Subtract), (*big.Int).Sub, func(a, b float64) float64 { return a - b }},
	operators.Multiply: {newBinaryOperation(traits.Multiplier.Multiply), (*big.Int).Mul, func(a, b float64) float64 { return a * b }},
	operators.Divide:   {newBinaryOperation(traits.Divider.Divide), (*big.Int).Quo, func(a, b float64) float64 { return a / b }},
	operators.Modulo:   {newBinaryOperation(traits.Modder.Modulo), (*big.Int).Rem, math.Mod},
}

func newBinaryOperation[Trait any](method func(Trait, ref.Val) ref.Val) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		if receiver, ok := left.(Trait); ok {
			return method(receiver, right)
		}
		return types.MaybeNoSuchOverloadErr(left)
	}
}

type arithmeticNode struct {
	*operation
	id          int64
	operator    string
	left, right interpreter.InterpretableV2
}

func (a *arithmeticNode) ID() int64 { return a.id }

func (a *arithmeticNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, a.Exec)
}

func (a *arithmeticNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	left, right := a.left.Exec(frame), a.right.Exec(frame)
	switch {
	case types.IsError(left):
		return left
	case types.IsError(right):
		return right
	case isNumber(left) && isNumber(right):
		return a.compute(normalizeNumber(left), normalizeNumber(right))
	}
	result := a.applyStandard(left, right)
	if err, ok := result.(*types.Err); ok && strings.HasPrefix(err.String(), "no such overload") {
		return types.NewErrWithNodeID(a.id, "cannot apply %s to %s and %s", strings.Trim(a.operator, "_"), left.Type().TypeName(), right.Type().TypeName())
	}
	return types.LabelErrNode(a.id, result)
}

// compute returns an exact result if it is an integer of up to 64 bits and both operands are, and otherwise a double.
func (a *arithmeticNode) compute(left, right ref.Val) ref.Val {
	isDivision := a.operator == operators.Divide
	if (isDivision || a.operator == operators.Modulo) && right.Equal(types.IntZero) == types.True {
		return types.NewErrWithNodeID(a.id, "division by zero")
	}
	if left.Type() != types.DoubleType && right.Type() != types.DoubleType &&
		(!isDivision || operations[operators.Modulo].computeExact(left, right) == types.IntZero) {
		if result := a.computeExact(left, right); result != nil {
			return result
		}
	}
	return celjson.FromFloat(a.applyFloat(toFloat(left), toFloat(right)))
}

// computeExact applies the operation to two integers. It returns nil if the result exceeds 64 bits.
func (o *operation) computeExact(left, right ref.Val) ref.Val {
	if left.Type() == types.IntType && right.Type() == types.IntType {
		if result := o.applyStandard(left, right); !types.IsError(result) {
			return result
		}
	}
	switch result := o.applyBig(new(big.Int), toBigInt(left), toBigInt(right)); {
	case result.IsInt64():
		return types.Int(result.Int64())
	case result.IsUint64():
		return types.Uint(result.Uint64())
	}
	return nil
}

func isNumber(value ref.Val) bool {
	kind := value.Type()
	return kind == types.IntType || kind == types.UintType || kind == types.DoubleType
}

// normalizeNumber converts a double with no fractional part to an int.
func normalizeNumber(number ref.Val) ref.Val {
	if double, ok := number.(types.Double); ok {
		return celjson.FromFloat(float64(double))
	}
	return number
}

func toFloat(number ref.Val) float64 {
	double, _ := number.ConvertToType(types.DoubleType).(types.Double)
	return float64(double)
}

func toBigInt(integer ref.Val) *big.Int {
	if unsigned, ok := integer.(types.Uint); ok {
		return new(big.Int).SetUint64(uint64(unsigned))
	}
	signed, _ := integer.(types.Int)
	return big.NewInt(int64(signed))
}
