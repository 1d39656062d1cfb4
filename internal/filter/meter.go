package filter

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/recapito/recapito/internal/celjson"
)

// CEL's built-in cost limit charges after an operation has run, and by the top-level size of its operands. It cannot
// stop one regular expression match on a large string, or one comparison of exponentially shared sublists.
// The meter charges before the operation. One unit is about the cost of evaluating one AST node.
const (
	// A filter's budget is baseBudget plus one unit per byte of event data, up to maxBudget.
	baseBudget = 5_000
	maxBudget  = 250_000
	// sharedBudget limits all filters of one event together; at worst it takes about as long as storing 10,000 deliveries.
	// The first exemptCost units of each filter do not count, so expensive filters cannot change a cheap filter's result.
	sharedBudget = 4_000_000
	exemptCost   = 100

	bytesPerUnit = 16
	elementCost  = 4

	meterVariable = "@meter" // not a valid CEL identifier, so expressions cannot reference it
)

type meter struct {
	filterBudget    int
	sharedRemaining int

	spent, limit int   // for the filter being evaluated
	nodeID       int64 // of the AST node that was charged last
}

func newMeter(dataSize int) meter {
	return meter{filterBudget: min(baseBudget+dataSize, maxBudget), sharedRemaining: sharedBudget}
}

// begin resets the meter for one filter, and reports whether its fixed cost is within the limit.
func (m *meter) begin(cost int) bool {
	m.spent, m.limit = cost, exemptCost+min(m.filterBudget, m.sharedRemaining)
	return m.spent <= m.limit
}

// end deducts the filter's cost from the shared budget, and reports whether it exceeded its limit.
func (m *meter) end() (exhausted bool) {
	m.sharedRemaining -= max(min(m.spent, m.limit)-exemptCost, 0)
	return m.spent > m.limit
}

// charge adds units to m.spent. Over the limit, it aborts evaluation with the panic that CEL recovers from.
func (m *meter) charge(units int) {
	if m.spent += units; m.spent > m.limit {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
	}
}

// chargeBySize charges for a full traversal of value.
func (m *meter) chargeBySize(value ref.Val) {
	switch value := value.(type) {
	case types.String:
		m.charge(len(value) / bytesPerUnit)
	case types.Bytes:
		m.charge(len(value) / bytesPerUnit)
	case traits.Mapper:
		m.charge(2 * elementCost * getLength(value))
		for keys := value.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			m.chargeBySize(key)
			m.chargeBySize(value.Get(key))
		}
	case traits.Lister:
		m.charge(elementCost * getLength(value))
		for elements := value.Iterator(); elements.HasNext() == types.True; {
			m.chargeBySize(elements.Next())
		}
	}
}

func getLength(container traits.Sizer) int {
	size, _ := container.Size().(types.Int)
	return int(size)
}

// costFunc charges for a value before the enclosing operation uses it.
type costFunc func(m *meter, value ref.Val)

// meteredNode wraps an expression node and calls costFunc on its result. The result is an operand of a standard
// CEL function, so a number also loses its original digits here.
type meteredNode struct {
	interpreter.InterpretableV2
	id       int64
	costFunc costFunc
}

func (n *meteredNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

func (n *meteredNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := celjson.Unwrap(n.InterpretableV2.Exec(frame))
	n.costFunc(getMeter(frame, n.id), value)
	return value
}

// getMeter returns the evaluation's meter, and attributes the following charges to nodeID.
func getMeter(frame *interpreter.ExecutionFrame, nodeID int64) *meter {
	found, _ := frame.ResolveName(meterVariable)
	m, _ := found.(*meter)
	m.nodeID = nodeID
	return m
}
