// Package expr compiles CEL expressions and evaluates them against the JSON of an event.
package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // an expression may name a time zone, and the container image has no zone database
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/text"
)

// Limits on one expression.
const (
	MaxSourceBytes = 16 << 10
	// MaxCost is in CEL's cost units: about one for each operation.
	MaxCost = 100_000
)

const maxErrorLength = 300

// getEnvironment returns a CEL environment without a clock or randomness, so that a resumed run gets the same results.
var getEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("event", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable(recordVariable, cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(MaxSourceBytes),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
		ext.Strings(),
	}
	return cel.NewEnv(slices.Concat(declareJSONOperators(), declareSizeLimitedFunctions(), options)...)
})

// Expression is compiled CEL that decodes only the fields that it references.
// It is safe for concurrent use, with one [Activation] for each goroutine.
type Expression struct {
	key     string
	program cel.Program
	fields  map[string]fieldReference

	readsEvent, readsRecord bool
	// constantJSON is the result of an expression that references no field.
	constantJSON []byte
	// copiedPath is set if the expression is a single field, whose bytes are copied without evaluation.
	copiedPath []string
}

// Options select the semantics of an expression.
type Options struct {
	// NullIsPresent makes has() and `in` true for a member whose value is null.
	NullIsPresent bool
}

// Compile compiles an expression of any type. key is its spec key, which prefixes every error.
func Compile(key, source string, options Options) (*Expression, error) {
	return compile(key, source, cel.DynType, options)
}

// CompileCondition is [Compile] for an expression that must be boolean.
func CompileCondition(key, source string, options Options) (*Expression, error) {
	return compile(key, source, cel.BoolType, options)
}

func compile(key, source string, resultType *cel.Type, options Options) (*Expression, error) {
	env, err := getEnvironment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, newCompileError(key, issues.Errors()[0])
	}
	outputType := checked.OutputType()
	if resultType == cel.BoolType && !outputType.IsAssignableType(cel.BoolType) {
		return nil, config.Invalid(key, "has type %s, expected bool", outputType)
	}

	parsed, _ := env.Parse(source) // env.Compile has parsed the same source
	tree := parsed.NativeRep()
	rewritten := rewriteTree(tree, options)
	if rewritten.shadowsEvent {
		return nil, config.Invalid(key, "a loop variable cannot be named event")
	}
	if err := checkRecordFields(key, rewritten.fields); err != nil {
		return nil, err
	}
	programOptions := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if rewritten.needsCostLimit {
		programOptions = append(programOptions, cel.CostLimit(MaxCost), cel.CostTracking(stringCostEstimator{}))
	}
	program, err := env.PlanProgram(tree, programOptions...)
	if err != nil {
		return nil, config.Invalid(key, "%v", err)
	}

	x := &Expression{key: key, program: program, fields: rewritten.fields}
	for _, field := range x.fields {
		x.readsRecord = x.readsRecord || field.isRecord
		x.readsEvent = x.readsEvent || !field.isRecord
	}
	root, isField := x.fields[tree.Expr().AsIdent()]
	if isField && !root.isPresenceTest && !root.isRecord {
		x.copiedPath = root.path
	}
	if len(x.fields) == 0 {
		x.constantJSON, err = x.appendResult(nil, nil, &Activation{})
		if err != nil {
			return nil, config.Invalid(key, "%s", text.Truncate(err.Error(), maxErrorLength))
		}
	}
	return x, nil
}

func newCompileError(key string, issue *cel.Error) error {
	message := strings.TrimSuffix(issue.Message, " (in container '')")
	if strings.Contains(message, "undeclared reference") { // CEL has no error codes
		message += `; a field starts with "event.", and a string is quoted, as in "'USD'"`
	}
	return config.Invalid(key, "at character %d: %s", issue.Location.Column()+1, message)
}

// ReadsEvent reports whether x references the variable event.
func (x *Expression) ReadsEvent() bool { return x.readsEvent }

// ListPaths returns the constant paths into the event that x references, except those that only lead to another, in no order.
func (x *Expression) ListPaths() (paths [][]string) {
	for _, field := range x.fields {
		if !field.isRecord && len(field.path) > 0 && !x.hasFieldBelow(field.path) {
			paths = append(paths, field.path)
		}
	}
	return paths
}

func (x *Expression) hasFieldBelow(parent []string) bool {
	for _, field := range x.fields {
		if !field.isRecord && len(field.path) > len(parent) && slices.Equal(field.path[:len(parent)], parent) {
			return true
		}
	}
	return false
}

// EvaluateCondition reports whether the expression is true for event. A null result is false.
func (x *Expression) EvaluateCondition(event *eventjson.Event, activation *Activation) (bool, error) {
	value, err := x.evaluate(event, activation)
	if err != nil {
		return false, x.wrapError(err)
	}
	switch value {
	case types.True:
		return true, nil
	case types.False, types.NullValue:
		return false, nil
	}
	return false, x.wrapError(fmt.Errorf("result has type %s, expected bool", value.Type().TypeName()))
}

// AppendJSON appends the expression's result for event to dst, as JSON.
func (x *Expression) AppendJSON(dst []byte, event *eventjson.Event, activation *Activation) ([]byte, error) {
	if x.constantJSON != nil {
		return append(dst, x.constantJSON...), nil
	}
	if x.copiedPath != nil {
		if raw := event.Get(x.copiedPath...); raw != nil {
			return append(dst, raw...), nil
		}
	}
	start := len(dst)
	dst, err := x.appendResult(dst, event, activation)
	if err != nil {
		return dst, x.wrapError(err)
	}
	if x.readsRecord && !utf8.Valid(dst[start:]) {
		return dst, x.wrapError(errors.New("the result has bytes of the record's key or headers that are not UTF-8"))
	}
	return dst, nil
}

func (x *Expression) appendResult(dst []byte, event *eventjson.Event, activation *Activation) ([]byte, error) {
	value, err := x.evaluate(event, activation)
	if err != nil {
		return dst, err
	}
	return appendValue(dst, value)
}

func (x *Expression) evaluate(event *eventjson.Event, activation *Activation) (ref.Val, error) {
	activation.reset(event, x.fields)
	value, _, err := x.program.Eval(activation)
	if err != nil && strings.HasPrefix(err.Error(), "no such overload") { // CEL has no error codes
		if path := x.findNullField(event); path != "" {
			err = fmt.Errorf("%w; event.%s is null", err, path)
		}
	}
	return value, err
}

// findNullField returns the longest referenced path that is null or missing in event, or "".
func (x *Expression) findNullField(event *eventjson.Event) (longest string) {
	for _, field := range x.fields {
		if field.isPresenceTest || field.isRecord {
			continue
		}
		path := strings.Join(field.path, ".")
		// Comparing the text too makes the result independent of map order.
		order := cmp.Or(cmp.Compare(len(path), len(longest)), strings.Compare(path, longest))
		if order > 0 && decodeValue(event.Get(field.path...)) == types.NullValue {
			longest = path
		}
	}
	return longest
}

func (x *Expression) wrapError(err error) error {
	return fmt.Errorf("%s: %s", x.key, text.Truncate(err.Error(), maxErrorLength))
}
