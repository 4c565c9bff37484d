package plan

import (
	"encoding/binary"
	"slices"

	"github.com/cloudspannerecosystem/memefish/ast"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// Op is what an expression does.
type Op uint8

// The operations, with the fields of Expr that each one reads. Those that are
// not Calls evaluate only the arguments that they need.
const (
	Literal       Op = iota // Value
	Parameter               // Name
	ViewParameter           // Name
	Now
	Column   // Slot
	Variable // Slot, of a lambda
	Call     // Call of Args; if Safe, the function's own failure is NULL
	And
	Or
	Case     // conditions and results in turn, then the default
	Switch   // a subject, then as Case with values in place of conditions
	Coalesce // the first of Args that is not NULL
	IfError  // Args[0], or Args[1] if that fails
	IsError
	// FilterArray and TransformArray evaluate Args[1] with each element of
	// Args[0] in Slot, and its index in the next slot.
	FilterArray
	TransformArray

	// These two are replaced by Columns before analysis ends.
	aggregateCall
	windowCall
)

// contents says what occurs within an expression.
type contents uint8

const (
	hasColumn contents = 1 << iota
	hasVariable
	hasVolatile
	hasAggregate
	hasWindow
)

var ownContents = [...]contents{Column: hasColumn, Variable: hasVariable, aggregateCall: hasAggregate, windowCall: hasWindow}

// Expr is a typed expression.
type Expr struct {
	Op    Op
	Type  *value.Type
	Args  []*Expr
	Value value.Value
	Name  string
	Slot  Slot
	Call  *function.Call
	Safe  bool

	// id is the same for expressions that are written alike.
	id       int
	size     int
	contents contents
	at       ast.Node
	// written marks a literal or constructor as the user wrote it, which may
	// yet take another type. untyped marks a bare NULL.
	written, untyped bool
	// aggregate and window hold what Args do not, for the two last Ops.
	aggregate *AggregateCall
	window    *Window
}

// Constant reports whether e has one value throughout an execution.
func (e *Expr) Constant() bool { return e.contents == 0 }

// Calls reports whether e is a plain call of one of the named functions.
func (e *Expr) Calls(names ...string) bool {
	return e.Op == Call && !e.Safe && slices.Contains(names, e.Call.Name)
}

// The limits that keep aliases and nested structs from growing exponentially.
const (
	maxExprSize = 200_000
	maxTypeSize = 5_000
)

// build completes an expression.
func (a *analyzer) build(at ast.Node, e Expr) *Expr {
	e.at, e.size = at, 1
	e.contents = ownContents[e.Op]
	key := binary.AppendUvarint(append(a.scratch[:0], byte(e.Op)), uint64(e.Slot))
	key = value.AppendAll(key, e.Value, value.Text(e.Name), value.Bool(e.Safe))
	if e.Op == Literal || e.Op == Call && (e.Call.Name == function.BuildName || e.Call.Name == "CAST") {
		key = value.Append(key, value.Text(e.Type.String()))
	}
	if e.Call != nil {
		if key = value.Append(key, value.Text(e.Call.Name)); e.Call.Has(function.Volatile) {
			e.contents |= hasVolatile
			key = value.Append(key, value.Int(int64(len(a.ids))))
		}
	}
	for _, arg := range e.Args {
		e.size += arg.size
		e.contents |= arg.contents
		key = binary.AppendUvarint(key, uint64(arg.id))
	}
	if a.scratch = key; a.ids[string(key)] == 0 {
		a.ids[string(key)] = len(a.ids) + 1
	}
	e.id = a.ids[string(key)]
	if e.size > maxExprSize || e.Type.Size(maxTypeSize) > maxTypeSize {
		a.failf(at, "The expression is too large")
	}
	return &e
}

// rewrite rebuilds e from the top down. replace returns nil to go deeper.
func (a *analyzer) rewrite(e *Expr, replace func(*Expr) *Expr) *Expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	if len(e.Args) == 0 {
		return e
	}
	clone := *e
	clone.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		clone.Args[i] = a.rewrite(arg, replace)
	}
	return a.build(e.at, clone)
}

func (a *analyzer) constant(at ast.Node, t *value.Type, v value.Value) *Expr {
	return a.build(at, Expr{Op: Literal, Type: t, Value: v})
}

func (a *analyzer) literal(at ast.Node, t *value.Type, v value.Value) *Expr {
	return a.build(at, Expr{Op: Literal, Type: t, Value: v, written: true, untyped: v.IsNull()})
}

func (a *analyzer) null(at ast.Node) *Expr { return a.literal(at, value.Int64Type, value.Null()) }

func (a *analyzer) columnAt(at ast.Node, slot Slot, t *value.Type) *Expr {
	return a.build(at, Expr{Op: Column, Type: t, Slot: slot})
}

func (e *Expr) operand() function.Operand {
	o := function.Operand{Type: e.Type, Literal: e.written && e.Op == Literal, Untyped: e.untyped}
	if o.Built = e.written && e.Op == Call; o.Built {
		o.Members = operands(e.Args)
	}
	return o
}

func operands(exprs []*Expr) []function.Operand {
	list := make([]function.Operand, len(exprs))
	for i, e := range exprs {
		list[i] = e.operand()
	}
	return list
}

// apply calls a resolved function, coercing the arguments.
func (a *analyzer) apply(at ast.Node, call *function.Call, args ...*Expr) *Expr {
	return a.build(at, Expr{Op: Call, Type: call.Result, Call: call, Args: a.coerceEach(args, call.Params)})
}

func (a *analyzer) coerceEach(exprs []*Expr, types []*value.Type) []*Expr {
	coerced := make([]*Expr, len(exprs))
	for i, e := range exprs {
		coerced[i] = a.coerce(e, types[i])
	}
	return coerced
}

// coerce converts an expression that is known to coerce to a type.
func (a *analyzer) coerce(e *Expr, to *value.Type) *Expr {
	if e.Type.Equal(to) && !e.untyped {
		return e
	}
	return a.cast(e.at, e, to, false)
}

// expect coerces an expression where only one type will do.
func (a *analyzer) expect(e *Expr, to *value.Type, what string) *Expr {
	if !e.operand().Coerces(to) {
		a.failf(e.at, "%s should return type %s, but returns %s", what, to, e.Type)
	}
	return a.coerce(e, to)
}

// unify coerces expressions to their common supertype, or returns nil.
func (a *analyzer) unify(exprs []*Expr) ([]*Expr, *value.Type) {
	t := function.Supertype(operands(exprs))
	if t == nil {
		return nil, nil
	}
	return a.coerceEach(exprs, slices.Repeat([]*value.Type{t}, len(exprs))), t
}

func (a *analyzer) cast(at ast.Node, e *Expr, to *value.Type, safe bool) *Expr {
	switch o := e.operand(); {
	case o.Untyped:
		return a.constant(at, to, value.Null())
	case o.Built && o.Coerces(to):
		return a.apply(at, function.Build(to, len(e.Args)), e.Args...)
	}
	call := function.Cast(e.Type, to)
	if call == nil {
		a.failf(at, "Invalid cast from %s to %s", e.Type, to)
	}
	if e.Op == Literal && e.written && e.Type.Kind != value.KindBytes && !safe {
		v, err := call.Apply(e.Value)
		if status.Code(err) == codes.Internal {
			a.fail(err)
		} else if err != nil {
			a.failf(at, "Could not cast literal %s to type %s", function.Spell(e.Type, e.Value), to)
		}
		return a.constant(at, to, v)
	}
	return a.build(at, Expr{Op: Call, Type: to, Call: call, Args: []*Expr{e}, Safe: safe})
}
