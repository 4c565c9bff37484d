package run

import (
	"cmp"

	"github.com/tepuidb/tepui/storage/cell"
)

// Walker merges the runs of one row, column by column, and applies their
// tombstones. Reads, memtables and compactions all go through it. It is meant
// to be reused from row to row, and then allocates nothing.
type Walker struct {
	// Column is where the walker stands.
	Column Column

	cursors []cursor
	active  []*cursor // those that stand at Column
	merging bool      // whether the active cursors have read ahead
	entry   Entry
	err     error

	row, family, column scope
	familyID            cell.FamilyID
	sweep               sweep
	met                 bool // whether the row has had any tombstone so far
	spans               bool // whether any tombstone in scope needs more than the floor
}

// Reset empties the walker for a new row, in which everything written before
// floor is hidden.
func (w *Walker) Reset(floor cell.Sequence) {
	w.cursors, w.active, w.err, w.met = w.cursors[:0], w.active[:0], nil, false
	w.row.list, w.row.floor = w.row.list[:0], floor
	w.family.list, w.family.floor, w.familyID = w.family.list[:0], floor, 0
}

// Release lets go of the runs of earlier rows, so that they can be freed.
func (w *Walker) Release() {
	clear(w.cursors[:cap(w.cursors)])
	w.Column, w.entry = Column{}, Entry{}
}

// Add brings in a run. Call it between Reset and the first Next.
func (w *Walker) Add(piece *Piece) {
	n := len(w.cursors)
	if n < cap(w.cursors) {
		w.cursors = w.cursors[:n+1]
	} else {
		w.cursors = append(w.cursors, cursor{})
	}
	w.cursors[n].enter(piece, &w.err)
}

// Err tells a failure from the end of the row.
func (w *Walker) Err() error { return w.err }

// Next moves to the next column, which may hold only tombstones.
func (w *Walker) Next() bool {
	for _, c := range w.active {
		c.nextColumn(&w.err)
	}
	// Most steps stay in one run and one family, and meet no tombstone.
	if len(w.cursors) == 1 && len(w.active) == 1 && !w.spans && w.err == nil {
		if c := w.active[0]; !c.done && c.column.Slot == w.Column.Slot && len(c.entries) > 0 && c.entries[0] != flagTombstone {
			w.Column.Qualifier = c.column.Qualifier
			return true
		}
	}
	return w.land()
}

// Seek moves forward to the first column at or after the given one, unless the
// walker is already there. It must follow a Next that returned true.
func (w *Walker) Seek(family cell.FamilyID, qualifier []byte) bool {
	// Stop at the family's tombstones on the way.
	return w.seek(&Column{Slot: FamilySlot(family)}) && w.seek(&Column{ColumnSlot(family), qualifier})
}

func (w *Walker) seek(target *Column) bool {
	if w.Column.Compare(target) >= 0 {
		return true
	}
	for i := range w.cursors {
		w.cursors[i].seek(target, false, &w.err)
	}
	return w.land()
}

// land stands on the least column of any cursor and takes in its tombstones.
func (w *Walker) land() bool {
	active := w.active[:0]
	for i := range w.cursors {
		c := &w.cursors[i]
		if c.done {
			continue
		}
		if len(active) > 0 {
			order := c.column.Compare(&active[0].column)
			if order > 0 {
				continue
			}
			if order < 0 {
				active = active[:0]
			}
		}
		active = append(active, c)
	}
	w.active, w.merging = active, false
	if len(active) == 0 || w.err != nil {
		return false
	}
	w.Column = active[0].column
	if id := w.Column.Slot.Family(); id != w.familyID {
		w.family.list, w.family.floor, w.familyID = w.family.list[:0], w.row.floor, id
	}
	w.column.list, w.column.floor = w.column.list[:0], w.family.floor
	s := w.scope()
	for _, c := range active {
		if len(c.entries) == 0 || c.entries[0] == flagTombstone {
			s.list = c.takeTombstones(s.list, &w.err)
		}
	}
	if len(s.list) > 0 {
		s.settle()
		w.met = true
	}
	if w.spans = len(w.row.list)+len(w.family.list)+len(w.column.list) > 0; w.spans {
		w.sweep.ahead, w.sweep.open = w.column.list, w.sweep.open[:0]
	}
	return w.err == nil
}

