package filter

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// Limits on all patterns of one filter together. Within them, compilation takes at most about 2 ms.
const (
	maxPatternBytes = 512
	maxPatternSize  = 2000 // in instructions
	maxWideClasses  = 8
)

const patternStepsPerUnit = 16 // a match takes at worst one step for each instruction and byte

// For a case-insensitive pattern, the regexp parser iterates over every character of a range.
var (
	slowFolding = regexp.MustCompile(`(?s)\(\?[-msU]*i.*-(\\x\{|[^\x00-\x{7ff}])`) // such as [a-\x{1e942}]
	ignoresCase = regexp.MustCompile(`\(\?[-msU]*i`)
	wideRange   = regexp.MustCompile(`-[^\x00-\x7f]`)
)

// compilePattern is a CEL decorator that precompiles the pattern of a call to matches. It must run before the cost
// model's decorator, which hides the call.
func compilePattern(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := node.(interpreter.InterpretableCall)
	if !ok || call.Function() != overloads.Matches || len(call.Args()) != 2 {
		return node, nil
	}
	pattern, _ := getStringConstant(call.Args()[1]) // addMatchCostHook has rejected any other operand
	// The empty group prevents Go from building a one-pass matcher, which copies a character class for each repetition:
	// megabytes for ^\pL{990}$.
	compiled, err := regexp.Compile("()" + pattern)
	if err != nil {
		return nil, err
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		if text, ok := args[0].(types.String); ok {
			return types.Bool(compiled.MatchString(string(text)))
		}
		return types.NewErr("matches was called on %s; expected a string", args[0].Type().TypeName())
	}), nil
}

func (c *costModel) addMatchCostHook(operands []ast.NavigableExpr) {
	if len(operands) != 2 {
		return // the type checker reports this
	}
	pattern, ok := operands[1].AsLiteral().(types.String)
	if !ok {
		c.issues.ReportErrorAtID(operands[1].ID(), "the pattern of matches must be a string literal")
		return
	}
	if c.patternBytes += len(pattern); c.patternBytes > maxPatternBytes {
		c.issues.ReportErrorAtID(operands[1].ID(), "the patterns of %s may have at most %d bytes together", c.noun, maxPatternBytes)
		return
	}
	if slowFolding.MatchString(string(pattern)) {
		c.issues.ReportErrorAtID(operands[1].ID(), "a pattern that ignores case cannot have ranges beyond U+07FF; use a class such as \\pL")
		return
	}
	if c.wideClassCount += countWideClasses(string(pattern)); c.wideClassCount > maxWideClasses {
		c.issues.ReportErrorAtID(operands[1].ID(),
			"the patterns of %s may have at most %d classes such as \\pL or, ignoring case, ranges beyond ASCII", c.noun, maxWideClasses)
		return
	}
	parsed, err := syntax.Parse(string(pattern), syntax.Perl)
	if err != nil {
		c.issues.ReportErrorAtID(operands[1].ID(), "%v", err)
		return
	}
	size := estimatePatternSize(parsed)
	if c.patternSize += size; c.patternSize > maxPatternSize {
		c.issues.ReportErrorAtID(operands[1].ID(), "the pattern is too large; use smaller counts in {}")
	}
	c.costFuncs[operands[0].ID()] = func(m *meter, value ref.Val) {
		text, _ := value.(types.String)
		m.charge((len(text) + 1) * size / patternStepsPerUnit)
	}
}

// estimatePatternSize estimates the instruction count without compiling pattern, which is slow for a large one.
func estimatePatternSize(pattern *syntax.Regexp) int {
	size := 1
	if pattern.Op == syntax.OpLiteral {
		size = len(pattern.Rune)
	}
	for _, part := range pattern.Sub {
		size += estimatePatternSize(part)
	}
	if pattern.Op == syntax.OpRepeat {
		size *= max(pattern.Min, pattern.Max, 1)
	}
	return size
}

// countWideClasses counts the character classes that expand to thousands of characters, without parsing pattern.
func countWideClasses(pattern string) int {
	count := strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`)
	if ignoresCase.MatchString(pattern) {
		count += len(wideRange.FindAllString(pattern, -1))
	}
	return count
}
