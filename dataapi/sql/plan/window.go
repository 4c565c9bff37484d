package plan

import (
	"fmt"
	"slices"

	"github.com/cloudspannerecosystem/memefish/ast"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/syntax"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// markedCall is the call of a marker that a subscript holds, or nil.
func markedCall(n *ast.IndexExpr, marker string) *ast.CallExpr {
	if n == nil || syntax.Marker(n.Index) != marker {
		return nil
	}
	return callOf(n.Index.(*ast.ExprArg).Expr).CallExpr
}

// windowFunction analyses a call with OVER. The result's Args are those of the
// call, then the window's keys.
func (a *analyzer) windowFunction(s *scope, n *ast.IndexExpr) *Expr {
	windowed, frame := n, markedCall(n, syntax.Frame)
	if frame != nil {
		windowed, _ = n.Expr.(*ast.IndexExpr)
	}
	over := markedCall(windowed, syntax.Over)
	if over == nil || callOf(windowed.Expr).CallExpr == nil {
		a.failf(n, "Syntax error: OVER must follow a function call")
	}
	c := callOf(windowed.Expr)
	switch class, _ := function.Lookup(c.name); {
	case class == function.Scalar:
		a.failf(n, "Function %s does not support an OVER clause", c.name)
	case s.clause != "":
		a.failf(n, "Analytic function not allowed in %s", s.clause)
	case c.OrderBy != nil || c.Limit != nil || over.Limit != nil:
		a.failf(n, "An analytic function cannot take ORDER BY or LIMIT in its arguments")
	}
	e, w := a.aggregateCall(s, c), &Window{Partitions: len(over.Args) - 1}
	for _, node := range over.Args[1:] {
		key := a.named(s, node).expr
		if !key.Type.Groupable() {
			a.failf(node, "Partitioning by expressions of type %s is not allowed", key.Type)
		}
		e.Args, w.Descending = append(e.Args, key), append(w.Descending, false)
	}
	order := a.sortKeys(s, over.OrderBy, nil)
	for _, key := range order {
		e.Args, w.Descending = append(e.Args, key.expr), append(w.Descending, key.descending)
	}
	if slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.contents&hasWindow != 0 }) {
		a.failf(n, "Analytic function cannot be an argument of another analytic function")
	}
	w.Frame = Frame{Range: true, Start: Boundary{Direction: -1}}
	e.Op, e.window, e.Name = windowCall, w, fmt.Sprint(e.Name, w.Partitions, w.Descending)
	if frame != nil {
		if !e.Call.Framed() {
			a.failf(frame, "Window framing clause is not allowed for analytic function %s", c.name)
		}
		w.Frame = a.frame(frame, order)
		e.Name += frame.SQL()
	}
	return a.build(n, e)
}

// frame reads the arguments that package syntax gives a frame's marker.
func (a *analyzer) frame(n *ast.CallExpr, order []sortKey) Frame {
	arg := func(i int) *Expr { return a.named(new(scope), n.Args[i]).expr }
	f := Frame{Range: arg(0).Value.Text() == "RANGE"}
	for i, b := range []*Boundary{&f.Start, &f.End} {
		b.Direction = map[string]int{"PRECEDING": -1, "FOLLOWING": 1}[arg(1+2*i).Value.Text()]
		distance, t := arg(2+2*i), value.Int64Type
		if distance.untyped {
			continue
		}
		if f.Range {
			if len(order) != 1 || !order[0].expr.Type.Numeric() {
				a.failf(n, "A RANGE frame with an offset needs exactly one numeric ORDER BY key")
			}
			if order[0].expr.Type.Kind != value.KindInt64 {
				t = value.Float64Type
			}
		}
		b.Distance = a.expect(distance, t, "A window frame's offset")
	}
	if f.Start.Direction > f.End.Direction || f.Start == (Boundary{Direction: 1}) || f.End == (Boundary{Direction: -1}) {
		a.failf(n, "A window frame cannot start after it ends")
	}
	return f
}

// liftWindows adds a step for each window function in e, and reads its result instead.
func (a *analyzer) liftWindows(e *Expr, done map[int]*Expr) *Expr {
	return a.rewrite(e, func(e *Expr) *Expr {
		switch {
		case e.contents&hasWindow == 0:
			return e
		case e.Op != windowCall:
			return nil
		case done[e.id] == nil:
			w, call := *e.window, *e.aggregate
			call.Slot, call.Args, w.Call = a.newSlots(1), e.Args[:len(call.Params)], &call
			for _, key := range e.Args[len(call.Params):] {
				w.Keys = append(w.Keys, a.slotOf(key))
			}
			a.add(&w)
			done[e.id] = a.columnAt(e.at, call.Slot, e.Type)
		}
		return done[e.id]
	})
}
