package schema

import (
	jsonv1 "encoding/json"
	"errors"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The library has no cost limit: under a recursive oneOf its work doubles with each level of the data, and every
// mismatch holds a copy of its path. Applying a subschema to a value costs one step, plus one per member or element;
// countSteps has the keywords that cost more.
const (
	baseSteps    = 200_000
	stepsPerByte = 8
	// A path of this many levels takes as much memory as the other fields of a mismatch.
	levelsPerStep = 16
	// Scanning this much of a string or a number takes about as long as applying a subschema.
	bytesPerStep = 32
	// At each step, the library's cycle check visits every enclosing subschema that applies to the same value.
	chainLinksPerStep = 32
)

var errBudgetExceeded = errors.New("step budget exceeded")

// validator is a compiled schema with a step counter. It is not safe for concurrent use.
type validator struct {
	root           *jsonschema.Schema
	subschemas     []*jsonschema.Schema
	longestChain   int
	remainingSteps int
}

func newValidator(root *jsonschema.Schema) *validator {
	v := &validator{root: root, subschemas: collectSubschemas(root)}
	v.longestChain = measureLongestChain(v.subschemas)
	for _, subschema := range v.subschemas {
		v.installHook(subschema)
	}
	return v
}

func (v *validator) validate(value any, sizeBytes int) error {
	v.remainingSteps = (baseSteps + stepsPerByte*sizeBytes) / (1 + measureDepth(value)/levelsPerStep + v.longestChain/chainLinksPerStep)
	err := v.root.Validate(value)
	if v.remainingSteps < 0 {
		v.overrideResults(nil)
		return errBudgetExceeded
	}
	return err
}

// installHook wraps the subschema's format check, the only callback that the library calls before it descends.
// The hook counts steps and, in the library's order, makes the assertions and then checks format.
func (v *validator) installHook(subschema *jsonschema.Schema) {
	checks, format := extractAssertions(subschema), subschema.Format
	readsWholeValue := len(checks.keySets) > 0 || subschema.UniqueItems
	subschema.Format = &jsonschema.Format{Validate: func(value any) error {
		if v.remainingSteps -= countSteps(subschema, value, readsWholeValue); v.remainingSteps < 0 {
			// After an error alone, the library would evaluate the remaining alternatives and allocate a mismatch for each.
			v.overrideResults(new(true))
			return errBudgetExceeded
		}
		if err := checks.validate(value); err != nil {
			return err
		}
		if format != nil {
			return format.Validate(value)
		}
		return nil
	}}
	if format != nil {
		subschema.Format.Name = format.Name
	}
}

// overrideResults makes every subschema a boolean schema, which returns result without descending. nil restores them.
func (v *validator) overrideResults(result *bool) {
	for _, subschema := range v.subschemas {
		subschema.Bool = result
	}
}

// countSteps returns the cost of applying s to value, without the cost of its subschemas.
func countSteps(s *jsonschema.Schema, value any, readsWholeValue bool) int {
	steps := 1
	if readsWholeValue {
		steps += measureSize(value)
	}
	switch value := value.(type) {
	case []any:
		return steps + len(value)
	case map[string]any:
		steps += len(s.Required) + len(s.DependentSchemas) + len(s.Dependencies) + len(s.DependentRequired)
		return steps + len(value)*(1+len(s.PatternProperties))
	default:
		return steps + measureSize(value)
	}
}

// measureSize returns the steps that reading all of value takes; 0 for a short scalar.
func measureSize(value any) (steps int) {
	switch value := value.(type) {
	case string:
		return len(value) / bytesPerStep
	case jsonv1.Number:
		return len(value) / bytesPerStep
	case []any:
		for _, element := range value {
			steps += 1 + measureSize(element)
		}
	case map[string]any:
		for name, member := range value {
			steps += 1 + len(name)/bytesPerStep + measureSize(member)
		}
	}
	return steps
}

func measureDepth(value any) (depth int) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			depth = max(depth, measureDepth(element))
		}
	case map[string]any:
		for _, member := range value {
			depth = max(depth, measureDepth(member))
		}
	default:
		return 0
	}
	return depth + 1
}
