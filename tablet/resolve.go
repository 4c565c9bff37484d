package tablet

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/internal/room"
	"github.com/tepuidb/tepui/storage/cell"
	"github.com/tepuidb/tepui/storage/run"
	"github.com/tepuidb/tepui/storage/sstable"
	"github.com/tepuidb/tepui/tablet/api"
)

var (
	errNoFamily   = api.Errorf(api.NoFamily, "Requested column family not found.")
	errFamilyType = api.Errorf(api.FamilyType, "Column family type mismatch")
)

// columnKey finds what earlier steps of a write did to a column, family or row.
type columnKey struct {
	slot      run.Slot
	qualifier string
}

// resolve turns mutations into plain cells and tombstones. It changes nothing
// in the tablet, so a refusal at any step leaves no trace.
func (w *writer) resolve(mutations []api.Mutation, result *api.WriteResult) error {
	w.steps, w.tallies = len(mutations), talliesOf(mutations)
	serverTime := w.serverTime()
	modifies := false
	for i := range mutations {
		m, step := &mutations[i], i+1
		family := w.schema.FamilyByID(m.Family)
		if family == nil && m.Op != api.DeleteRow {
			return errNoFamily
		}
		var err error
		switch m.Op {
		case api.DeleteColumn, api.DeleteFamily, api.DeleteRow:
			err = w.delete(m, family, step)
		case api.SetCell, api.Increment, api.Append, api.Merge:
			switch err = w.clearWay(m, family); {
			case err != nil:
			case (m.Op == api.Merge) != (family.Aggregate != catalog.Plain):
				err = errFamilyType
			case m.Op == api.Merge:
				err = w.merge(m, family, step)
			case m.Op != api.SetCell:
				modifies, err = true, w.modify(m, family, step, serverTime)
			case m.ServerTime:
				w.set(m, step, serverTime)
			default:
				w.set(m, step, m.Timestamp)
			}
		default:
			err = api.Errorf(api.Invalid, "unknown mutation %d", m.Op)
		}
		if err != nil {
			return err
		}
	}
	if modifies {
		w.reportModified(result)
	}
	for i := range w.garbage {
		w.edits = append(w.edits, tombstoneFor(&w.garbage[i], 0))
	}
	return nil
}

// serverTime is the time of the write, in the table's unit.
func (w *writer) serverTime() int64 { return w.schema.Unit.Floor(int64(w.now) / 1000) }

func (w *writer) addCell(m *api.Mutation, step int, timestamp int64, value []byte) {
	// Filling it in place spares a copy, which shows in a bulk load.
	w.edits = append(w.edits, edit{})
	e := &w.edits[len(w.edits)-1]
	e.column.Slot, e.column.Qualifier = run.ColumnSlot(m.Family), m.Qualifier
	e.step, e.span.Max, e.value, e.expiry = int32(step), timestamp, value, m.Expiry
}

// note adds a mutation to the change that the feed will show.
func (w *writer) note(m api.Mutation) {
	if w.schema.FeedRetention > 0 {
		w.change = append(w.change, m)
	}
}

func (w *writer) set(m *api.Mutation, step int, timestamp int64) {
	w.addCell(m, step, timestamp, m.Value)
	if w.schema.FeedRetention > 0 {
		w.note(api.Mutation{Op: api.SetCell, Family: m.Family, Qualifier: m.Qualifier, Timestamp: timestamp, Value: m.Value})
	}
}

// read gathers the selected cells of the locked row and passes them to use,
// which must copy what it keeps.
func (w *writer) read(selection *api.Selection, use func(*cell.Row) error) error {
	v, err := w.look(cellSpace)
	if err != nil {
		return err
	}
	defer v.close()
	v.selectCells(selection, true, sstable.Normal)
	if err = v.enterKey(w.row); err == nil {
		err = v.gather(w.row)
	}
	if err != nil {
		return Classify(err)
	}
	return use(&v.row)
}

func selectColumn(m *api.Mutation) *api.Selection {
	return &api.Selection{
		Families:       []api.FamilySelection{{Family: m.Family, Qualifiers: []cell.Range{cell.Only(m.Qualifier)}}},
		CellsPerColumn: 1, CellsPerRow: 1,
	}
}

var anyCell = &api.Selection{CellsPerRow: 1}

