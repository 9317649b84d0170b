package expr

import (
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// linearTimeFunctions run in time proportional to their input. An expression of only these and
// operators needs no cost tracking, which would triple its evaluation time.
var linearTimeFunctions = []string{"startsWith", "endsWith", "contains", "size", "lowerAscii", "upperAscii", "trim",
	"string", "int", "double", "bool", "timestamp", "duration", "type"}

// stringPredicates are the methods that, like comparisons, are false for a null receiver.
var stringPredicates = []string{"startsWith", "endsWith", "contains", "matches"}

// rewriteResult describes a rewritten expression.
type rewriteResult struct {
	fields         map[string]fieldReference // by variable name
	needsCostLimit bool
	shadowsEvent   bool // a loop variable is named event
}

type rewriter struct {
	rewriteResult
	options Options
	// shadowsRecord is set if a loop variable is named record, which then hides the Kafka record.
	shadowsRecord bool
	factory       ast.ExprFactory
	lastID        int64
}

// rewriteTree modifies tree in place: each constant path into the event or record becomes a variable,
// and jsonOperators and sizeLimitedFunctions replace CEL's own.
func rewriteTree(tree *ast.AST, options Options) rewriteResult {
	r := rewriter{options: options, factory: ast.NewExprFactory(), lastID: ast.MaxID(tree)}
	r.shadowsRecord = hasLoopVariable(tree, recordVariable)
	r.fields = map[string]fieldReference{}
	// Children are visited first, so a path grows by one name at each node.
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(r.rewriteNode))
	return r.rewriteResult
}

func (r *rewriter) newID() int64 {
	r.lastID++
	return r.lastID
}

func (r *rewriter) rewriteNode(node ast.Expr) {
	switch node.Kind() {
	case ast.IdentKind:
		if node.AsIdent() == "event" {
			r.bindField(node, fieldReference{})
		} else if node.AsIdent() == recordVariable && !r.shadowsRecord {
			r.bindField(node, fieldReference{isRecord: true})
		}
	case ast.ComprehensionKind:
		r.needsCostLimit = true
		if node.AsComprehension().IterVar() == "event" {
			r.shadowsEvent = true
		}
	case ast.SelectKind:
		selection := node.AsSelect()
		operator := operators.Index
		if selection.IsTestOnly() {
			operator = operators.Has
		}
		name := r.factory.NewLiteral(r.newID(), types.String(selection.FieldName()))
		r.rewriteOperator(node, operator, selection.Operand(), name)
	case ast.CallKind:
		r.rewriteCall(node)
	}
}

func (r *rewriter) rewriteCall(node ast.Expr) {
	call := node.AsCall()
	name := call.FunctionName()
	switch {
	case jsonOperators[name] != nil:
		r.rewriteOperator(node, name, call.Args()[0], call.Args()[1])
		return
	case sizeLimitedFunctions[name] != nil:
		args := append([]ast.Expr{call.Target()}, call.Args()...)
		node.SetKindCase(r.factory.NewCall(0, overridePrefix+name, args...))
	case call.IsMemberFunction() && slices.Contains(stringPredicates, name):
		node.SetKindCase(r.addNullGuard(call))
	}
	isOperator := strings.ContainsAny(name, "_@")
	if !isOperator && !slices.Contains(linearTimeFunctions, name) {
		r.needsCostLimit = true
	}
}

// rewriteOperator replaces node with a variable if it extends a path by a constant name, and otherwise with a JSON operator.
func (r *rewriter) rewriteOperator(node ast.Expr, operator string, left, right ast.Expr) {
	parent, isField := r.fields[left.AsIdent()]
	name, isConstantName := right.AsLiteral().(types.String)
	isPath := isField && !parent.isPresenceTest
	isMemberAccess := operator == operators.Index || operator == operators.Has
	if isPath && isMemberAccess && isConstantName {
		path := append(slices.Clone(parent.path), string(name))
		r.bindField(node, fieldReference{path: path, isRecord: parent.isRecord, isPresenceTest: operator == operators.Has, nullIsPresent: r.options.NullIsPresent})
		return
	}
	testsPresence := operator == operators.Has || operator == operators.In
	if testsPresence && r.options.NullIsPresent {
		operator += nullIsPresentSuffix
	}
	node.SetKindCase(r.factory.NewCall(0, overridePrefix+operator, left, right))
}

// bindField replaces node with a new variable that resolves to field.
func (r *rewriter) bindField(node ast.Expr, field fieldReference) {
	name := "field:" + strconv.Itoa(len(r.fields))
	r.fields[name] = field
	node.SetKindCase(r.factory.NewIdent(0, name))
}

// addNullGuard converts t.f(x) to t != null && t.f(x). As in CEL's bind macro, a
// comprehension over an empty list evaluates t only once.
func (r *rewriter) addNullGuard(call ast.CallExpr) ast.Expr {
	const variable = overridePrefix + "target"
	f := r.factory
	newVariable := func() ast.Expr { return f.NewIdent(r.newID(), variable) }
	isNotNull := f.NewCall(r.newID(), operators.NotEquals, newVariable(), f.NewLiteral(r.newID(), types.NullValue))
	predicate := f.NewMemberCall(r.newID(), call.FunctionName(), newVariable(), call.Args()...)
	result := f.NewCall(r.newID(), operators.LogicalAnd, isNotNull, predicate)
	emptyList := f.NewList(r.newID(), nil, nil)
	loopCondition := f.NewLiteral(r.newID(), types.False)
	return f.NewComprehension(r.newID(), emptyList, "#unused", variable, call.Target(), loopCondition, newVariable(), result)
}
