package filter

import (
	"math"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/recapito/recapito/internal/celjson"
)

var exprFactory = ast.NewExprFactory()

func visitExprs(tree *ast.AST, visit func(ast.Expr)) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(visit))
}

// eraseNumberTypes makes every number in tree an int, so that the type checker accepts any mix of numbers, as the
// evaluator does. The tree is then valid only for type checking.
func eraseNumberTypes(tree *ast.AST) {
	visitExprs(tree, func(expr ast.Expr) {
		if expr.Kind() == ast.LiteralKind && isNumber(expr.AsLiteral()) {
			expr.SetKindCase(exprFactory.NewLiteral(expr.ID(), types.IntZero))
		}
		if call := expr.AsCall(); !call.IsMemberFunction() &&
			(call.FunctionName() == overloads.TypeConvertDouble || call.FunctionName() == overloads.TypeConvertUint) {
			expr.SetKindCase(exprFactory.NewCall(expr.ID(), overloads.TypeConvertInt, call.Args()...))
		}
	})
}

// prepareForPlanning does the part of the type checker's work that evaluation needs, and normalizes number literals.
func (d *dialect) prepareForPlanning(tree *ast.AST, text string) {
	visitExprs(tree, func(expr ast.Expr) {
		switch expr.Kind() {
		case ast.IdentKind:
			// Without a reference, every evaluation would first look up data.total as a variable with a dot in its name.
			if reference := variableReferences[expr.AsIdent()]; reference != nil {
				tree.SetReference(expr.ID(), reference)
			}
		case ast.LiteralKind:
			if double, ok := expr.AsLiteral().(types.Double); ok {
				offsets, _ := tree.SourceInfo().GetOffsetRange(expr.ID())
				expr.SetKindCase(exprFactory.NewLiteral(expr.ID(), normalizeLiteral(float64(double), text, int(offsets.Start))))
			}
		case ast.CallKind:
			// The parser reads json.encode(x) as a method call on a variable named json.
			if call := expr.AsCall(); call.IsMemberFunction() && call.Target().Kind() == ast.IdentKind {
				if name := call.Target().AsIdent() + "." + call.FunctionName(); d.functions[name] != nil {
					expr.SetKindCase(exprFactory.NewCall(expr.ID(), name, call.Args()...))
				}
			}
		}
	})
}

var numberLiteral = regexp.MustCompile(`^-?[0-9.]+([eE][-+]?[0-9]+)?`)

// normalizeLiteral converts the double literal at runeOffset in text as it would be converted in an event.
func normalizeLiteral(value float64, text string, runeOffset int) ref.Val {
	if math.Abs(value) < 1<<53 {
		return celjson.FromFloat(value)
	}
	// The parser has rounded the value, so read its digits again.
	digits := strings.TrimPrefix(numberLiteral.FindString(string([]rune(text)[runeOffset:])), "-")
	switch {
	case digits == "":
		return types.Double(value)
	case value < 0:
		return celjson.ParseNumber("-" + digits)
	}
	return celjson.ParseNumber(digits)
}

var variableReferences = map[string]*ast.ReferenceInfo{
	"id":        ast.NewIdentReference("id", nil),
	"type":      ast.NewIdentReference("type", nil),
	"timestamp": ast.NewIdentReference("timestamp", nil),
	"tags":      ast.NewIdentReference("tags", nil),
	"data":      ast.NewIdentReference("data", nil),
}