func (w *Walker) scope() *scope {
	switch {
	case w.Column.Slot&1 == 1:
		return &w.column
	case w.Column.Slot == RowSlot:
		return &w.row
	}
	return &w.family
}

// Tombstones are those stored at the present column that still hide something.
func (w *Walker) Tombstones() []Tombstone { return w.scope().list }

// MetTombstone reports whether the row has had one so far.
func (w *Walker) MetTombstone() bool { return w.met }

func (w *Walker) deleted(e *Entry) bool {
	return e.Sequence < w.column.floor ||
		w.spans && (w.sweep.hides(e) || anyHides(w.family.list, e) || anyHides(w.row.list, e))
}

// Entry returns the column's next cell that is neither deleted nor replaced, or
// nil. The Entry is valid until the next call; its Value, for the whole row.
func (w *Walker) Entry() *Entry {
	if len(w.active) > 1 {
		return w.mergeEntry()
	}
	for c := w.active[0]; c.takeEntry(&w.entry, &w.err); {
		if !w.deleted(&w.entry) {
			return w.whole(c.piece.Values)
		}
	}
	return nil
}

// whole returns the present entry, with its value if that lay apart.
func (w *Walker) whole(values Values) *Entry {
	if w.entry.apart && !w.load(values) {
		return nil
	}
	return &w.entry
}

func (w *Walker) load(values Values) bool {
	err := errMalformed
	if values != nil {
		w.entry.Value, err = values.Load(w.entry.Value)
	}
	w.entry.apart, w.err = false, cmp.Or(w.err, err)
	return err == nil
}

func (w *Walker) mergeEntry() *Entry {
	if !w.merging {
		w.merging = true
		for _, c := range w.active {
			c.hasHead = c.takeEntry(&c.head, &w.err)
		}
	}
	for w.err == nil {
		var newest *cursor
		for _, c := range w.active {
			if c.hasHead && (newest == nil || c.head.Timestamp > newest.head.Timestamp) {
				newest = c
			}
		}
		if newest == nil {
			break
		}
		timestamp, found := newest.head.Timestamp, false
		var values Values
		for _, c := range w.active {
			if !c.hasHead || c.head.Timestamp != timestamp {
				continue
			}
			switch {
			case w.deleted(&c.head):
			case !found:
				w.entry, values, found = c.head, c.piece.Values, true
			default:
				since := min(w.entry.Since, c.head.Since)
				if c.head.Sequence > w.entry.Sequence {
					w.entry, values = c.head, c.piece.Values
				}
				w.entry.Since = since
			}
			c.hasHead = c.takeEntry(&c.head, &w.err)
		}
		if found {
			return w.whole(values)
		}
	}
	return nil
}

// Sink takes a row's entries in order. Builder is one.
type Sink interface {
	Column(*Column)
	Tombstone(Tombstone)
	Entry(*Entry)
}

// CopyColumn writes the present column to sink: its tombstones if they are
// wanted, and the cells that keeper, unless nil, keeps. A column left with
// nothing is not started.
func (w *Walker) CopyColumn(sink Sink, tombstones bool, keeper Keeper) (started bool) {
	if list := w.Tombstones(); tombstones && len(list) > 0 {
		sink.Column(&w.Column)
		started = true
		for _, t := range list {
			sink.Tombstone(t)
		}
	}
	if keeper != nil {
		keeper.Column()
	}
	for e := w.Entry(); e != nil; e = w.Entry() {
		if keeper != nil && !keeper.Keep(e) {
			continue
		}
		if !started {
			sink.Column(&w.Column)
			started = true
		}
		sink.Entry(e)
	}
	return started
}

// Rows steps through the rows of a memtable or an SSTable, in either direction.
// Each move returns the key of the row reached, or nil past the end or after a
// failure. A key, and the row's entries, are valid until the next move.
type Rows interface {
	// Seek goes to the first row at or after key.
	Seek(key []byte) []byte
	// SeekBefore goes to the last row before key, or the last of all if key is empty.
	SeekBefore(key []byte) []byte
	Next() []byte
	Previous() []byte
	// AddTo adds the row's runs to a walker.
	AddTo(w *Walker)
	Err() error
}
