package exec

import (
	"context"
	"errors"
	"slices"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/tablet/api"
)

// Position is a point in a result from which a query can go on.
type Position struct {
	// Key is the row of the scan that the point lies in or after.
	Key []byte
	// Within is how many of that row's results lie before the point. Zero is all.
	Within int64
	// Counts are those of the limits: before the row if Within is set, else after.
	Counts []int64
}

// Sink receives a result.
type Sink interface {
	// Row takes the slots of one row, which are valid only during the call. It
	// must not block. It reports whether it wants Flush before another row.
	Row(slots []Value) (full bool, err error)
	// Flush may block. The position is nil if the query cannot go on from one.
	Flush(position *Position) error
}

// Source is where an execution gets its rows and its memory.
type Source struct {
	Data   api.Data
	Table  api.Table
	Budget *Budget
}

// run is one execution at work.
type run struct {
	*Execution
	pipeline
	sink Sink
	// position is kept up only if resumable is set.
	resumable bool
	position  Position
	// resume, if set, is where the run began.
	resume *Position
	// A read must not be blocked while it delivers rows, so those that would
	// call for a Flush wait in the backlog until it pauses.
	backlog                      []cell.Row
	paused, full, alwaysPostpone bool
	skip                         int64
	// flushing is set while the sink's Flush runs.
	flushing bool
}

// Run sends the result to sink, from a position if that is set. It leaves the
// last rows unflushed.
func (x *Execution) Run(ctx context.Context, source Source, from *Position, sink Sink) error {
	r := &run{Execution: x, sink: sink, resume: from, resumable: x.resumable(), alwaysPostpone: x.Multiplies()}
	r.frame, r.account.budget = x.newFrame(ctx), source.Budget
	defer r.account.close()
	r.chain(x.frontSteps(), r.emit)
	if from != nil && (!r.resumable || len(from.Counts) != len(r.counts)) {
		return api.Errorf(api.Invalid, "The resume token does not belong to this query")
	}
	var err error
	switch {
	case x.Scan == nil:
		r.paused = true
		r.startRow(0)
		err = r.evaluate(r.push)
	case x.summarized() != nil:
		r.paused = true
		err = r.aggregate(source)
	default:
		err = r.read(source)
	}
	if err != nil && !errors.Is(err, errDone) {
		return err
	}
	r.paused = true
	return r.evaluate(r.finish)
}

// contain is function.Contain for stages that can reach the sink's Flush.
func (r *run) contain(err *error) {
	if !r.flushing {
		function.Blame(recover(), err)
	}
}

// evaluate runs stages on rows that do not come straight from a read.
func (r *run) evaluate(stages push) (err error) {
	defer r.contain(&err)
	return stages()
}

// resumable reports whether the result follows the scan, row by row.
func (x *Execution) resumable() bool {
	return x.Scan != nil && !slices.ContainsFunc(x.Steps, func(step plan.Step) bool {
		switch s := step.(type) {
		case *plan.Sort, *plan.Window:
			return true
		case *plan.Aggregate:
			return !s.PerRow
		}
		return false
	})
}

// frontSteps is what the program leaves to do. Its Computes are done again,
// since it passes on cells, not slots.
func (x *Execution) frontSteps() []compiledStep {
	if x.Scan == nil {
		return x.steps
	}
	var steps []compiledStep
	for i, step := range x.Steps[:x.Scan.Pushed] {
		if _, ok := step.(*plan.Compute); ok && x.summarized() == nil {
			steps = append(steps, x.steps[i])
		}
	}
	return append(steps, x.steps[x.Scan.Pushed:]...)
}

func (r *run) emit() (err error) {
	if r.position.Within++; r.position.Within <= r.skip {
		return nil
	}
	if r.full, err = r.sink.Row(r.frame.slots); err != nil || !r.full || !r.paused {
		return err
	}
	return r.flush()
}

func (r *run) flush() error {
	var position *Position
	if r.resumable {
		position = &r.position
	}
	r.full, r.flushing = false, true
	err := r.sink.Flush(position)
	r.flushing = false
	return err
}

// request reads some ranges through the pushed steps.
func (x *Execution) request(ctx context.Context, table api.Table, ranges []cell.Range) *api.ReadRequest {
	return &api.ReadRequest{Table: table, Ranges: ranges, Reverse: x.Scan.Reverse, Program: &program{Execution: x, ctx: ctx}}
}

func (r *run) read(source Source) error {
	ranges := r.scan.ranges
	if from := r.resume; from != nil {
		copy(r.counts, from.Counts)
		ranges = cell.Clip(ranges, from.rest(r.Scan.Reverse))
	}
	if len(ranges) == 0 {
		return nil
	}
	if r.worthReadingAhead(ranges) {
		if pieces, err := byTablet(r.ctx, source, ranges); err != nil {
			return err
		} else if len(pieces) > 1 {
			return r.readAhead(source, pieces)
		}
	}
	req := r.request(r.ctx, source.Table, ranges)
	if wanted := r.rowsWanted(r.Scan.Pushed); wanted != keepAll {
		req.Limit = max(wanted, 1)
	}
	if _, err := source.Data.Read(r.ctx, req, r); err != nil {
		return err
	}
	return r.catchUp()
}

// rest is the keys that remain to be read.
func (p *Position) rest(reverse bool) cell.Range {
	edge := p.Key
	if reverse == (p.Within > 0) {
		edge = cell.Successor(edge)
	}
	if reverse {
		return cell.Range{End: edge}
	}
	return cell.Range{Start: edge}
}

// Row implements api.RowSink.
func (r *run) Row(row *cell.Row) error {
	if r.full || r.alwaysPostpone {
		r.backlog = append(r.backlog, cloneRow(row))
		return nil
	}
	return r.process(row)
}

func (r *run) process(row *cell.Row) (err error) {
	defer r.contain(&err)
	r.position.Within, r.skip = 0, 0
	if r.resume != nil && string(row.Key) == string(r.resume.Key) {
		r.skip = r.resume.Within
	}
	err = r.scan.load(r.frame, row)
	if err == nil {
		err = r.push()
	}
	if err == nil && r.afterRow != nil {
		err = r.afterRow()
	}
	return err
}

// catchUp works off the backlog, while the read holds nothing.
func (r *run) catchUp() error {
	r.paused = true
	for i := range r.backlog {
		r.position.Key, r.position.Counts = r.backlog[i].Key, append(r.position.Counts[:0], r.counts...)
		if err := r.process(&r.backlog[i]); err != nil {
			return err
		}
	}
	clear(r.backlog)
	r.backlog, r.paused = r.backlog[:0], false
	return nil
}

// Pause implements api.RowSink.
func (r *run) Pause(lastScanned []byte) error {
	if err := r.catchUp(); err != nil || len(lastScanned) == 0 {
		return err
	}
	r.position = Position{Key: lastScanned, Counts: append(r.position.Counts[:0], r.counts...)}
	return r.flush()
}
