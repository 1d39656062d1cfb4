package filter

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/recapito/recapito/internal/celjson"
)

// decorate is a CEL decorator that installs the dialect's functions, and makes map literals keep their order.
func (d *dialect) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	switch node := node.(type) {
	case interpreter.InterpretableCall:
		if function := d.functions[node.Function()]; function != nil {
			return &functionNode{id: node.ID(), function: function, args: node.Args()}, nil
		}
	case interpreter.InterpretableConstructor:
		if d.computesValue && node.Type() == types.MapType {
			return newObjectNode(node), nil
		}
	}
	return node, nil
}

type functionNode struct {
	id       int64
	function Function
	args     []interpreter.InterpretableV2
}

func (n *functionNode) ID() int64 { return n.id }

func (n *functionNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

func (n *functionNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(n.args))
	for index, arg := range n.args {
		if args[index] = arg.Exec(frame); types.IsError(args[index]) {
			return args[index]
		}
	}
	return types.LabelErrNode(n.id, n.function((*Budget)(getMeter(frame, n.id)), args))
}

// objectNode is a map literal with string keys.
type objectNode struct {
	id     int64
	names  celjson.Names
	values []interpreter.InterpretableV2
}

// newObjectNode returns literal itself if a key is not a string. Such a map is a lookup table, and cannot be encoded.
func newObjectNode(literal interpreter.InterpretableConstructor) interpreter.InterpretableV2 {
	keysAndValues := literal.InitVals()
	node := &objectNode{id: literal.ID(), names: celjson.NewNames(len(keysAndValues) / 2)}
	for offset := 0; offset < len(keysAndValues); offset += 2 {
		key, ok := getStringConstant(keysAndValues[offset])
		if !ok {
			return literal
		}
		if index := node.names.Add([]byte(key)); index < len(node.values) {
			node.values[index] = keysAndValues[offset+1]
		} else {
			node.values = append(node.values, keysAndValues[offset+1])
		}
	}
	return node
}

func getStringConstant(node interpreter.InterpretableV2) (string, bool) {
	constant, ok := node.(interpreter.InterpretableConst)
	if !ok {
		return "", false
	}
	text, ok := constant.Value().(types.String)
	return string(text), ok
}

func (n *objectNode) ID() int64 { return n.id }

func (n *objectNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

func (n *objectNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return celjson.NewObject(n.names, func(index int) ref.Val { return n.values[index].Exec(frame) })
}
