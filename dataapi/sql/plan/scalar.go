package plan

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/syntax"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func (a *analyzer) exprs(s *scope, nodes ...ast.Expr) []*Expr {
	list := make([]*Expr, len(nodes))
	for i, node := range nodes {
		list[i] = a.expr(s, node)
	}
	return list
}

func (a *analyzer) expr(s *scope, node ast.Expr) *Expr {
	a.enter(node)
	defer a.leave()
	switch n := node.(type) {
	case *ast.ParenExpr:
		return a.expr(s, n.Expr)
	case *ast.Param:
		return a.parameter(n)
	case *ast.Ident:
		return a.path(s, []*ast.Ident{n})
	case *ast.Path:
		return a.path(s, n.Idents)
	case *ast.SelectorExpr:
		return a.field(a.expr(s, n.Expr), n.Ident)
	case *ast.IndexExpr:
		return a.subscript(s, n)
	case *ast.UnaryExpr:
		return a.call(n, string(n.Op), a.expr(s, n.Expr))
	case *ast.BinaryExpr:
		return a.binary(s, n)
	case *ast.InExpr:
		return a.negate(n.Not, a.in(s, n))
	case *ast.BetweenExpr:
		return a.negate(n.Not, a.call(n, "BETWEEN", a.exprs(s, n.Left, n.RightStart, n.RightEnd)...))
	case *ast.IsNullExpr:
		return a.negate(n.Not, a.call(n, "IS NULL", a.expr(s, n.Left)))
	case *ast.IsUnknownExpr:
		return a.negate(n.Not, a.call(n, "IS NULL", a.expect(a.expr(s, n.Left), value.BoolType, "The operand of IS UNKNOWN")))
	case *ast.IsBoolExpr:
		return a.negate(n.Not, a.call(n, "IS "+strings.ToUpper(strconv.FormatBool(n.Right)), a.expr(s, n.Left)))
	case *ast.IsDistinctFromExpr:
		return a.negate(n.Not, a.call(n, "IS DISTINCT FROM", a.exprs(s, n.Left, n.Right)...))
	case *ast.CaseExpr:
		return a.caseExpr(s, n)
	case *ast.IfExpr:
		return a.choice(n, "IF", nil, a.exprs(s, n.Expr), a.exprs(s, n.TrueResult, n.ElseResult))
	case *ast.CastExpr:
		return a.cast(n, a.expr(s, n.Expr), a.typeOf(n.Type), n.Safe)
	case *ast.ExtractExpr:
		return a.extract(s, n)
	case *ast.CallExpr, *ast.CountStarExpr:
		return a.function(s, callOf(n))
	case *ast.ScalarSubQuery, *ast.ArraySubQuery, *ast.ExistsSubQuery:
		a.failf(n, "Subqueries are not supported")
	}
	return a.constructor(s, node)
}

// constructor analyses the literals of every type.
func (a *analyzer) constructor(s *scope, node ast.Expr) *Expr {
	switch n := node.(type) {
	case *ast.NullLiteral:
		return a.null(n)
	case *ast.BoolLiteral:
		return a.literal(n, value.BoolType, value.Bool(n.Value))
	case *ast.IntLiteral:
		v, err := function.ParseInt(n.Value)
		if err != nil {
			a.failf(n, "Invalid integer literal: %s", n.Value)
		}
		return a.literal(n, value.Int64Type, v)
	case *ast.FloatLiteral:
		f, err := strconv.ParseFloat(n.Value, 64)
		if err != nil {
			a.failf(n, "Invalid floating point literal: %s", n.Value)
		}
		return a.literal(n, value.Float64Type, value.Float(f))
	case *ast.StringLiteral:
		if !utf8.ValidString(n.Value) {
			a.failf(n, "Syntax error: a string literal must be valid UTF-8")
		}
		return a.literal(n, value.StringType, value.Text(n.Value))
	case *ast.BytesLiteral:
		return a.literal(n, value.BytesType, value.Bytes(n.Value))
	case *ast.DateLiteral:
		return a.cast(n, a.expr(s, n.Value), value.DateType, false)
	case *ast.TimestampLiteral:
		return a.cast(n, a.expr(s, n.Value), value.TimestampType, false)
	case *ast.ArrayLiteral:
		return a.array(s, n)
	case *ast.TupleStructLiteral:
		var fields []column
		for _, e := range a.exprs(s, n.Values...) {
			fields = append(fields, column{expr: e})
		}
		return a.structOf(n, fields)
	case *ast.TypelessStructLiteral:
		var fields []column
		for _, field := range n.Values {
			fields = append(fields, a.named(s, field))
		}
		return a.structOf(n, fields)
	case *ast.TypedStructLiteral:
		t := a.structType(n.Fields)
		if len(n.Values) != len(t.Fields) {
			a.failf(n, "STRUCT type has %d fields but constructor call has %d fields", len(t.Fields), len(n.Values))
		}
		return a.typedList(n, t, a.exprs(s, n.Values...))
	case *ast.NumericLiteral, *ast.JSONLiteral:
		a.failf(n, "NUMERIC and JSON values are not supported")
	}
	a.unimplemented(node, "This kind of expression")
	return nil
}

