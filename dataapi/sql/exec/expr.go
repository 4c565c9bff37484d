package exec

import (
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

type eval func(*frame) Value

// code is a compiled expression.
type code struct {
	eval eval
	// constant is its value, if that is known.
	constant *Value
}

func constantCode(v Value) code {
	return code{func(*frame) Value { return v }, &v}
}

// compiler builds an Execution.
type compiler struct {
	*Execution
	// folder evaluates constants, all within one row's allowance.
	folder frame
	err    error
}

func (c *compiler) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *compiler) scratch(n int) int {
	c.slots += n
	return c.slots - n
}

// fold evaluates code that reads no row.
func (c *compiler) fold(run eval) (Value, error) {
	c.folder.slots = slices.Grow(c.folder.slots[:0], c.slots)[:c.slots]
	v := run(&c.folder)
	err := c.folder.err
	c.folder.caught()
	return v, err
}

// required is the value of a constant that the query cannot start without.
func (c *compiler) required(e *plan.Expr, what string) Value {
	v, err := c.fold(c.expr(e).eval)
	if c.fail(err); v.IsNull() {
		c.fail(api.Errorf(api.Invalid, "%s must not be NULL", what))
	}
	return v
}

func (c *compiler) count(e *plan.Expr, what string) int64 {
	n := c.required(e, what).Int()
	if n < 0 {
		c.fail(api.Errorf(api.Invalid, "%s must not be negative", what))
	}
	return n
}

func (c *compiler) exprs(exprs []*plan.Expr) (evals []eval, constants []*Value) {
	evals, constants = make([]eval, len(exprs)), make([]*Value, len(exprs))
	for i, e := range exprs {
		compiled := c.expr(e)
		evals[i], constants[i] = compiled.eval, compiled.constant
	}
	return evals, constants
}

// given is the value of an expression that needs no evaluating.
func (c *compiler) given(e *plan.Expr) (Value, bool) {
	switch e.Op {
	case plan.Parameter:
		return c.args.Params[e.Name], true
	case plan.Now:
		return value.Int(c.args.Now), true
	case plan.ViewParameter:
		v, ok := c.args.ViewParams[e.Name]
		if !ok {
			c.fail(api.Errorf(api.Invalid, "view_parameters does not contain key '%s'", e.Name))
		}
		return v, true
	}
	return e.Value, e.Op == plan.Literal
}

// known is the value of an expression, if it is constant and does not fail.
func (c *compiler) known(e *plan.Expr) (Value, bool) {
	v, ok := c.given(e)
	if !ok && e.Constant() {
		if folded := c.expr(e).constant; folded != nil {
			return *folded, true
		}
	}
	return v, ok
}

func (c *compiler) expr(e *plan.Expr) code {
	if v, ok := c.given(e); ok {
		return constantCode(v)
	}
	if e.Op == plan.Column || e.Op == plan.Variable {
		slot := e.Slot
		return code{eval: func(f *frame) Value { return f.slots[slot] }}
	}
	args, constants := c.exprs(e.Args)
	var run eval
	if e.Op == plan.Call {
		run = c.call(e, args, constants)
	} else {
		run = control(e, args)
	}
	// A constant that fails is left to fail if and when a row reaches it.
	if e.Constant() && !slices.Contains(constants, nil) && c.folder.err == nil {
		if v, err := c.fold(run); err == nil {
			return constantCode(v)
		}
	}
	return code{eval: run}
}

func (c *compiler) call(e *plan.Expr, args []eval, constants []*Value) eval {
	if len(args) == 2 && constants[1] != nil && !constants[1].IsNull() {
		// The commonest expressions of all go without the array of arguments.
		left, slot, right := args[0], e.Args[0].Slot, *constants[1]
		switch {
		case e.Calls(function.Subscript) && e.Args[0].Op == plan.Column && e.Type.Orderable():
			return func(f *frame) Value { v, _ := f.slots[slot].Lookup(right); return v }
		case e.Calls("="):
			return func(f *frame) Value { return value.Equal(left(f), right) }
		}
	}
	site := function.Site{Call: e.Call, Constants: constants}
	impl, first := site.Impl(), c.scratch(len(args))
	strict, safe, allocates := !e.Call.Has(function.TakesNull), e.Safe, !e.Call.Has(function.Borrows) || e.Calls(function.Subscript)
	slow := e.Call.Has(function.Slow)
	return func(f *frame) Value {
		values, null := f.slots[first:first+len(args)], false
		for i, arg := range args {
			values[i] = arg(f)
			null = null || values[i].IsNull()
		}
		if null && strict || f.err != nil {
			return value.Null()
		}
		v, err := impl(values)
		if err != nil && !safe {
			f.err = err
		}
		if allocates {
			f.spend(v.Size())
		}
		if slow {
			f.check()
		}
		return v
	}
}

// control compiles the operations that choose which arguments to evaluate.
func control(e *plan.Expr, args []eval) eval {
	switch e.Op {
	case plan.And, plan.Or:
		return connective(e.Op == plan.Or, args)
	case plan.Case:
		return func(f *frame) Value { return choose(f, args, Value.True) }
	case plan.Switch:
		return func(f *frame) Value {
			subject := args[0](f)
			return choose(f, args[1:], func(v Value) bool { return value.Equal(subject, v).True() })
		}
	case plan.Coalesce:
		return func(f *frame) (v Value) {
			for i := 0; i < len(args) && v.IsNull(); i++ {
				v = args[i](f)
			}
			return v
		}
	case plan.IfError:
		return func(f *frame) Value {
			if v, failed := try(f, args[0]); !failed {
				return v
			}
			return args[1](f)
		}
	case plan.IsError:
		return func(f *frame) Value { _, failed := try(f, args[0]); return value.Bool(failed) }
	}
	return lambda(e.Op == plan.FilterArray, e.Slot, args[0], args[1])
}

func connective(decisive bool, args []eval) eval {
	return func(f *frame) Value {
		result := value.Bool(!decisive)
		for _, arg := range args {
			if v := arg(f); v.IsNull() {
				result = v
			} else if v.True() == decisive {
				return v
			}
		}
		return result
	}
}

func choose(f *frame, args []eval, holds func(Value) bool) Value {
	for ; len(args) > 1; args = args[2:] {
		if holds(args[0](f)) {
			return args[1](f)
		}
	}
	return args[0](f)
}

// try catches the failure of one expression, but not one from before it.
func try(f *frame, run eval) (v Value, failed bool) {
	if f.err != nil {
		return value.Null(), false
	}
	v = run(f)
	return v, f.caught()
}

func lambda(filters bool, slot plan.Slot, array, body eval) eval {
	return func(f *frame) Value {
		input := array(f)
		if input.IsNull() {
			return input
		}
		// An alias can bring one lambda into another that has the same slots.
		outer := [2]Value(f.slots[slot:])
		defer copy(f.slots[slot:], outer[:])
		output := make([]Value, 0, len(input.List()))
		for i, element := range input.List() {
			f.slots[slot], f.slots[slot+1] = element, value.Int(int64(i))
			v := body(f)
			if !filters {
				output = append(output, v)
				f.spend(v.Size())
			} else if v.True() {
				output = append(output, element)
			}
			if f.spend(value.Overhead); f.err != nil {
				return value.Null()
			}
		}
		return value.List(output)
	}
}
