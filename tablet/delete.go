package tablet

import (
	"slices"

	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
	"github.com/tepuidb/tepui/tablet/gc"
)

// deletes is what the steps of one write have deleted in one scope.
type deletes struct {
	tombstones []edit
	// collected reports that the scope's hidden cells are among them.
	collected bool
}

// delete resolves a delete of any scope.
func (w *writer) delete(m *api.Mutation, step int) error {
	e := tombstoneFor(m, step)
	w.edits = append(w.edits, e)
	// Only a delete that spares the oldest versions can make them newest again.
	uncovers := e.span.Min > 0
	if w.steps > 1 {
		if w.deleted == nil {
			w.deleted = map[cellKey]deletes{}
		}
		key := cellKey{slot: e.column.Slot, qualifier: string(e.column.Qualifier)}
		earlier := w.deleted[key]
		w.deleted[key] = deletes{append(earlier.tombstones, e), earlier.collected || uncovers}
		uncovers = uncovers && !earlier.collected
	}
	if err := w.noteDelete(m); err != nil || !uncovers {
		return err
	}
	if family := w.schema.FamilyByID(m.Family); family != nil && !gc.CountsVersions(family) {
		return nil
	}
	// A hidden cell never comes back, so it goes with the versions that hid it.
	return w.collect(m)
}

// collect deletes the hidden cells in the scope of a delete.
func (w *writer) collect(scope *api.Mutation) error {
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
	holds, again := map[cell.FamilyID]bool{}, false
	for _, e := range slices.Backward(w.edits[:len(w.edits)-1]) {
		if again = e.column.Slot == run.RowSlot && e.span == cell.AllTime; again {
			break
		}
		if !e.tombstone {
			holds[e.column.Slot.Family()] = true
		}
	}
	for key := range w.latest {
		holds[key.slot.Family()] = true
	}
	for _, family := range w.schema.Families {
		whole := api.Mutation{Op: api.DeleteFamily, Family: family.ID}
		if !holds[family.ID] && !again {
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
	return nil
}
