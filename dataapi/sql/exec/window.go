package exec

import (
	"cmp"
	"math"
	"sort"

	"github.com/tepuidb/tepui/dataapi/sql/function"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
	"github.com/tepuidb/tepui/tablet/api"
)

// window is a compiled Window.
type window struct {
	*plan.Window
	call compiledCall
	// start and end are the distances of the frame's boundaries.
	start, end Value
}

func (c *compiler) window(s *plan.Window) *window {
	distance := func(b plan.Boundary) (v Value) {
		if b.Distance != nil {
			// The sign bit is in the same place in an integer and in a float.
			if v = c.required(b.Distance, "A window frame's offset"); v.Int() < 0 || v.IsNaN() {
				c.fail(api.Errorf(api.Invalid, "A window frame's offset must not be negative"))
			}
		}
		return v
	}
	return &window{s, c.aggregateCall(s.Call), distance(s.Frame.Start), distance(s.Frame.End)}
}

func (w *window) stage(p *pipeline, next push) push {
	// The sorter carries the function's arguments at the end of each row.
	s := newSorter(p, &w.Sort, keepAll)
	for i := range w.call.args {
		s.held, s.incoming = append(s.held, plan.Slot(w.call.first+i)), append(s.incoming, value.Null())
	}
	p.finishers = append(p.finishers, func() error {
		s.sort()
		var compute func(row int) (Value, error)
		var partition function.Span
		return p.replay(len(s.rows), func(row int) (err error) {
			if row == partition.End {
				partition = ties(s.rows, row, w.Descending[:w.Partitions])
				compute = w.call.site.Over(w.partition(s.rows[row:partition.End]), w.call.modifiers, &p.account.bytes)
			}
			p.slots[w.Call.Slot], err = compute(row - partition.Start)
			return cmp.Or(err, p.account.settle(), s.load(row))
		}, next)
	})
	return func() error {
		const bookkeeping = 64 // the row's place in a function.Partition
		p.account.bytes += bookkeeping
		if w.call.evaluate(p.frame); p.err != nil {
			return p.err
		}
		return s.add()
	}
}

// ties is the rows from start on that agree with it in some leading keys.
func ties(rows []heldRow, start int, keys []bool) function.Span {
	end := start + 1
	for end < len(rows) && function.CompareRows(rows[start].values, rows[end].values, keys) == 0 {
		end++
	}
	return function.Span{Start: start, End: end}
}

func (w *window) partition(rows []heldRow) *function.Partition {
	p := &function.Partition{IgnoreNulls: w.Call.IgnoreNulls}
	var peers function.Span
	for i, row := range rows {
		if i == peers.End {
			peers = ties(rows, i, w.Descending)
		}
		start := w.boundary(rows, i, peers, w.Frame.Start, w.start).Start
		end := w.boundary(rows, i, peers, w.Frame.End, w.end).End
		p.Args = append(p.Args, row.values[len(row.values)-len(w.call.args):])
		p.Peers, p.Frames = append(p.Peers, peers), append(p.Frames, function.Span{Start: start, End: max(start, end)})
	}
	return p
}

// boundary is the rows that lie exactly on one end of row i's frame.
func (w *window) boundary(rows []heldRow, i int, peers function.Span, b plan.Boundary, distance Value) function.Span {
	switch {
	case b.Direction != 0 && b.Distance == nil:
		return function.Span{Start: 0, End: len(rows)}
	case !w.Frame.Range:
		at := i + b.Direction*int(min(distance.Int(), int64(len(rows))))
		return function.Span{Start: min(max(at, 0), len(rows)), End: min(max(at+1, 0), len(rows))}
	case b.Direction == 0 || rows[i].values[w.Partitions].IsNull():
		return peers
	}
	key, order := rows[i].values[w.Partitions], 1
	if w.Descending[w.Partitions] {
		order = -1
	}
	sign := b.Direction * order
	// overflow is the side on which the target lies beyond every integer.
	target, overflow := value.Float(key.Float()+float64(sign)*distance.Float()), 0
	if b.Distance.Type.Kind == value.KindInt64 {
		target = value.Int(key.Int() + int64(sign)*distance.Int())
		if sign > 0 && key.Int() > math.MaxInt64-distance.Int() || sign < 0 && key.Int() < math.MinInt64+distance.Int() {
			overflow = sign
		}
	} else if target.IsNaN() && !key.IsNaN() {
		target = value.Float(math.Inf(sign)) // infinities cancelled, and a frame must not move back
	}
	side := func(row int) int {
		if other := rows[row].values[w.Partitions]; overflow == 0 || other.IsNull() {
			return order * value.Compare(other, target)
		}
		return order * -overflow
	}
	return function.Span{
		Start: sort.Search(len(rows), func(row int) bool { return side(row) >= 0 }),
		End:   sort.Search(len(rows), func(row int) bool { return side(row) > 0 }),
	}
}