// named analyses an expression that may have an alias.
func (a *analyzer) named(s *scope, node ast.Node) column {
	switch n := node.(type) {
	case *ast.Alias:
		return column{name: n.As.Alias.Name, expr: a.expr(s, n.Expr)}
	case *ast.ExprArg:
		return column{name: implicitName(n.Expr), expr: a.expr(s, n.Expr)}
	case *ast.ExprSelectItem:
		return column{name: implicitName(n.Expr), expr: a.expr(s, n.Expr)}
	}
	a.failf(node, "Syntax error: expected an expression")
	return column{}
}

// list builds an array or a struct that may yet take another type. Its members
// are not coerced here, so that they too stay as written.
func (a *analyzer) list(at ast.Node, t *value.Type, members []*Expr) *Expr {
	return a.build(at, Expr{Op: Call, Type: t, Call: function.Build(t, len(members)), Args: members, written: true})
}

func (a *analyzer) typedList(at ast.Node, t *value.Type, members []*Expr) *Expr {
	for i, member := range members {
		members[i] = a.expect(member, t.Member(i), "A member of "+t.String())
	}
	return a.apply(at, function.Build(t, len(members)), members...)
}

func (a *analyzer) structOf(at ast.Node, columns []column) *Expr {
	fields, members := make([]value.Field, len(columns)), make([]*Expr, len(columns))
	for i, c := range columns {
		fields[i], members[i] = value.Field{Name: c.name, Type: c.expr.Type}, c.expr
	}
	return a.list(at, value.StructOf(fields...), members)
}

func (a *analyzer) arrayType(at ast.Node, elem *value.Type) *value.Type {
	if elem.Kind == value.KindArray {
		a.failf(at, "Cannot construct array with element type %s because nested arrays are not supported", elem)
	}
	return value.ArrayOf(elem)
}

func (a *analyzer) array(s *scope, n *ast.ArrayLiteral) *Expr {
	members := a.exprs(s, n.Values...)
	if n.Type != nil {
		return a.typedList(n, a.arrayType(n, a.typeOf(n.Type)), members)
	}
	elem := function.Supertype(operands(members))
	if elem == nil {
		a.failf(n, "Array elements of types {%s} do not have a common supertype", typeList(members))
	}
	for i, member := range members {
		if !member.untyped && !member.Type.Equal(elem) {
			members[i] = a.coerce(member, elem)
			members[i].written = member.written && elem.Numeric() // [1, 0.5] may yet be FLOAT32s
		}
	}
	return a.list(n, a.arrayType(n, elem), members)
}

func (a *analyzer) parameter(n *ast.Param) *Expr {
	if a.Use != Statement || len(a.views) > 0 {
		a.failf(n, "Query parameters cannot be used inside views")
	}
	name := strings.ToLower(n.Name)
	t, declared := a.Params[name]
	if !declared {
		a.failf(n, "Query parameter '%s' not found", n.Name)
	}
	return a.build(n, Expr{Op: Parameter, Type: t.Type(), Name: name})
}

func (a *analyzer) negate(not bool, e *Expr) *Expr {
	if not {
		return a.call(e.at, "NOT", e)
	}
	return e
}

func (a *analyzer) binary(s *scope, n *ast.BinaryExpr) *Expr {
	switch n.Op {
	case ast.OpNotLike:
		return a.negate(true, a.call(n, "LIKE", a.exprs(s, n.Left, n.Right)...))
	case ast.OpAnd, ast.OpOr:
	default:
		return a.call(n, string(n.Op), a.exprs(s, n.Left, n.Right)...)
	}
	// A chain is taken apart in a loop, since programs write very long ones.
	var terms []ast.Expr
	var rest ast.Expr = n
	for link := n; link != nil && link.Op == n.Op; link, _ = rest.(*ast.BinaryExpr) {
		terms, rest = append(terms, link.Right), link.Left
	}
	terms = append(terms, rest)
	slices.Reverse(terms)
	args := a.exprs(s, terms...)
	for i, arg := range args {
		if !arg.operand().Coerces(value.BoolType) {
			a.noSignature(n, string(n.Op), args)
		}
		args[i] = a.coerce(arg, value.BoolType)
	}
	op := And
	if n.Op == ast.OpOr {
		op = Or
	}
	return a.build(n, Expr{Op: op, Type: value.BoolType, Args: args})
}

