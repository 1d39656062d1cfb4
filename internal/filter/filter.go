// Package filter evaluates a subscription's CEL expression against an event.
//
// Subscribers write filters and publish requests wait for them, so evaluation has a cost limit (meter.go),
// and an event is parsed at most once for all filters (input.go).
package filter

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
)

// Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	program cel.Program
	cost    int // fixed cost of one evaluation, excluding loop iterations and operand sizes
	size    int
}

// Size estimates the time that the filter can add to a publish, in units of about one microsecond.
func (f *Filter) Size() int { return f.size }

// Result is the outcome of evaluating a filter.
type Result int

// The results of an evaluation.
const (
	NoMatch Result = iota // the expression is false, or failed with an error such as a missing field
	Match
	CostExceeded // evaluation was aborted, so the expression's value is unknown
)

// Evaluate evaluates the expression for the event, within the input's cost budget.
func (f *Filter) Evaluate(input *Input) Result {
	if !input.meter.begin(f.cost) {
		return CostExceeded
	}
	value, _, _ := f.program.Eval((*activation)(input))
	switch exhausted := input.meter.end(); {
	case exhausted:
		return CostExceeded
	case value == types.True:
		return Match
	}
	return NoMatch
}
