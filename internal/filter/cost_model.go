package filter

import (
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Limits per filter, which bound the type checker's work.
const (
	maxLoops      = 8
	maxContainers = 32
)

const timeZoneCost = 1000 // loading a time zone reads a file

// costModel maps AST node IDs to cost functions. It reports to issues any construct whose cost it cannot bound.
type costModel struct {
	*dialect
	costFuncs map[int64]costFunc // by AST node ID
	// computedIndexes holds the IDs of index operations such as a[b]. CEL plans two nodes with each: the key, then the result.
	computedIndexes map[int64]bool
	issues          *cel.Issues

	nodeCount, loopCount, containerCount, patternBytes, patternSize, wideClassCount int
}

func newCostModel(dialect *dialect, issues *cel.Issues) *costModel {
	return &costModel{dialect: dialect, costFuncs: map[int64]costFunc{}, computedIndexes: map[int64]bool{}, issues: issues}
}

// computeSize weights the counters by compile time (see BenchmarkCompile), and each loop by exemptCost, which it may
// spend on every event outside the shared budget.
func (c *costModel) computeSize() int {
	return c.nodeCount + c.patternBytes + c.patternSize/8 + 100*c.wideClassCount + exemptCost*c.loopCount
}

// decorate is a CEL decorator that wraps each node that has a cost function in a meteredNode.
func (c *costModel) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if c.computedIndexes[node.ID()] {
		delete(c.computedIndexes, node.ID())
		return node, nil
	}
	if costFunc := c.costFuncs[node.ID()]; costFunc != nil {
		delete(c.costFuncs, node.ID())
		return &meteredNode{node, node.ID(), costFunc}, nil
	}
	return node, nil
}

// estimateCost registers the cost functions within expr, and returns the fixed cost of evaluating it once.
func (c *costModel) estimateCost(expr ast.NavigableExpr) int {
	c.nodeCount++
	cost := 1
	children := expr.Children()
	switch expr.Kind() {
	case ast.LiteralKind:
		if text, ok := expr.AsLiteral().(types.String); ok {
			cost += len(text) / bytesPerUnit
		}
	case ast.CallKind:
		cost += c.estimateCallCost(expr.AsCall().FunctionName(), children)
		if expr.AsCall().FunctionName() == operators.Index && !isLiteral(children[1]) {
			c.computedIndexes[expr.ID()] = true
		}
	case ast.MapKind:
		c.checkKeys(expr.AsMap())
		fallthrough
	case ast.ListKind:
		if c.containerCount++; c.containerCount > c.maxContainers {
			c.issues.ReportErrorAtID(expr.ID(), "%s may contain at most %d lists and maps", c.noun, c.maxContainers)
		}
		cost += elementCost
		if !c.computesValue { // otherwise the functions that traverse a container charge for it
			c.addCostHook((*meter).chargeBySize, children...)
		}
	case ast.ComprehensionKind:
		if c.loopCount++; c.loopCount > maxLoops {
			c.issues.ReportErrorAtID(expr.ID(), "%s may use all, exists, exists_one, filter and map at most %d times", c.noun, maxLoops)
		}
	}
	for _, child := range children {
		childCost := c.estimateCost(child)
		cost += childCost
		if expr.Kind() == ast.ComprehensionKind && child.ID() == expr.AsComprehension().LoopStep().ID() {
			c.costFuncs[child.ID()] = func(m *meter, _ ref.Val) { m.charge(childCost) }
		}
	}
	return cost
}

// estimateCallCost registers cost functions on the operands whose size determines the function's run time, and
// returns any additional fixed cost. For a method call, operands[0] is the receiver.
func (c *costModel) estimateCallCost(function string, operands []ast.NavigableExpr) (extra int) {
	if c.functions[function] != nil {
		return 0 // it charges for its own work
	}
	switch function {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse:
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		overloads.StartsWith, overloads.EndsWith:
		// These stop at the end of the shorter operand.
		if !slices.ContainsFunc(operands, isLiteral) {
			c.addCostHook((*meter).chargeBySize, operands...)
		} else if c.computesValue {
			c.addCostHook(func(*meter, ref.Val) {}, operands...) // the meteredNode unwraps a number
		}
	case operators.Index:
		c.addCostHook((*meter).chargeBySize, operands[1])
	case operators.In:
		c.addCostHook((*meter).chargeBySize, operands[0])
		c.addCostHook(chargeBySizeUnless[traits.Mapper], operands[1])
	case overloads.Size:
		c.addCostHook(chargeBySizeUnless[traits.Iterable], operands...)
	case overloads.Matches:
		c.addMatchCostHook(operands)
	default:
		c.addCostHook((*meter).chargeBySize, operands...)
		if len(operands) == 2 && strings.HasPrefix(function, "get") { // getHours("Europe/Rome") and similar
			return timeZoneCost
		}
	}
	return 0
}

// checkKeys bounds the size of types: each nested {x: x} would double the type that the checker processes.
func (c *costModel) checkKeys(literal ast.MapExpr) {
	for _, entry := range literal.Entries() {
		if key := entry.AsMapEntry().Key(); key.Kind() != ast.LiteralKind {
			c.issues.ReportErrorAtID(key.ID(), "the keys of a map must be literals")
		}
	}
}

// addCostHook registers costFunc for each operand whose size is not already part of the fixed cost.
func (c *costModel) addCostHook(costFunc costFunc, operands ...ast.NavigableExpr) {
	for _, operand := range operands {
		// The elements of a loop's accumulator were charged when they were added.
		accumulator := operand.Kind() == ast.IdentKind && operand.AsIdent() == "@result"
		if !isLiteral(operand) && !accumulator && operand.Kind() != ast.ListKind {
			c.costFuncs[operand.ID()] = costFunc
		}
	}
}

func isLiteral(expr ast.NavigableExpr) bool { return expr.Kind() == ast.LiteralKind }

// chargeBySizeUnless is the costFunc for an operation that takes constant time on values of type Exempt.
func chargeBySizeUnless[Exempt any](m *meter, value ref.Val) {
	if _, exempt := value.(Exempt); !exempt {
		m.chargeBySize(value)
	}
}
