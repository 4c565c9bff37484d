package plan

import (
	"cmp"
	"strings"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/syntax"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// callSite is a function call as it is written.
type callSite struct {
	*ast.CallExpr
	// name is in upper case, without any SAFE prefix.
	name       string
	safe, star bool
}

// callOf reads a call, or COUNT(*). For anything else its CallExpr is nil.
func callOf(node ast.Expr) (c callSite) {
	switch n := node.(type) {
	case *ast.CountStarExpr:
		path := &ast.Path{Idents: []*ast.Ident{{NamePos: n.Count, Name: "COUNT"}}}
		return callSite{CallExpr: &ast.CallExpr{Func: path}, name: "COUNT", star: true}
	case *ast.CallExpr:
		c.CallExpr = n
		c.name, c.safe = strings.CutPrefix(strings.ToUpper(joinNames(n.Func.Idents)), "SAFE.")
	}
	return c
}

func typeList(exprs []*Expr) string {
	const most = 10
	var names []string
	for _, e := range exprs[:min(len(exprs), most)] {
		if e.untyped {
			names = append(names, "NULL")
		} else {
			names = append(names, e.Type.String())
		}
	}
	return strings.Join(names, ", ")
}

func (a *analyzer) noSignature(at ast.Node, name string, args []*Expr) {
	kind := "operator"
	switch at.(type) {
	case *ast.CallExpr, *ast.IfExpr, *ast.ExtractExpr:
		if kind = "function"; isAggregate(name) {
			kind = "aggregate function"
		}
	}
	if len(args) == 0 {
		a.failf(at, "No matching signature for %s %s with no arguments", kind, name)
	}
	a.failf(at, "No matching signature for %s %s for argument types: %s", kind, name, typeList(args))
}

func isAggregate(name string) bool {
	class, _ := function.Lookup(name)
	return class == function.Aggregate
}

func (a *analyzer) resolve(at ast.Node, name string, args []*Expr) *function.Call {
	call := function.Resolve(name, operands(args))
	if call == nil {
		a.noSignature(at, name, args)
	}
	if call.Result.Kind == value.KindArray {
		a.arrayType(at, call.Result.Elem)
	}
	for i, arg := range args {
		if part := function.Part(arg.Value.Int()); arg.Type.Kind == value.KindPart && !call.Accepts(part) {
			a.failf(arg.at, "%s does not support the %s date part for %s", name, part, args[0].Type)
		}
		if call.NeedsConstant(i) && !arg.Constant() {
			a.failf(arg.at, "Argument %d to %s must be a literal or query parameter", i+1, name)
		}
	}
	return call
}

// call applies a scalar function or an operator of the library.
func (a *analyzer) call(at ast.Node, name string, args ...*Expr) *Expr {
	return a.apply(at, a.resolve(at, name, args), args...)
}

func (a *analyzer) arguments(s *scope, c callSite) (args []*Expr) {
	if len(c.NamedArgs) > 0 {
		a.failf(c.NamedArgs[0], "Named argument %s not found in signature for call to function %s", c.NamedArgs[0].Name.Name, c.name)
	}
	for i, node := range c.Args {
		arg, ok := node.(*ast.ExprArg)
		switch {
		case !ok:
			a.failf(node, "Function %s does not take a lambda here", c.name)
		case i == function.PartArgument(c.name):
			args = append(args, a.part(arg))
		case syntax.Marker(arg) == syntax.Interval:
			interval := callOf(arg.Expr)
			if interval.CallExpr == nil || len(interval.Args) != 2 {
				a.failf(arg, "Syntax error: INTERVAL takes a number and a date part")
			}
			count := a.expect(a.named(s, interval.Args[0]).expr, value.Int64Type, "An INTERVAL")
			args = append(args, count, a.part(interval.Args[1]))
		default:
			args = append(args, a.expr(s, arg.Expr))
		}
	}
	return args
}

func (a *analyzer) function(s *scope, c callSite) *Expr {
	class, known := function.Lookup(c.name)
	switch {
	case class == function.Aggregate:
		return a.aggregate(s, c)
	case class == function.Window:
		a.failf(c.CallExpr, "Analytic function %s cannot be called without an OVER clause", c.name)
	case c.Distinct || c.NullHandling != nil || c.Having != nil || c.OrderBy != nil || c.Limit != nil:
		a.failf(c.CallExpr, "Non-aggregate function %s cannot take DISTINCT, IGNORE NULLS, HAVING, ORDER BY or LIMIT", c.name)
	}
	if len(c.Args) == 2 {
		if lambda, ok := c.Args[1].(*ast.LambdaArg); ok {
			return a.higherOrder(s, c, lambda)
		}
	}
	if !known {
		return a.specialForm(s, c)
	}
	e := a.call(c.CallExpr, c.name, a.arguments(s, c)...)
	if e.Call.Has(function.Volatile) {
		a.facts.mutable = c.name
	}
	if c.safe {
		e.Safe = true
		return a.build(e.at, *e)
	}
	return e
}

// specialForm analyses the functions that do not simply map values to a value.
func (a *analyzer) specialForm(s *scope, c callSite) *Expr {
	at := c.CallExpr
	var args []*Expr
	switch c.name {
	case "COALESCE", "IFNULL", "IFERROR", "NULLIFERROR":
		args = a.arguments(s, c)
		given := args
		if c.name == "NULLIFERROR" {
			given = append(given, a.null(at))
		}
		if unified, t := a.unify(given); t != nil && (len(given) == 2 || len(given) > 0 && c.name == "COALESCE") {
			op := Coalesce
			if strings.HasSuffix(c.name, "ERROR") {
				op = IfError
			}
			return a.build(at, Expr{Op: op, Type: t, Args: unified})
		}
	case "ISERROR":
		if args = a.arguments(s, c); len(args) == 1 {
			return a.build(at, Expr{Op: IsError, Type: value.BoolType, Args: args})
		}
	case "CURRENT_TIMESTAMP", "CURRENT_DATE":
		return a.clock(at, c.name, a.arguments(s, c))
	case "VIEW_PARAMETERS":
		if args = a.arguments(s, c); len(args) == 1 && args[0].Op == Literal && args[0].Type.Kind == value.KindString {
			a.facts.viewParameters, a.facts.mutable = true, c.name
			return a.build(at, Expr{Op: ViewParameter, Type: value.StringType, Name: args[0].Value.Text()})
		}
	case "ARRAY_FILTER", "ARRAY_TRANSFORM":
		args = a.arguments(s, c)
	case strings.ToUpper(syntax.Interval):
		a.failf(at, "Unexpected INTERVAL expression")
	default:
		if strings.HasPrefix(c.name, "ST_") || strings.HasPrefix(c.name, "S2_") || c.name == "CLUSTER_ATTRIBUTE" {
			a.unimplemented(at, "The function "+c.name)
		}
		a.failf(at, "Function not found: %s", joinNames(c.Func.Idents))
	}
	a.noSignature(at, c.name, args)
	return nil
}

func (a *analyzer) clock(at ast.Node, name string, args []*Expr) *Expr {
	a.facts.mutable = name
	now := a.build(at, Expr{Op: Now, Type: value.TimestampType})
	if name == "CURRENT_DATE" {
		return a.call(at, "DATE", append([]*Expr{now}, args...)...)
	}
	if len(args) > 0 {
		a.noSignature(at, name, args)
	}
	return now
}

// higherOrder analyses a function of an array and a lambda.
func (a *analyzer) higherOrder(s *scope, c callSite, lambda *ast.LambdaArg) *Expr {
	at, array := c.CallExpr, a.named(s, c.Args[0]).expr
	if array.untyped {
		array = a.coerce(array, value.ArrayOf(value.Int64Type))
	}
	if array.Type.Kind != value.KindArray || len(lambda.Args) > 2 {
		a.noSignature(at, c.name, []*Expr{array})
	}
	if len(a.lambdaSlots) == s.lambdas {
		a.lambdaSlots = append(a.lambdaSlots, a.newSlots(2))
	}
	slot, inner := a.lambdaSlots[s.lambdas], s.in("a lambda")
	inner.lambdas++
	for i, t := range []*value.Type{array.Type.Elem, value.Int64Type}[:len(lambda.Args)] {
		variable := a.build(lambda, Expr{Op: Variable, Type: t, Slot: slot + Slot(i)})
		inner.columns = append(inner.columns, column{name: lambda.Args[i].Name, expr: variable})
	}
	body := a.expr(inner, lambda.Expr)
	each := func(op Op, t *value.Type) *Expr {
		return a.build(at, Expr{Op: op, Type: t, Slot: slot, Args: []*Expr{array, body}})
	}
	if c.name == "ARRAY_TRANSFORM" {
		return each(TransformArray, a.arrayType(at, body.Type))
	}
	body = a.expect(body, value.BoolType, "The lambda of "+c.name)
	switch c.name {
	case "ARRAY_FILTER":
		return each(FilterArray, array.Type)
	case "ARRAY_INCLUDES", "ARRAY_OFFSET", "ARRAY_OFFSETS":
		return a.call(at, c.name, each(TransformArray, value.ArrayOf(value.BoolType)), a.constant(at, value.BoolType, value.Bool(true)))
	}
	a.failf(lambda, "Function %s does not take a lambda", c.name)
	return nil
}

// aggregateCall analyses what aggregates and window functions have in common.
// The result's Name spells the modifiers, so that equal calls get equal ids.
func (a *analyzer) aggregateCall(s *scope, c callSite) Expr {
	at := c.CallExpr
	if c.Having != nil || c.safe {
		a.unimplemented(at, "An aggregate with HAVING MAX, HAVING MIN or SAFE")
	}
	args := a.arguments(s, c)
	if len(args) == 0 && c.name == "COUNT" && !c.star {
		a.noSignature(at, c.name, nil)
	}
	call := &AggregateCall{Call: a.resolve(at, c.name, args), Distinct: c.Distinct}
	e := Expr{Op: aggregateCall, Type: call.Result, Call: call.Call, Args: a.coerceEach(args, call.Params), aggregate: call}
	if c.Distinct {
		if e.Name += "distinct"; call.Class != function.Aggregate || !call.Params[0].Groupable() {
			a.failf(at, "%s cannot take DISTINCT with arguments of type %s", c.name, typeList(args))
		}
	}
	if _, call.IgnoreNulls = c.NullHandling.(*ast.IgnoreNulls); call.IgnoreNulls {
		e.Name += "ignore"
	} else if c.NullHandling != nil && !call.Has(function.TakesNull) {
		a.unimplemented(c.NullHandling, "RESPECT NULLS in "+c.name)
	}
	if (c.OrderBy != nil || c.Limit != nil) && !call.Has(function.Ordered) {
		a.failf(at, "%s does not support ORDER BY or LIMIT in arguments", c.name)
	}
	for _, key := range a.sortKeys(s, c.OrderBy, nil) {
		e.Args, call.Descending = append(e.Args, key.expr), append(call.Descending, key.descending)
		e.Name += key.direction()
	}
	if c.Limit != nil {
		call.Limit = a.count(c.Limit.Count, "LIMIT")
		e.Name += c.Limit.SQL()
	}
	return e
}

func (a *analyzer) aggregate(s *scope, c callSite) *Expr {
	if s.clause != "" {
		a.failf(c.CallExpr, "Aggregate function %s not allowed in %s", c.name, s.clause)
	}
	e := a.build(c.CallExpr, a.aggregateCall(cmp.Or(s.rows, s).in("the arguments of an aggregate"), c))
	for _, arg := range e.Args {
		if arg.contents&(hasAggregate|hasWindow) != 0 {
			a.failf(c.CallExpr, "Aggregations of aggregations are not allowed")
		}
	}
	return e
}