// test reports whether a program yields any cell of the row.
func (w *writer) test(program api.Program) (matched bool, err error) {
	selection := anyCell
	if program != nil {
		selection = program.Selection()
	}
	err = w.read(selection, func(row *cell.Row) (err error) {
		if program != nil && len(row.Cells) > 0 {
			err = program.Start().Run(row)
		}
		matched = len(row.Cells) > 0
		return err
	})
	return matched, err
}

// decide has an Update work out the mutations.
func (w *writer) decide(update api.Update, result *api.WriteResult) (mutations []api.Mutation, err error) {
	selection := update.Selection()
	w.prompt = selection != nil && selection.Prompt
	err = w.read(selection, func(row *cell.Row) error {
		mutations, err = update.Decide(row, w.serverTime(), result)
		for i := range mutations {
			// They may point into blocks that are reused once the read ends.
			m := &mutations[i]
			m.Qualifier, m.Value = slices.Clone(m.Qualifier), slices.Clone(m.Value)
		}
		return err
	})
	return mutations, err
}

// working returns the edit that holds a column's value so far in this write. If
// there is none it adds one, and reports that the caller must fill it.
func (w *writer) working(m *api.Mutation, step int, timestamp int64) (e *edit, fresh bool) {
	if w.steps > 1 {
		key := columnKey{run.ColumnSlot(m.Family), string(m.Qualifier)}
		if i, ok := w.latest[key]; ok {
			return &w.edits[i], false
		}
		if w.latest == nil {
			w.latest = map[columnKey]int{}
		}
		w.latest[key] = len(w.edits)
	}
	w.addCell(m, step, timestamp, nil)
	return &w.edits[len(w.edits)-1], true
}

// load fills an edit from the newest stored cell of a mutation's column, if any.
func (w *writer) load(e *edit, m *api.Mutation) error {
	return w.read(selectColumn(m), func(row *cell.Row) error {
		if len(row.Cells) > 0 {
			if err := room.Need(w.ctx, len(row.Cells[0].Value)); err != nil {
				return err
			}
			e.value, e.span.Max = slices.Clone(row.Cells[0].Value), max(e.span.Max, row.Cells[0].Timestamp)
		}
		return nil
	})
}

func (w *writer) modify(m *api.Mutation, family *catalog.Family, step int, serverTime int64) error {
	e, fresh := w.working(m, step, serverTime)
	if fresh {
		if err := w.load(e, m); err != nil {
			return err
		}
	}
	switch {
	case m.Op == api.Append && len(e.value)+len(m.Value) > cell.MaxValueBytes:
		return api.Errorf(api.Precondition, "Cannot append to family=%s, qualifier=%s: the cell would exceed the limit of 100MiB", family.Name, printable(m.Qualifier))
	case m.Op == api.Append:
		e.value = append(e.value, m.Value...)
	case len(m.Value) != 8:
		return api.Errorf(api.Invalid, "an increment must be 8 bytes long")
	case len(e.value) == 0:
		e.value = append(e.value, m.Value...)
	case len(e.value) == 8:
		binary.BigEndian.PutUint64(e.value, binary.BigEndian.Uint64(e.value)+binary.BigEndian.Uint64(m.Value))
	default:
		return api.Errorf(api.Precondition, "Cannot increment value '%s' (family=%s, qualifier=%s). The increment operation can only be performed on 64-bit values",
			printable(e.value), family.Name, printable(m.Qualifier))
	}
	return nil
}

func (w *writer) reportModified(result *api.WriteResult) {
	sortEdits(w.edits)
	for i := range w.edits {
		e := &w.edits[i]
		c := cell.Cell{Family: e.column.Slot.Family(), Timestamp: e.span.Max, Qualifier: slices.Clone(e.column.Qualifier), Value: e.value}
		result.Cells = append(result.Cells, c)
		w.note(api.Mutation{Op: api.SetCell, Family: c.Family, Qualifier: c.Qualifier, Timestamp: c.Timestamp, Value: c.Value})
	}
}

// printable escapes the start of some stored bytes for an error message.
func printable(b []byte) string {
	quoted := strconv.QuoteToASCII(string(b[:min(len(b), 100)]))
	return quoted[1 : len(quoted)-1]
}