func (a *analyzer) in(s *scope, n *ast.InExpr) *Expr {
	switch right := n.Right.(type) {
	case *ast.UnnestInCondition:
		return a.call(n, "IN", a.exprs(s, n.Left, right.Expr)...)
	case *ast.ValuesInCondition:
		all := a.exprs(s, append([]ast.Expr{n.Left}, right.Exprs...)...)
		unified, t := a.unify(all)
		if t == nil {
			a.noSignature(n, "IN", all)
		}
		return a.call(n, "IN", unified[0], a.apply(n, function.Build(value.ArrayOf(t), len(right.Exprs)), unified[1:]...))
	}
	a.failf(n.Right, "Subqueries are not supported")
	return nil
}

func (a *analyzer) subscript(s *scope, n *ast.IndexExpr) *Expr {
	if marker := syntax.Marker(n.Index); marker == syntax.Over || marker == syntax.Frame {
		return a.windowFunction(s, n)
	}
	subject := a.expr(s, n.Expr)
	if keyword, ok := n.Index.(*ast.SubscriptSpecifierKeyword); ok {
		return a.call(n, "["+string(keyword.Keyword)+"]", subject, a.expr(s, keyword.Expr))
	}
	name := "[OFFSET]"
	if subject.Type.Kind == value.KindMap {
		name = function.Subscript
	}
	return a.call(n, name, subject, a.expr(s, n.Index.(*ast.ExprArg).Expr))
}

func (a *analyzer) caseExpr(s *scope, n *ast.CaseExpr) *Expr {
	var subject *Expr
	if n.Expr != nil {
		subject = a.expr(s, n.Expr)
	}
	var tests, results []*Expr
	for _, when := range n.Whens {
		tests, results = append(tests, a.expr(s, when.Cond)), append(results, a.expr(s, when.Then))
	}
	otherwise := a.null(n)
	if n.Else != nil {
		otherwise = a.expr(s, n.Else.Expr)
	}
	return a.choice(n, "CASE", subject, tests, append(results, otherwise))
}

// choice builds a Case, or a Switch if there is a subject. The last result is the default.
func (a *analyzer) choice(at ast.Node, name string, subject *Expr, tests, results []*Expr) *Expr {
	op, first := Switch, subject
	if subject == nil {
		op, first = Case, a.constant(at, value.BoolType, value.Bool(true))
	}
	compared, comparedType := a.unify(append([]*Expr{first}, tests...))
	unified, t := a.unify(results)
	if t == nil || comparedType == nil || !comparedType.Groupable() {
		a.noSignature(at, name, append(tests, results...))
	}
	var args []*Expr
	if op == Switch {
		args = append(args, compared[0])
	}
	for i, test := range compared[1:] {
		args = append(args, test, unified[i])
	}
	return a.build(at, Expr{Op: op, Type: t, Args: append(args, unified[len(tests)])})
}

func (a *analyzer) extract(s *scope, n *ast.ExtractExpr) *Expr {
	args, part := a.exprs(s, n.Expr), a.part(n.Part)
	if n.AtTimeZone != nil {
		args = append(args, a.expr(s, n.AtTimeZone.Expr))
	}
	if function.Part(part.Value.Int()).IsDate() {
		return a.call(n, "DATE", args...)
	}
	return a.call(n, "EXTRACT", slices.Insert(args, 1, part)...)
}

// part reads a keyword argument, such as DAY or WEEK(MONDAY).
func (a *analyzer) part(node ast.Node) *Expr {
	name := ""
	switch n := node.(type) {
	case *ast.ExprArg:
		return a.part(n.Expr)
	case *ast.Ident:
		name = n.Name
	case *ast.CallExpr:
		if len(n.Args) == 1 {
			name = n.Func.SQL() + "_" + n.Args[0].SQL()
		}
	}
	part, ok := function.ParsePart(name)
	if !ok {
		a.failf(node, "A valid date part name is required but found %s", node.SQL())
	}
	return a.constant(node, value.PartType, part.Value())
}
