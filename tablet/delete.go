package tablet

import (
	"slices"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/gc"
)

// delete resolves a delete of any scope.
func (w *writer) delete(m *api.Mutation, family *catalog.Family, step int) error {
	e := tombstoneFor(m, step)
	w.edits = append(w.edits, e)
	w.tallies.delete(m)
	// Only a delete that spares the oldest versions can make them newest again.
	if err := w.noteDelete(m); err != nil || e.span.Min <= 0 || family != nil && !gc.CountsVersions(family) {
		return err
	}
	// A hidden cell never comes back, so it goes with the versions that hid it.
	return w.collect(m)
}

// clearWay deletes a column's hidden cells before a cell is written to it, if a
// replaced rule may be hiding some. A cell that took the place of one of those
// would count as a version from when that one was written.
func (w *writer) clearWay(m *api.Mutation, family *catalog.Family) error {
	if len(family.Rules) == 0 {
		return nil
	}
	// A major compaction removes them, unless a feed has to show that.
	var removed cell.Sequence
	if v := w.tablet.current.Load(); v != nil && w.schema.FeedRetention == 0 {
		removed = v.descriptor.Compacted
	}
	if !gc.ReplacedSince(family, removed) {
		return nil
	}
	return w.collect(&api.Mutation{Op: api.DeleteColumn, Family: m.Family, Qualifier: m.Qualifier})
}

// collect deletes the hidden cells in the scope of a delete.
func (w *writer) collect(scope *api.Mutation) error {
	if w.steps > 1 {
		column := tombstoneFor(scope, 0).column
		key := columnKey{column.Slot, string(column.Qualifier)}
		if w.collected[key] {
			return nil
		}
		if w.collected == nil {
			w.collected = map[columnKey]bool{}
		}
		w.collected[key] = true
	}
	return w.walk(scope, func(v *view) bool {
		w.garbage = v.garbage(w.garbage)
		return true
	})
}

// walk visits the stored columns of the locked row that a delete's scope holds,
// for as long as visit returns true.
func (w *writer) walk(scope *api.Mutation, visit func(*view) bool) error {
	v, err := w.look(cellSpace)
	if err != nil {
		return err
	}
	defer v.close()
	selection := &api.Selection{}
	switch scope.Op {
	case api.DeleteColumn:
		selection = selectColumn(scope)
	case api.DeleteFamily:
		selection.Families = []api.FamilySelection{{Family: scope.Family}}
	}
	selection.Prompt = w.prompt
	v.selectCells(selection, true, sstable.Normal)
	if err := v.enterKey(w.row); err != nil {
		return Classify(err)
	}
	first, walker := tombstoneFor(scope, 0).column, &v.walker
	inScope := func() bool {
		return first.Slot == run.RowSlot || walker.Column.Slot.Family() == scope.Family &&
			(scope.Op == api.DeleteFamily || walker.Column.Compare(&first) == 0)
	}
	more := walker.Next() && (first.Slot == run.RowSlot || walker.Seek(scope.Family, first.Qualifier))
	for more && inScope() && visit(v) {
		more = walker.Next()
	}
	return Classify(walker.Err())
}

// noteDelete adds a delete to the change that the feed will show.
func (w *writer) noteDelete(m *api.Mutation) error {
	switch {
	case w.schema.FeedRetention == 0:
		return nil
	case m.Op != api.DeleteColumn && m.Bounded:
		return w.noteBoundedDelete(m)
	case m.Op == api.DeleteRow:
		return w.noteDeleteRow()
	}
	w.note(*m)
	return nil
}

// noteBoundedDelete spells a delete out by column, as the feed has no other way
// to say it.
func (w *writer) noteBoundedDelete(m *api.Mutation) error {
	most := 100 + len(w.schema.Families) // each costs a walk of its family
	if w.spelledOut++; w.spelledOut > most {
		return api.Errorf(api.Invalid, "This table has a change stream, and takes at most %d deletes of a family in one write to a row", most)
	}
	noteColumn := func(c run.Column) {
		w.note(api.Mutation{Op: api.DeleteColumn, Family: c.Slot.Family(), Qualifier: slices.Clone(c.Qualifier), Span: m.Span})
	}
	for _, e := range w.edits {
		if !e.tombstone && m.Span.Contains(e.span.Max) && (m.Op == api.DeleteRow || e.column.Slot.Family() == m.Family) {
			noteColumn(e.column)
		}
	}
	return w.walk(m, func(v *view) bool {
		if v.walker.Entry() != nil && w.schema.FamilyByID(v.walker.Column.Slot.Family()) != nil {
			noteColumn(v.walker.Column)
		}
		return true
	})
}

// noteDeleteRow shows a delete of each family that holds data. Hidden cells
// count, since the feed has yet to show their deletion.
func (w *writer) noteDeleteRow() error {
	// Families that steps since the last DeleteRow wrote to hold data too.
	holds := map[cell.FamilyID]bool{}
	for _, m := range w.change[w.emptiedAt:] {
		if m.Op == api.SetCell || m.Op == api.Merge {
			holds[m.Family] = true
		}
	}
	for _, family := range w.schema.Families {
		whole := api.Mutation{Op: api.DeleteFamily, Family: family.ID}
		if !holds[family.ID] && !w.emptied {
			err := w.walk(&whole, func(v *view) bool {
				holds[family.ID] = v.walker.Entry() != nil
				return !holds[family.ID]
			})
			if err != nil {
				return err
			}
		}
		if holds[family.ID] {
			w.note(whole)
		}
	}
	w.emptied, w.emptiedAt = true, len(w.change)
	return nil
}
