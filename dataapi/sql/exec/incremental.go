package exec

import (
	"context"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Incremental evaluates the query of a materialized view piece by piece. It is
// used by one goroutine. The slots that it hands out last until its next call.
type Incremental struct {
	*Execution
	// before runs the steps up to the aggregation, if any, and after the rest.
	before, after pipeline
	groups        *groups
	emit          func(slots []Value, partial []byte) error
}

// Incremental prepares to evaluate a plan made for a materialized view.
func (x *Execution) Incremental(ctx context.Context) *Incremental {
	inc := &Incremental{Execution: x}
	inc.before.frame = x.newFrame(ctx)
	inc.after.frame = inc.before.frame
	emit := func() error { return inc.emit(inc.before.slots, nil) }
	split := slices.IndexFunc(x.steps, func(s compiledStep) bool { return s.aggregation != nil })
	if split < 0 {
		inc.before.chain(x.steps, emit)
		return inc
	}
	inc.groups = x.steps[split].aggregation.newGroups(&inc.before.account)
	inc.before.chain(x.steps[:split], func() error { return inc.groups.add(inc.before.frame) })
	inc.after.chain(x.steps[split+1:], emit)
	return inc
}

// Aggregates reports whether the view has GROUP BY, and so is not an index.
func (inc *Incremental) Aggregates() bool { return inc.groups != nil }

// Request reads what can matter to the view of some source rows, and no more.
func (inc *Incremental) Request(table api.Table, ranges []cell.Range) *api.ReadRequest {
	return &api.ReadRequest{
		Table:   table,
		Ranges:  cell.Intersection(ranges, inc.scan.ranges),
		Program: &program{Execution: inc.Execution, ctx: inc.before.ctx, trims: true},
	}
}

// Map evaluates one source row. For an index it emits each result. For an
// aggregation it emits a partial for each group, with the keys in their slots.
func (inc *Incremental) Map(row *cell.Row, emit func(slots []Value, partial []byte) error) (err error) {
	defer function.Contain(&err)
	inc.emit = emit
	f, g := inc.before.frame, inc.groups
	if g != nil {
		g.reset()
	}
	err = inc.scan.load(f, row)
	if err == nil {
		err = inc.before.push()
	}
	for i := 0; g != nil && i < len(g.encoded) && err == nil; i++ {
		g.loadKeys(f, value.Text(g.encoded[i]))
		err = emit(f.slots, g.appendPartial(nil, i))
	}
	return err
}

// Combine merges partials of one group, in order.
func (inc *Incremental) Combine(partials [][]byte) (_ []byte, err error) {
	defer function.Contain(&err)
	if len(partials) == 1 {
		return partials[0], nil
	}
	inc.groups.reset()
	for _, partial := range partials {
		if err := inc.groups.merge(partial); err != nil {
			return nil, err
		}
	}
	return inc.groups.appendPartial(nil, 0), nil
}

// Finish emits a group's result, unless HAVING drops the group or its
// aggregates are all NULL.
func (inc *Incremental) Finish(partial []byte, emit func(slots []Value) error) (err error) {
	defer function.Contain(&err)
	inc.emit = func(slots []Value, _ []byte) error { return emit(slots) }
	inc.groups.reset()
	if err := inc.groups.merge(partial); err != nil {
		return err
	}
	return inc.groups.drain(&inc.after, func() error {
		hasValue := func(call *plan.AggregateCall) bool { return !inc.after.slots[call.Slot].IsNull() }
		if calls := inc.groups.Calls; len(calls) > 0 && !slices.ContainsFunc(calls, hasValue) {
			return nil
		}
		return inc.after.push()
	})
}
