// Package exec runs plans.
//
// Binding a plan to its parameters compiles each expression to a closure, with
// constants folded, and works out which keys and cells to read. Rows are then
// pushed from the scan through a chain of stages. The leading steps run next to
// the data as a row program, in this process or another.
package exec

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

// Value is spelled so often here that it gets a short name.
type Value = value.Value

// Prepared is a plan that can be bound any number of times.
type Prepared struct {
	*plan.Query
	recipe func() ([]byte, error)
}

// Prepare wraps a plan.
func Prepare(q *plan.Query) *Prepared {
	return &Prepared{q, sync.OnceValues(func() ([]byte, error) { return json.Marshal(q.Recipe) })}
}

// Arguments are what differs between executions of one plan.
type Arguments struct {
	// Params are by name in lower case.
	Params, ViewParams map[string]Value
	// Now is the statement's clock, in Unix microseconds.
	Now int64
}

// Execution is a plan bound to its arguments. It never changes.
type Execution struct {
	*Prepared
	args Arguments
	// slots counts those of the plan and those that calls pass arguments in.
	slots int
	steps []compiledStep
	scan  *scanner
}

// Bind compiles the plan for one set of arguments.
func (p *Prepared) Bind(ctx context.Context, args Arguments) (_ *Execution, err error) {
	defer function.Contain(&err)
	x := &Execution{Prepared: p, args: args, slots: p.Slots, steps: make([]compiledStep, len(p.Steps))}
	c := &compiler{Execution: x, folder: frame{ctx: ctx}}
	c.folder.startRow(0)
	for i := range p.Steps {
		x.steps[i] = c.step(i)
	}
	if p.Scan != nil {
		x.scan = c.scanner()
	}
	return x, c.err
}

// frame is the row that one goroutine is working on.
type frame struct {
	ctx   context.Context
	slots []Value
	// err is the first failure. The expression that failed counts as NULL
	// until its stage looks here, which spares every closure a second result.
	err error
	// spent is the bytes of values made for the row, which may reach allowance.
	spent, allowance, nextCheck int
	rows                        uint
}

const (
	// rowAllowance bounds the memory and the time that one row's expressions
	// can take, beyond rowFactor times the size of the row itself.
	rowAllowance = 128 << 20
	rowFactor    = 16
	checkEvery   = 64 << 10
)

func (x *Execution) newFrame(ctx context.Context) *frame {
	return &frame{ctx: ctx, slots: make([]Value, x.slots)}
}

func (f *frame) startRow(size int) {
	f.err, f.spent, f.allowance, f.nextCheck = nil, 0, rowAllowance+rowFactor*size, checkEvery
	if f.rows++; f.rows%64 == 0 {
		f.err = f.ctx.Err() // comparisons take time too, and spend nothing
	}
}

func (f *frame) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *frame) spend(bytes int) {
	if f.spent += bytes; f.spent > f.nextCheck {
		f.check()
	}
}

func (f *frame) check() {
	if f.spent > f.allowance {
		f.fail(api.Errorf(api.Exhausted, "The query computes more than %d MiB of values for one row", f.allowance>>20))
	} else if err := f.ctx.Err(); err != nil {
		f.fail(err)
	} else {
		f.nextCheck = f.spent + checkEvery
	}
}

// caught clears a failure that the data caused, and reports whether it did.
func (f *frame) caught() bool {
	if kind := api.KindOf(f.err); kind != api.OutOfRange && kind != api.Invalid {
		return false
	}
	f.err = nil
	return true
}
