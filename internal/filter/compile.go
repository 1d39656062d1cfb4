package filter

import (
	"errors"
	"fmt"
	"sync"
	"weak"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// MaxLength is the maximum length of a filter expression, in bytes.
const MaxLength = 2048

const (
	maxDepth  = 32
	cacheSize = 4096

	bytesPerSizeUnit = 64 // long literals and comments add parsing time
)

// dialect holds what differs between filters and a Language.
type dialect struct {
	noun                     string // for error messages, with its article
	maxLength, maxContainers int
	computesValue            bool // otherwise the result must be a bool
	functions                map[string]Function
}

var filterDialect = &dialect{noun: "a filter", maxLength: MaxLength, maxContainers: maxContainers}

// compiler holds the CEL environment and parser of a dialect.
type compiler struct {
	*dialect
	env    *cel.Env
	parser *parser.Parser // a Pratt parser, many times faster than the one in env
	warmUp sync.Once
}

// getCompiler initialises the compiler lazily: most commands and many servers never use it.
var getCompiler = sync.OnceValues(newCompiler)

func newCompiler() (*compiler, error) { return newDialectCompiler(filterDialect) }

func newDialectCompiler(dialect *dialect, declarations ...cel.EnvOption) (*compiler, error) {
	env, err := cel.NewEnv(append([]cel.EnvOption{
		cel.Variable("type", cel.StringType),
		cel.Variable("tags", cel.ListType(cel.StringType)),
		cel.Variable("data", cel.DynType),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}, declarations...)...)
	if err != nil {
		return nil, err
	}
	pratt, err := parser.NewParser(parser.EnablePrattParser(true), parser.Macros(env.Macros()...), parser.MaxRecursionDepth(maxDepth))
	return &compiler{dialect: dialect, env: env, parser: pratt}, err
}

func (c *compiler) checkTypes(text string) error {
	// The type checker fills a catalog on the first unknown name, and concurrent checks read it without a lock.
	// Trigger that write once, before any real check.
	c.warmUp.Do(func() { c.env.Compile("unknown") })
	parsed, issues := c.env.Parse(text)
	if issues.Err() != nil {
		return formatFirstError(issues.Errors())
	}
	eraseNumberTypes(parsed.NativeRep())
	checked, issues := c.env.Check(parsed)
	if issues.Err() != nil {
		return formatFirstError(issues.Errors())
	}
	if kind := checked.OutputType().Kind(); !c.computesValue && kind != types.BoolKind && kind != types.DynKind {
		return errors.New("must be a condition that is true or false, such as data.total > 100")
	}
	return nil
}

// Check validates the expression and caches the result for Compile. The error gives the position of the problem;
// callers prefix it with the field name.
func Check(text string) error {
	compiler, err := getCompiler()
	if err != nil {
		return fmt.Errorf("cannot be compiled: %w", err)
	}
	filter, err := compiler.check(text)
	if err == nil && getCachedFilter(text) == nil { // do not replace an instance that is in use
		filterCache.Add(text, weak.Make(filter))
	}
	return err
}

func (c *compiler) check(text string) (*Filter, error) {
	parsed, err := c.parse(text) // first, because its limits bound the type checker's work
	if err != nil {
		return nil, err
	}
	if err := c.checkTypes(text); err != nil {
		return nil, err
	}
	return parsed.plan()
}

// filterCache holds weak pointers, so that a subscriber who repeatedly changes large filters cannot fill memory with old ones.
var filterCache, _ = lru.New[string, weak.Pointer[Filter]](cacheSize) // it fails only for a size below 1

func getCachedFilter(text string) *Filter {
	pointer, _ := filterCache.Get(text)
	return pointer.Value()
}

// compileGroup deduplicates compilation. A tenant's first concurrent publishes on a node need the same filters, and
// compiling them once per request would occupy every core.
var compileGroup singleflight.Group

// Compile returns the Filter for an expression that has passed Check. One publish may wait for thousands of
// compilations, so it skips type checking; it still enforces the cost limits.
func Compile(text string) (*Filter, error) {
	if filter := getCachedFilter(text); filter != nil {
		return filter, nil
	}
	result, err, _ := compileGroup.Do(text, func() (any, error) {
		if filter := getCachedFilter(text); filter != nil {
			return filter, nil
		}
		filter, err := compile(text)
		if err == nil {
			filterCache.Add(text, weak.Make(filter))
		}
		return filter, err
	})
	filter, _ := result.(*Filter)
	return filter, err
}

func compile(text string) (*Filter, error) {
	compiler, err := getCompiler()
	if err != nil {
		return nil, fmt.Errorf("cannot be compiled: %w", err)
	}
	parsed, err := compiler.parse(text)
	if err != nil {
		return nil, err
	}
	return parsed.plan()
}

// parsedFilter is a parsed expression with its cost model, before planning.
type parsedFilter struct {
	*compiler
	tree      *ast.AST
	costModel *costModel
	cost      int
	size      int
}

func (c *compiler) parse(text string) (*parsedFilter, error) {
	if len(text) > c.maxLength {
		return nil, fmt.Errorf("is longer than %d bytes", c.maxLength)
	}
	tree, parseErrors := c.parser.Parse(common.NewTextSource(text))
	if err := formatFirstError(parseErrors.GetErrors()); err != nil {
		return nil, err
	}
	c.prepareForPlanning(tree, text)
	model := newCostModel(c.dialect, cel.NewIssuesWithSourceInfo(parseErrors, tree.SourceInfo()))
	cost := model.estimateCost(ast.NavigateAST(tree))
	size := model.computeSize() + len(text)/bytesPerSizeUnit
	return &parsedFilter{compiler: c, tree: tree, costModel: model, cost: cost, size: size}, formatFirstError(parseErrors.GetErrors())
}

func (p *parsedFilter) plan() (*Filter, error) {
	program, err := p.env.PlanProgram(p.tree,
		cel.CustomDecoratorV2(useJSONArithmetic),
		cel.CustomDecoratorV2(compilePattern),
		cel.CustomDecoratorV2(p.decorate),
		cel.CustomDecoratorV2(p.costModel.decorate),
	)
	if err != nil {
		return nil, fmt.Errorf("is not valid: %w", err)
	}
	return &Filter{program: program, cost: p.cost, size: p.size}, nil
}

func formatFirstError(parseErrors []*common.Error) error {
	if len(parseErrors) == 0 {
		return nil
	}
	first := parseErrors[0]
	if first.Location.Line() < 1 {
		return fmt.Errorf("is not valid: %.300s", first.Message)
	}
	return fmt.Errorf("is not valid at line %d, column %d: %.300s", first.Location.Line(), first.Location.Column()+1, first.Message)
}
