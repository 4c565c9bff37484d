package tablet

import (
	"cmp"
	"slices"
	"sort"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/tablet/aggregate"
	"github.com/tepuidb/tepui/tablet/api"
)

// tally is a cell of an aggregate family that a write merges into.
type tally struct {
	column    run.Column
	timestamp int64
	// stored is the value before the write, if any, once loaded is set.
	stored []byte
	loaded bool
	// edit is the cell's place in the writer's edits, once edited is set.
	edit   int
	edited bool
}

func tallyFor(m *api.Mutation) tally {
	return tally{column: run.Column{Slot: run.ColumnSlot(m.Family), Qualifier: m.Qualifier}, timestamp: m.Timestamp}
}

func compareTallies(a, b tally) int {
	return cmp.Or(a.column.Compare(&b.column), cmp.Compare(b.timestamp, a.timestamp))
}

// tallies are those of one write, in the order of the row. A delete thus finds its
// own by a search, and one pass over a column loads all that it has.
type tallies struct {
	list []tally
	// spared parallels list. It is false if the cell has been deleted since its last merge.
	spared []bool
}

func talliesOf(mutations []api.Mutation) tallies {
	var list []tally
	for i := range mutations {
		if m := &mutations[i]; m.Op == api.Merge {
			list = append(list, tallyFor(m))
		}
	}
	if list == nil {
		return tallies{}
	}
	slices.SortFunc(list, compareTallies)
	list = slices.CompactFunc(list, func(a, b tally) bool { return compareTallies(a, b) == 0 })
	return tallies{list, slices.Repeat([]bool{true}, len(list))}
}

// within bounds the tallies in the row, family or part of a column that a delete names.
func (ts *tallies) within(m *api.Mutation) (from, to int) {
	column := tallyFor(m).column
	side := func(i int) int {
		switch t := &ts.list[i]; {
		case m.Op == api.DeleteRow:
			return 0
		case m.Op == api.DeleteFamily:
			return cmp.Compare(t.column.Slot, column.Slot)
		case t.timestamp > m.Span.Max:
			return cmp.Or(t.column.Compare(&column), -1)
		case t.timestamp < m.Span.Min:
			return cmp.Or(t.column.Compare(&column), 1)
		default:
			return t.column.Compare(&column)
		}
	}
	return sort.Search(len(ts.list), func(i int) bool { return side(i) >= 0 }), sort.Search(len(ts.list), func(i int) bool { return side(i) > 0 })
}

func (ts *tallies) delete(m *api.Mutation) {
	from, to := ts.within(m)
	if !m.Bounded {
		clear(ts.spared[from:to])
		return
	}
	for i := from; i < to; i++ {
		ts.spared[i] = ts.spared[i] && !m.Span.Contains(ts.list[i].timestamp)
	}
}

func (w *writer) merge(m *api.Mutation, family *catalog.Family, step int) (err error) {
	i, _ := slices.BinarySearchFunc(w.tallies.list, tallyFor(m), compareTallies)
	t := &w.tallies.list[i]
	if !t.edited {
		if w.tallies.spared[i] && !t.loaded {
			if err := w.loadTallies(m); err != nil {
				return err
			}
		}
		t.edit, t.edited = len(w.edits), true
		w.addCell(m, step, m.Timestamp, t.stored)
	}
	e := &w.edits[t.edit]
	if !w.tallies.spared[i] {
		e.value, w.tallies.spared[i] = nil, true
	}
	e.step = int32(step)
	e.value, err = aggregate.Merge(family.Aggregate, e.value, m.Value)
	w.note(*m)
	return err
}

// loadTallies loads those of a mutation's column.
func (w *writer) loadTallies(m *api.Mutation) (err error) {
	column := &api.Mutation{Op: api.DeleteColumn, Family: m.Family, Qualifier: m.Qualifier, Span: cell.AllTime}
	from, to := w.tallies.within(column)
	wanted := w.tallies.list[from:to]
	for i := range wanted {
		wanted[i].loaded = true
	}
	walkErr := w.walk(column, func(v *view) bool {
		v.enterFamily(m.Family)
		v.judge.Column()
		for len(wanted) > 0 {
			e := v.walker.Entry()
			if e == nil {
				break
			}
			visible := !v.judge.Hidden(e) && !expired(e, v.now)
			for ; len(wanted) > 0 && wanted[0].timestamp >= e.Timestamp; wanted = wanted[1:] {
				if visible && wanted[0].timestamp == e.Timestamp {
					if err = room.Need(w.ctx, len(e.Value)); err != nil {
						return false
					}
					wanted[0].stored = slices.Clone(e.Value)
				}
			}
		}
		return false
	})
	return cmp.Or(err, walkErr)
}
