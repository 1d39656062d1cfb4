package filter

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/recapito/recapito/internal/celjson"
)

// Limits of a Language's expressions, which build whole documents and so are larger than filters.
const (
	MaxProgramLength     = 4096
	maxProgramContainers = 64
	programUnitsPerByte  = 4 // of event data, in the budget of one evaluation
)

// Function implements a function or an operator of a Language, and charges its own work to budget.
// args[0] is the receiver of a method. No argument is an error; numbers may need celjson.Unwrap.
type Function func(budget *Budget, args []ref.Val) ref.Val

// Language is the filter language extended for expressions that compute a value. It adds the variables id and
// timestamp, maps keep the order of their keys, and numbers from the event keep their digits.
type Language struct{ compiler *compiler }

// NewLanguage returns a Language with the given functions, which may replace standard ones. Building a list or a map is
// not charged by size, so functions must include the operators that traverse one: ==, != and in.
func NewLanguage(functions map[string]Function, declarations ...cel.EnvOption) (*Language, error) {
	compiler, err := newDialectCompiler(
		&dialect{noun: "an expression", maxLength: MaxProgramLength, maxContainers: maxProgramContainers, computesValue: true, functions: functions},
		append(declarations, cel.Variable("id", cel.StringType), cel.Variable("timestamp", cel.StringType))...,
	)
	return &Language{compiler}, err
}

// Check validates an expression. The error gives the position of the problem; callers prefix it with the field name.
func (l *Language) Check(text string) error {
	_, err := l.compiler.check(text)
	return err
}

// Compile returns the Program for an expression that has passed Check.
func (l *Language) Compile(text string) (*Program, error) {
	parsed, err := l.compiler.parse(text)
	if err != nil {
		return nil, err
	}
	planned, err := parsed.plan()
	if err != nil {
		return nil, err
	}
	return &Program{program: planned.program, cost: planned.cost, source: parsed.tree.SourceInfo()}, nil
}

// Program is a compiled expression of a Language. It is safe for concurrent use.
type Program struct {
	program cel.Program
	cost    int
	source  *ast.SourceInfo
}

// Variables are the values that a Program reads. Data is valid JSON.
type Variables struct {
	ID, Type, Timestamp string
	Tags                []string
	Data                []byte
}

// EvaluationError is the failure of a Program. Line and Column start at 1, and are 0 if the position is unknown.
type EvaluationError struct {
	Line, Column int
	Message      string
}

func (e *EvaluationError) Error() string { return e.Message }

// Evaluate runs the program under the cost meter. Its error is an *EvaluationError.
func (p *Program) Evaluate(variables *Variables) (ref.Val, error) {
	input := &programActivation{Variables: variables, meter: newMeter(programUnitsPerByte * len(variables.Data))}
	input.meter.begin(p.cost)
	result, _, err := p.program.Eval(input)
	if err == nil {
		return result, nil
	}
	failure, nodeID := &EvaluationError{Message: err.Error()}, int64(0)
	if input.meter.end() {
		failure.Message, nodeID = fmt.Sprintf("the evaluation exceeds its cost budget of %d units", input.meter.filterBudget), input.meter.nodeID
	} else if celErr, ok := errors.AsType[*types.Err](err); ok {
		nodeID = celErr.NodeID()
	}
	if location := p.source.GetStartLocation(nodeID); location.Line() > 0 {
		failure.Line, failure.Column = location.Line(), location.Column()+1
	}
	return nil, failure
}

// programActivation adapts Variables to interpreter.Activation.
type programActivation struct {
	*Variables
	data  ref.Val // nil until the program reads data
	meter meter
}

func (a *programActivation) Parent() interpreter.Activation { return nil }

func (a *programActivation) ResolveName(name string) (any, bool) {
	switch name {
	case "id":
		return types.String(a.ID), true
	case "type":
		return types.String(a.Type), true
	case "timestamp":
		return types.String(a.Timestamp), true
	case "tags":
		return types.NewStringList(types.DefaultTypeAdapter, a.Tags), true
	case "data":
		if a.data == nil {
			a.data = celjson.DecodeVerbatim(a.Data)
		}
		return a.data, true
	case meterVariable:
		return &a.meter, true
	}
	return nil, false
}

// Budget is the cost meter of the evaluation that calls a Function. Exceeding it aborts the evaluation.
type Budget meter

// ChargeElements charges for visiting or creating count values.
func (b *Budget) ChargeElements(count int) { (*meter)(b).charge(elementCost * count) }

// ChargeBytes charges for reading or writing count bytes.
func (b *Budget) ChargeBytes(count int) { (*meter)(b).charge(count / bytesPerUnit) }

// MaxBytes returns a byte count for which ChargeBytes is certain to abort.
func (b *Budget) MaxBytes() int { return (b.limit - b.spent + 1) * bytesPerUnit }
